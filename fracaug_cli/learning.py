"""The commands that train models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fracaug_cli import options as o
from fracaug_cli.startup import library
from fracaug_cli.using import print_scores


@o.reads_data()
def train(
    reading: o.Reading,
    data: o.OptionalData = None,
    recipe: o.OptionalRecipe = None,
    epochs: o.Epochs = None,
    seed: o.Seed = 0,
    out: Annotated[Path | None, Option(help="Default: the next free runs/train-N.")] = None,
    model: o.Model = "compact_cnn",
    embedding: o.Embedding = None,
    steps: o.Steps = None,
    batch_size: o.BatchSize = 32,
    learning_rate: o.LearningRate = None,
    class_weight: o.ClassWeight = None,
    clips_per_class: o.ClipsPerClass = None,
    test_fold: o.TestFold = None,
    validation: Annotated[
        bool | None,
        Option(
            "--validation/--no-validation",
            help="Hold out clips for the learning curves. Default: compact_cnn trains on them.",
        ),
    ] = None,
    noise: o.Noise = None,
    data_service: Annotated[str | None, Option(help="A tf.data dispatcher's address.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Train a classifier and score it on a held-out fold."""
    fa = library()
    chosen = o.with_noise(fa.load_recipe(recipe or "none"), noise)
    encoder = o.load_encoder(embedding, reading)
    corpus = o.load_data(data, [chosen], reading, encoder)
    with o.output_folder(out, "train") as folder:
        metrics = fa.train(
            corpus,
            chosen if recipe else None,
            model=model,
            embedding=encoder,
            epochs=epochs,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            class_weight=o.class_weights(class_weight),
            clips_per_class=clips_per_class,
            seed=seed,
            test_fold=test_fold,
            validation=validation,
            out=folder,
            overwrite=overwrite,
            data_service=data_service,
            announce=o.say,
        ).metrics
    clips = f"{metrics['clips']['test']} clips of fold {metrics['test_fold']}"
    print_scores(metrics, "Held-out accuracy", clips)
    print(f"Wrote {folder / 'model.keras'}, with its metrics and figures.")


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    try:
        name, bounds = text.split("=")
        low, high = map(float, bounds.split(","))
    except ValueError:
        example = "mel_warp.alpha=-0.3,0.3"
        raise ValueError(f"--range is written as {example}. Received {text!r}.") from None
    return name.strip(), (low, high)


def _settings(values: dict[str, object]) -> str:
    named = [f"{name} {value}" for name, value in values.items()]
    return ", ".join(named) if len(named) <= 2 else "see trials.json"


