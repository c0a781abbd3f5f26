"""The commands that train models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fracaug_cli import options as o
from fracaug_cli.startup import library


def train(
    data: o.OptionalData = None,
    recipe: Annotated[
        str | None,
        Option(help="A preset or a file. Default: recommended from 4,000 steps, else none."),
    ] = None,
    epochs: o.Epochs = 30,
    seed: o.Seed = 0,
    out: Annotated[Path | None, Option(help="Default: the next free runs/train-N.")] = None,
    model: o.Model = "paper_cnn",
    steps: o.Steps = None,
    batch_size: o.BatchSize = 32,
    test_fold: o.TestFold = None,
    validation: Annotated[bool, Option(help="Hold out clips for the learning curves.")] = True,
    noise: o.Noise = None,
    data_service: Annotated[str | None, Option(help="A tf.data dispatcher's address.")] = None,
    overwrite: o.Overwrite = False,
    sample_rate: o.SampleRate = None,
    seconds: o.Seconds = None,
    segment: o.Segment = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Train a classifier and score it on a held-out fold."""
    fa = library()
    chosen = o.with_noise(fa.load_recipe(recipe or "none"), noise)
    corpus = o.load_data(data, [chosen], sample_rate, seconds, segment, skip_unreadable)
    with o.output_folder(out, "train") as folder:
        metrics = fa.train(
            corpus,
            chosen if recipe else None,
            model=model,
            epochs=epochs,
            steps=steps,
            batch_size=batch_size,
            seed=seed,
            test_fold=test_fold,
            validation=validation,
            out=folder,
            overwrite=overwrite,
            data_service=data_service,
            announce=o.say,
        ).metrics
    print(
        f"Held-out accuracy: {metrics['accuracy']:.1%}, weighted F1 {metrics['weighted_f1']:.3f} "
        f"({metrics['clips']['test']} clips of fold {metrics['test_fold']})"
    )
    print(
        f"Always guessing the commonest class would score {metrics['majority_accuracy']:.1%}. "
        f"With every tested class counting alike, the model scores "
        f"{metrics['balanced_accuracy']:.1%}."
    )
    print(f"Wrote {folder / 'model.keras'}, with its metrics and figures.")


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    try:
        name, bounds = text.split("=")
        low, high = map(float, bounds.split(","))
    except ValueError:
        example = "fractional_mel.alpha=-0.3,0.3"
        raise ValueError(f"--range is written as {example}. Received {text!r}.") from None
    return name.strip(), (low, high)


