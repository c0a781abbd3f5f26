"""The commands that read or write audio and models without training."""

import contextlib
import io
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fracaug_cli import options as o
from fracaug_cli.startup import library

ModelFile = Annotated[Path, Argument(help="A model.keras that train wrote, or its folder.")]


def predict(
    model: ModelFile,
    files: Annotated[list[Path], Argument(help="Audio files, folders of them, or shards.")],
    top: Annotated[int, Option(min=1, help="How many classes to print per file.")] = 1,
) -> None:
    """Label audio files. Prints the path, class and probability, separated by tabs."""
    predictions = library().predict(model, files)
    from fracaug_tf.storage import as_cell

    for prediction in predictions:
        ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])[:top]
        cells = [prediction.path, *(text for name, p in ranked for text in (name, f"{p:.3f}"))]
        print("\t".join(as_cell(" ".join(cell.splitlines()).replace("\t", " ")) for cell in cells))


def augment(
    data: Annotated[Path, Argument(help="A data set, any folder of audio, or one file.")],
    out: o.Out,
    recipe: o.RecipeName,
    copies: Annotated[int | None, Option(help="Per clip. Default: the recipe's, or 1.")] = None,
    seed: o.Seed = 0,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
    sample_rate: Annotated[int | None, Option(help="Default for audio: each file's own.")] = None,
    seconds: o.Seconds = None,
    segment: o.Segment = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Write augmented copies of a data set, as a corpus that train accepts."""
    fa = library()
    from fracaug_tf.offline.augment import always_applied

    chosen = o.with_noise(always_applied(recipe), noise)
    corpus = o.load_data(data, [chosen], sample_rate, seconds, segment, skip_unreadable, False)
    result = fa.augment(
        corpus, out, chosen, copies=copies, seed=seed, sample_rate=sample_rate, overwrite=overwrite
    )
    print(f"Wrote {result.files} files, listed in {result.manifest}.")
    if result.attenuated:
        print(f"{result.attenuated} were turned down so as not to clip; see attenuation_db there.")


def preview(
    file: Annotated[Path, Argument(help="An audio file.")],
    recipe: o.RecipeName = "recommended",
    seed: o.Seed = 0,
    out: Annotated[Path | None, Option(help="Default: the next free runs/preview-N.")] = None,
    noise: o.Noise = None,
    data: Annotated[Path | None, Option(help="The file's data set, for donor clips.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a before-and-after figure of one file, and audio to listen to."""
    fa = library()
    chosen, corpus = o.with_noise(fa.load_recipe(recipe), noise), data and fa.load_corpus(data)
    with o.output_folder(out, "preview") as folder:
        written = fa.preview(file, chosen, folder, seed=seed, corpus=corpus, overwrite=overwrite)
    print(f"Wrote {', '.join(map(str, written))}.")


def prepare(
    data: o.OptionalData = None,
    out: o.Out = Path("runs/shards"),
    overwrite: o.Overwrite = False,
    sample_rate: o.SampleRate = None,
    seconds: o.Seconds = None,
    segment: o.Segment = None,
    skip_unreadable: o.Skip = False,
) -> None:
    """Decode a data set into TFRecord shards, which the other commands stream."""
    fa = library()
    corpus = o.load_data(data, [], sample_rate, seconds, segment, skip_unreadable)
    shards = fa.prepare(corpus, out, overwrite=overwrite)
    print(f"Wrote {len(shards.clips.paths)} shards to {out}.")


def export(
    model: ModelFile,
    out: Annotated[Path, Option(help="NAME.tflite for LiteRT; any other name for a SavedModel.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Export a trained model as a SavedModel or for LiteRT."""
    fa = library()
    with contextlib.redirect_stdout(io.StringIO()):
        fa.export(model, out, overwrite=overwrite)
    print(f"Wrote {out}.")
