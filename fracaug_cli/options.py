"""The options that several commands share, and what they load."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_DATA_HELP = "Class folders, a table of labels, a public data set as downloaded, or shards."
# Written out, because the library takes seconds to import. A test holds it to the library's.
PRESETS_HELP = (
    "Presets: none, recommended, rand_augment, pretrained, waveform, fractional, paper_mask, "
    "paper_warp, paper_3_3, specaugment, edaudio, pitch_shift, background_noise, segment_swap, "
    "segment_removal, time_mask, speaker_insertion, time_stretch, speed, volume, time_reverse, "
    "frequency_mask, frequency_insertion, frequency_swap."
)

Data = Annotated[Path, Argument(help=_DATA_HELP)]
OptionalData = Annotated[Path | None, Argument(help=f"{_DATA_HELP} Default: the built-in set.")]
RecipeName = Annotated[str, Option("--recipe", help="A preset's name or a recipe file.")]
OptionalRecipe = Annotated[str | None, Option(help="A preset or a file. Default: recommended.")]
Noise = Annotated[Path | None, Option(help="A folder of recordings for background noise.")]
Model = Annotated[str, Option(help="compact_cnn, paper_cnn, paper_cnn_256 or resnet18.")]
Embedding = Annotated[
    str | None,
    Option(help="A frozen encoder: whisper-tiny, -base or -small, or the path of your own."),
]
Epochs = Annotated[
    int | None, Option(help="Passes over the training clips. Default: what suits the data.")
]
Steps = Annotated[int | None, Option(help="A total of training steps, in place of epochs.")]
BatchSize = Annotated[int, Option(help="Clips per step.")]
LearningRate = Annotated[
    float | None, Option(help="Default: a peak of 0.01 for compact_cnn, else a constant 0.001.")
]
ClassWeight = Annotated[
    list[str] | None,
    Option(help="balanced, for uneven classes; or one class's, as dog=3. Repeatable."),
]
ClipsPerClass = Annotated[int | None, Option(help="Train on at most so many of each class.")]
Seed = Annotated[int, Option(help="Fixes the weights, the order and the augmentation.")]
Seeds = Annotated[int, Option(help="Runs per fold.")]
TestFold = Annotated[str | None, Option(help="The fold to hold out. Default: the last.")]
Folds = Annotated[str | None, Option(help="Folds to test on, as 1,2. Default: all.")]
Out = Annotated[Path, Option(help="The folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
ModelFile = Annotated[Path, Argument(help="A model.keras that train wrote, or its folder.")]


def _reading(kind: Any, default: Any, text: str, *flags: str) -> tuple[Any, Any]:
    return Annotated[kind, Option(*flags, help=text, rich_help_panel="Reading the data")], default


_READING = {
    "pattern": _reading(str | None, None, "Labels from file names, as '{speaker}_{label}_*.wav'."),
    "label_column": _reading(str | None, None, "The table's column of classes."),
    "speaker_column": _reading(str | None, None, "Its column of speakers, whom no split divides."),
    "multi_label": _reading(bool, False, "A clip may have several labels.", "--multi-label"),
    "exclude": _reading(list[str] | None, None, "A class to leave out. Repeatable."),
    "sample_rate": _reading(
        int | None,
        None,
        "Default: the files' own; for clips, up to 22050 unless the sound is higher.",
    ),
    "seconds": _reading(float | None, None, "Clip length. Default: fits 95% of files."),
    "segment": _reading(
        bool | None,
        None,
        "Cut longer files into clips, or keep their start. Default: segment.",
        "--segment/--crop",
    ),
    "skip_unreadable": _reading(bool, False, "Leave out bad files.", "--skip-unreadable"),
}
# What those options say, as the arguments of `load_corpus`.
Reading = dict[str, Any]


def reads_data(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the options that say how data is read, in its argument `reading`."""
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in _READING.items()
        if name not in without
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            reading = {option.name: given.pop(option.name) for option in shared}
            command(reading | {"exclude": reading["exclude"] or ()}, **given)

        # Typer reads a command's options from its signature.
        options = [*list(inspect.signature(command).parameters.values())[1:], *shared]
        with_options.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        with_options.__annotations__ = {option.name: option.annotation for option in options}
        return with_options

    return decorate


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def class_weights(texts: list[str] | None) -> str | dict[str, float] | None:
    if not texts or texts == ["balanced"]:
        return texts[0] if texts else None
    try:
        return {name: float(weight) for name, weight in (text.rsplit("=", 1) for text in texts)}
    except ValueError:
        raise ValueError(
            f"--class-weight is balanced, or is written as dog=3. Received {' '.join(texts)!r}."
        ) from None


say = functools.partial(print, flush=True)


def output_folder(out: Path | None, name: str) -> contextlib.AbstractContextManager[Path]:
    from fracaug_tf.storage import next_folder

    return contextlib.nullcontext(out) if out else next_folder(Path("runs"), name, sys.argv[1:])


def with_noise(recipe: Any, noise: Path | None) -> Any:
    if noise and not any(stage.name == "background_noise" for stage in recipe.walk()):
        raise ValueError(f"--noise needs a background_noise stage, and {recipe.name} has none.")
    return recipe.with_noise(noise)


def load_encoder(embedding: str | None, reading: Reading) -> Any:
    from fracaug_tf import load_encoder

    return (
        None if embedding is None else load_encoder(embedding, sample_rate=reading["sample_rate"])
    )


def load_data(
    data: Path | None, recipes: Iterable[Any], reading: Reading, encoder: Any = None
) -> Any:
    """Loads a corpus as the options, or else the recipes, ask, and says what was understood."""
    from fracaug_tf.recipes.origins import corpus_for

    corpus = corpus_for(data, recipes, encoder, **reading)
    say(f"{data or 'The built-in set'}: {corpus.describe()}")
    return corpus