@o.reads_data()
def tune(
    reading: o.Reading,
    data: o.OptionalData = None,
    recipe: o.OptionalRecipe = None,
    method: Annotated[
        str | None,
        Option(help="stepwise (the default), random (with --range), bayesian, hyperband or grid."),
    ] = None,
    trials: Annotated[int | None, Option(help="Default: about ten.")] = None,
    epochs: Annotated[int | None, Option(help="Per trial. Default: a third of train's.")] = None,
    steps: o.Steps = None,
    seed: o.Seed = 0,
    out: o.Out = Path("runs/tune"),
    ranges: Annotated[
        list[str] | None,
        Option("--range", help="Search only this, as mel_warp.alpha=-0.3,0.3. Repeatable."),
    ] = None,
    model: o.Model = "compact_cnn",
    embedding: o.Embedding = None,
    batch_size: o.BatchSize = 32,
    learning_rate: o.LearningRate = None,
    class_weight: o.ClassWeight = None,
    clips_per_class: o.ClipsPerClass = None,
    test_fold: o.TestFold = None,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Search a recipe's settings on validation clips, and change them only on evidence."""
    space, fa = dict(map(_parse_range, ranges or ())), library()
    from fracaug_tf.training.plan import usual_recipe

    encoder = o.load_encoder(embedding, reading)
    chosen = o.with_noise(fa.load_recipe(recipe or usual_recipe(encoder)), noise)
    corpus = o.load_data(data, [chosen], reading, encoder)
    found = fa.tune(
        corpus,
        chosen,
        method=method,
        trials=trials,
        epochs=epochs,
        steps=steps,
        space=space,
        model=model,
        embedding=encoder,
        batch_size=batch_size,
        learning_rate=learning_rate,
        class_weight=o.class_weights(class_weight),
        clips_per_class=clips_per_class,
        seed=seed,
        test_fold=test_fold,
        out=out,
        overwrite=overwrite,
        announce=o.say,
    ).tuning
    if found is None:
        print("This worker is done. The chief writes the recipe.")
        return
    best = found["best"]
    change = best.get("change") or _settings(best["values"])
    print(
        f"Accuracy on {found['validation_clips']} validation clips: {found['start_score']:.1%} as "
        f"given, {found['baseline_score']:.1%} with no augmentation, {best['score']:.1%} for the "
        f"best of {len(found['trials'])} trials ({change})."
    )
    if failures := found["failures"]:
        print(f"{len(failures)} more trials failed. The last said: {failures[-1]}")
    print(found["conclusion"])
    print(f"Wrote {out / 'recipe.yaml'}. Pass it to train as --recipe.")


@o.reads_data()
def compare(
    reading: o.Reading,
    data: o.OptionalData = None,
    recipes: Annotated[
        str | None, Option(help="Presets or files, as a,b,c. Default: recommended.")
    ] = None,
    epochs: o.Epochs = None,
    seed: o.Seed = 0,
    out: o.Out = Path("runs/compare"),
    equal: Annotated[str, Option(help="steps, or epochs for the paper's protocol.")] = "steps",
    folds: o.Folds = None,
    seeds: o.Seeds = 1,
    model: o.Model = "compact_cnn",
    embedding: o.Embedding = None,
    steps: o.Steps = None,
    batch_size: o.BatchSize = 32,
    learning_rate: o.LearningRate = None,
    class_weight: o.ClassWeight = None,
    clips_per_class: o.ClipsPerClass = None,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Cross-validate recipes against no augmentation, and say which really help."""
    fa = library()
    from fracaug_tf.training.plan import usual_recipe

    encoder = o.load_encoder(embedding, reading)
    names = o.listed(usual_recipe(encoder) if recipes is None else recipes) or []
    named = {name: fa.load_recipe(name).with_noise(noise) for name in names}
    corpus = o.load_data(data, named.values(), reading, encoder)
    result = fa.compare(
        corpus,
        named,
        model=model,
        embedding=encoder,
        epochs=epochs,
        steps=steps,
        equal=equal,
        folds=o.listed(folds),
        seeds=seeds,
        seed=seed,
        batch_size=batch_size,
        learning_rate=learning_rate,
        class_weight=o.class_weights(class_weight),
        clips_per_class=clips_per_class,
        out=out,
        overwrite=overwrite,
        announce=o.say,
    )
    print(f"{result}\nWrote every run, the change per class and a plot to {out}.")


@o.reads_data("segment")
def reproduce(
    reading: o.Reading,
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
    embedding: o.Embedding = None,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Run the fractional paper's table, or EDAudio's protocol, on your copy of the data."""
    if paper not in ("fractional", "edaudio"):
        raise ValueError(f"The paper must be fractional or edaudio. Received {paper!r}.")
    if embedding and paper != "edaudio":
        raise ValueError(
            "The fractional paper trains its own networks. --embedding is for edaudio."
        )
    library()
    from fracaug_tf.recipes.presets import EDAUDIO_SECONDS
    from fracaug_tf.studies import protocols

    common = {"steps": steps, "overwrite": overwrite, "announce": o.say}
    if paper == "edaudio":
        encoder = o.load_encoder(embedding, reading)
        theirs = {"sample_rate": protocols.EDAUDIO_RATE, "seconds": EDAUDIO_SECONDS}
        reading |= {name: reading[name] or value for name, value in theirs.items()}
        corpus = o.load_data(data, [], reading | {"segment": True}, encoder)
        runs = {"folds": o.listed(folds) or corpus.test_folds[-1:], "seeds": seeds or 50}
        print(
            protocols.reproduce_edaudio(
                corpus, out, noise=noise, encoder=encoder, epochs=epochs or 30, **runs, **common
            )
        )
        return
    corpus = o.load_data(data, [], reading)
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