def tune(
    data: o.OptionalData = None,
    recipe: o.RecipeName = "fractional",
    method: Annotated[str, Option(help="random, bayesian, hyperband or grid.")] = "random",
    trials: Annotated[int, Option(help="For random and bayesian.")] = 10,
    epochs: Annotated[int, Option(help="Per trial.")] = 10,
    seed: o.Seed = 0,
    out: o.Out = Path("runs/tune"),
    ranges: Annotated[
        list[str] | None,
        Option("--range", help="Search only this, as fractional_mel.alpha=-0.3,0.3. Repeatable."),
    ] = None,
    model: o.Model = "paper_cnn",
    batch_size: o.BatchSize = 32,
    test_fold: o.TestFold = None,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
    sample_rate: o.SampleRate = None,
    seconds: o.Seconds = None,
    segment: o.Segment = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Search a recipe's ranges on validation clips, and write the best recipe."""
    space, fa = dict(map(_parse_range, ranges or ())), library()
    chosen = o.with_noise(fa.load_recipe(recipe), noise)
    corpus = o.load_data(data, [chosen], sample_rate, seconds, segment, skip_unreadable)
    found = fa.tune(
        corpus,
        chosen,
        method=method,
        trials=trials,
        epochs=epochs,
        space=space,
        model=model,
        batch_size=batch_size,
        seed=seed,
        test_fold=test_fold,
        out=out,
        overwrite=overwrite,
        announce=o.say,
    ).tuning
    if found is None:
        print("This worker is done. The chief writes the recipe.")
        return
    best, baseline = found["best"]["score"], found["baseline_score"]
    print(
        f"Validation accuracy: {best:.1%} for the best of {len(found['trials'])} trials, "
        f"{baseline:.1%} with no augmentation."
    )
    if failures := found["failures"]:
        print(f"{len(failures)} more trials failed. The last said: {failures[-1]}")
    if not found["augmentation_won"]:
        print("No trial beat training without augmentation, so the recipe has none.")
    elif best - baseline < found["noise"]:
        print(f"That is within noise (±{100 * found['noise']:.1f} points). Check it with compare.")
    else:
        print("The best of several trials flatters itself. Confirm the gain with compare.")
    print(f"Wrote {out / 'recipe.yaml'}. Pass it to train as --recipe.")


def compare(
    data: o.OptionalData = None,
    recipes: Annotated[str, Option(help="Presets or files, as a,b,c.")] = "fractional",
    epochs: o.Epochs = 30,
    seed: o.Seed = 0,
    out: o.Out = Path("runs/compare"),
    equal: Annotated[str, Option(help="steps, or epochs for the paper's protocol.")] = "steps",
    folds: o.Folds = None,
    seeds: o.Seeds = 1,
    model: o.Model = "paper_cnn",
    steps: o.Steps = None,
    batch_size: o.BatchSize = 32,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
    sample_rate: o.SampleRate = None,
    seconds: o.Seconds = None,
    segment: o.Segment = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Cross-validate recipes against no augmentation, and say which really help."""
    fa = library()
    named = {name: fa.load_recipe(name).with_noise(noise) for name in o.listed(recipes) or ()}
    corpus = o.load_data(data, named.values(), sample_rate, seconds, segment, skip_unreadable)
    result = fa.compare(
        corpus,
        named,
        model=model,
        epochs=epochs,
        steps=steps,
        equal=equal,
        folds=o.listed(folds),
        seeds=seeds,
        seed=seed,
        batch_size=batch_size,
        out=out,
        overwrite=overwrite,
        announce=o.say,
    )
    print(f"{result}\nWrote every run, the change per class and a plot to {out}.")


def reproduce(
    paper: Annotated[str, Argument(help="fractional or edaudio.")],
    data: o.OptionalData = None,
    out: o.Out = Path("runs/reproduce"),
    epochs: Annotated[int | None, Option(help="Default: the paper's; 30 for edaudio.")] = None,
    steps: Annotated[int | None, Option(help="Train every set for this many steps.")] = None,
    folds: Annotated[str | None, Option(help="Default: all; for edaudio, the last.")] = None,
    seeds: Annotated[int | None, Option(help="Runs per fold. Default: 1; 50 for edaudio.")] = None,
    rows: Annotated[
        str, Option(help="Of the fractional table.")
    ] = "mel,log_mel,dense_256,resnet18",
    domain: Annotated[str, Option(help="The reading of the warp: bins or bands.")] = "bins",
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
    sample_rate: o.SampleRate = None,
    seconds: o.Seconds = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Run the fractional paper's table, or EDAudio's protocol, on your copy of the data."""
    if paper not in ("fractional", "edaudio"):
        raise ValueError(f"The paper must be fractional or edaudio. Received {paper!r}.")
    library()
    from fracaug_tf.recipes.presets import EDAUDIO_SECONDS
    from fracaug_tf.studies import protocols

    common = {"steps": steps, "overwrite": overwrite, "announce": o.say}
    if paper == "edaudio":
        rate, length = sample_rate or protocols.EDAUDIO_RATE, seconds or EDAUDIO_SECONDS
        corpus = o.load_data(data, [], rate, length, True, skip_unreadable)
        runs = {"folds": o.listed(folds) or corpus.test_folds[-1:], "seeds": seeds or 50}
        print(
            protocols.reproduce_edaudio(
                corpus, out, noise=noise, epochs=epochs or 30, **runs, **common
            )
        )
        return
    corpus = o.load_data(data, [], sample_rate, seconds, None, skip_unreadable)
    for row, result in protocols.reproduce_paper(
        corpus,
        out,
        rows=o.listed(rows) or (),
        domain=domain,
        equal="steps" if steps else "epochs",
        epochs=epochs,
        folds=o.listed(folds),
        seeds=seeds or 1,
        **common,
    ):
        print(f"\n{row}\n{result}", flush=True)
