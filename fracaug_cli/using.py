"""The commands that use a trained model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fracaug_cli import options as o
from fracaug_cli.startup import library, muted


def _weakest_first(title: str, scores: dict[str, float], most: int = 20) -> str:
    shown = [f"{name} {scores[name]:.0%}" for name in sorted(scores, key=scores.__getitem__)[:most]]
    return f"{title}: {', '.join(shown)}" + ", and more in metrics.json" * (len(scores) > most)


def print_scores(metrics: dict[str, Any], title: str, clips: str) -> None:
    print(f"{title}: {metrics['accuracy']:.1%}, weighted F1 {metrics['weighted_f1']:.3f} ({clips})")
    if "mean_average_precision" in metrics:
        print(
            f"Mean average precision: {metrics['mean_average_precision']:.1%}. For accuracy, a "
            "clip is right if its likeliest class is one of its labels."
        )
        print(_weakest_first("Average precision", metrics["average_precision_per_class"]))
    else:
        print(
            f"Always guessing the commonest class would score {metrics['majority_accuracy']:.1%}. "
            f"With every tested class counting alike, the model scores "
            f"{metrics['balanced_accuracy']:.1%}."
        )
    print(_weakest_first("Recall per class", metrics["recall_per_class"]))
    if metrics["accuracy_per_speaker"]:
        print(_weakest_first("Accuracy per speaker", metrics["accuracy_per_speaker"]))


def _print_row(*cells: str) -> None:
    from fracaug_tf.storage import as_cell

    print("\t".join(as_cell(" ".join(cell.splitlines()).replace("\t", " ")) for cell in cells))


@o.reads_data("sample_rate", "seconds", "segment")
def evaluate(
    reading: o.Reading,
    model: o.ModelFile,
    data: o.Data,
    stress: Annotated[
        bool, Option("--stress", help="Also score quieter, noisy, reverberant and encoded clips.")
    ] = False,
    baseline: Annotated[Path | None, Option(help="Another model to score beside it.")] = None,
    folds: Annotated[str | None, Option(help="As 1,2. Default: the test split, or all.")] = None,
    out: Annotated[Path | None, Option(help="Default: the next free runs/evaluate-N.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Score a trained model on labelled recordings, matching their classes by name."""
    fa = library()
    from fracaug_tf.serving.evaluate import stress_columns
    from fracaug_tf.serving.listening import load_for

    loaded = fa.load_model(model)
    corpus = load_for(loaded, data, **reading)
    o.say(f"{data}: {corpus.describe()}")
    with o.output_folder(out, "evaluate") as folder:
        metrics = fa.evaluate(
            loaded,
            corpus,
            stress=stress,
            baseline=baseline,
            folds=o.listed(folds),
            out=folder,
            overwrite=overwrite,
        )
    whole = len(metrics["folds"]) == len(corpus.fold_names)
    which = "" if whole else f" of fold {', '.join(metrics['folds'])}"
    print_scores(metrics, "Accuracy", f"{'all ' * whole}{metrics['clips']} clips{which}")
    if metrics["folds"] != ["test"]:
        print("Clips that the model was trained on flatter it. --folds picks the held-out ones.")
    if baseline:
        print(f"The baseline's accuracy: {metrics['baseline']['accuracy']:.1%}")
    if stress:
        columns = stress_columns(metrics)
        print(f"{'Accuracy':22}" + "".join(f"{name:>10}" for name in columns))
        for condition in metrics["stress"]:
            print(f"{condition:22}" + "".join(f"{x[condition]:10.1%}" for x in columns.values()))
    print(f"Wrote the scores, the missed files and the figures to {folder}.")


def predict(
    model: o.ModelFile,
    files: Annotated[list[Path], Argument(help="Audio files, folders, tables of them, or shards.")],
    top: Annotated[
        int | None, Option(min=1, help="Classes to print. Default: those given.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write a .csv or .json file instead.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Label audio files. Prints the path, class and probability, separated by tabs."""
    predictions = library().predict(model, files, out=out, overwrite=overwrite)
    if out:
        print(f"Wrote {len(predictions)} predictions to {out}.")
        return
    for one in predictions:
        ranked = sorted(one.probabilities.items(), key=lambda item: -item[1])
        shown = (
            text for name, p in ranked[: top or len(one.labels)] for text in (name, f"{p:.3f}")
        )
        _print_row(one.path + ("#t={:g},{:g}".format(*one.excerpt) if one.excerpt else ""), *shown)


def detect(
    model: o.ModelFile,
    file: Annotated[Path, Argument(help="A recording of any length.")],
    hop: Annotated[
        float | None, Option(help="Seconds between windows. Default: a quarter of one.")
    ] = None,
    threshold: Annotated[float, Option(help="The probability from which a class counts.")] = 0.5,
    exclude: Annotated[list[str] | None, Option(help="A class not to report. Repeatable.")] = None,
    skip_pauses: Annotated[
        bool, Option("--skip-pauses/--keep-pauses", help="Leave the background unlabelled.")
    ] = True,
    out: Annotated[
        Path | None, Option(help="Write a .csv, .json or Audacity's .txt, and a .png beside it.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find events in a long recording. Prints start, end, class and probability."""
    events = library().detect(
        model,
        file,
        hop_seconds=hop,
        threshold=threshold,
        exclude=exclude or (),
        skip_pauses=skip_pauses,
        out=out,
        overwrite=overwrite,
    )
    if out:
        print(f"Wrote {len(events)} events to {out}, and a timeline to {out.with_suffix('.png')}.")
        return
    for start, end, label, probability in events:
        _print_row(f"{start:.2f}", f"{end:.2f}", label, f"{probability:.3f}")


def export(
    model: o.ModelFile,
    out: Annotated[
        Path, Option(help="NAME.tflite, NAME.onnx, or any other name for a SavedModel.")
    ],
    int8: Annotated[
        Path | None, Option(help="Recordings to calibrate an int8 LiteRT file on.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Export a trained model for LiteRT or ONNX, or as a SavedModel."""
    fa = library()
    with muted():
        fa.export(model, out, int8=int8, overwrite=overwrite)
    print(f"Wrote {out}" + (f", of {out.stat().st_size / 1000:,.0f} kB." if out.is_file() else "."))
