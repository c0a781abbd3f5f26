"""The options that several commands share, and what they load."""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_DATA_HELP = "Class folders, a manifest, UrbanSound8K, ESC-50 or shards."
_CLIPS = "Reading the data"

Data = Annotated[Path, Argument(help=_DATA_HELP)]
OptionalData = Annotated[Path | None, Argument(help=f"{_DATA_HELP} Default: the built-in set.")]
RecipeName = Annotated[str, Option("--recipe", help="A preset's name or a recipe file.")]
Noise = Annotated[Path | None, Option(help="A folder of recordings for background noise.")]
Model = Annotated[str, Option(help="paper_cnn, paper_cnn_256 or resnet18.")]
Epochs = Annotated[int, Option(help="Passes over the training clips.")]
Steps = Annotated[int | None, Option(help="A total of training steps, in place of epochs.")]
BatchSize = Annotated[int, Option(help="Clips per step.")]
Seed = Annotated[int, Option(help="Fixes the weights, the order and the augmentation.")]
Seeds = Annotated[int, Option(help="Runs per fold.")]
TestFold = Annotated[str | None, Option(help="The fold to hold out. Default: the last.")]
Folds = Annotated[str | None, Option(help="Folds to test on, as 1,2. Default: all.")]
Out = Annotated[Path, Option(help="The folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
SampleRate = Annotated[
    int | None, Option(help="Default: the files' own, up to 22050.", rich_help_panel=_CLIPS)
]
Seconds = Annotated[
    float | None, Option(help="Clip length. Default: fits 95% of files.", rich_help_panel=_CLIPS)
]
Segment = Annotated[
    bool | None,
    Option(
        "--segment/--crop",
        help="Cut longer files into clips, or keep their start. Default: segment above 30 s.",
        rich_help_panel=_CLIPS,
    ),
]
Skip = Annotated[
    bool, Option("--skip-unreadable", help="Leave out bad files.", rich_help_panel=_CLIPS)
]


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def unused_folder(name: str) -> Path:
    return next(p for n in itertools.count(1) if not (p := Path("runs", f"{name}-{n}")).exists())


def with_noise(recipe: Any, noise: Path | None, required: bool = True) -> Any:
    if noise is None:
        return recipe
    if required and not any(stage.name == "background_noise" for stage in recipe.walk()):
        raise ValueError(f"--noise needs a background_noise stage, and {recipe.name} has none.")
    folder = {"folder": str(noise.absolute())}
    return recipe.mapped(lambda stage: folder if stage.name == "background_noise" else {})


def load_data(
    fa: Any,
    data: Path | None,
    recipe: Any,
    sample_rate: int | None,
    seconds: float | None,
    segment: bool | None,
    skip_unreadable: bool,
    require_labels: bool = True,
) -> Any:
    """Loads a corpus as the options, or else the recipe, ask, and says what it holds."""
    corpus = fa.load_corpus(
        data,
        sample_rate=getattr(recipe, "sample_rate", None) if sample_rate is None else sample_rate,
        seconds=getattr(recipe, "seconds", None) if seconds is None else seconds,
        segment=segment,
        skip_unreadable=skip_unreadable,
        require_labels=require_labels,
    )
    print(f"{data or 'The built-in set'}: {corpus}", flush=True)
    for problem in corpus.skipped:
        print(f"Skipped {problem}")
    return corpus
