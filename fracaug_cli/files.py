"""The commands that read or write audio without training."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fracaug_cli import options as o
from fracaug_cli.startup import library


@o.reads_data()
def augment(
    reading: o.Reading,
    data: Annotated[Path, Argument(help="A data set, any folder of audio, or one file.")],
    out: o.Out,
    recipe: o.RecipeName,
    copies: Annotated[int | None, Option(help="Per clip. Default: the recipe's, or 1.")] = None,
    seed: o.Seed = 0,
    noise: o.Noise = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write augmented copies of a data set, as a corpus that train accepts."""
    fa = library()
    from fracaug_tf.offline.augment import always_applied

    chosen = o.with_noise(always_applied(recipe), noise)
    corpus = o.load_data(data, [chosen], reading | {"require_labels": False})
    result = fa.augment(
        corpus,
        out,
        chosen,
        copies=copies,
        seed=seed,
        sample_rate=reading["sample_rate"],
        overwrite=overwrite,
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


@o.reads_data()
def prepare(
    reading: o.Reading,
    data: o.OptionalData = None,
    out: o.Out = Path("runs/shards"),
    overwrite: o.Overwrite = False,
) -> None:
    """Decode a data set into TFRecord shards, which the other commands stream."""
    fa = library()
    corpus = o.load_data(data, [], reading)
    shards = fa.prepare(corpus, out, overwrite=overwrite)
    print(f"Wrote {len(shards.clips.paths)} shards to {out}.")
