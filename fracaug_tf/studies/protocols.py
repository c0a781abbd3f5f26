"""The experiments of the two papers, as comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.recipes import Recipe, Stage, load_recipe
from fracaug_tf.recipes.presets import EDAUDIO_COPIES, PAPER_ALPHAS
from fracaug_tf.studies.compare import compare
from fracaug_tf.studies.report import Comparison

_SETS = ("paper_mask", "paper_warp", "paper_3_3")
# Each row of the paper's table: model, log, epochs, and the sets tried beside the original.
PAPER_ROWS = {
    "mel": ("paper_cnn", False, 100, _SETS),
    "log_mel": ("paper_cnn", True, 100, _SETS),
    "dense_256": ("paper_cnn_256", True, 100, _SETS[-1:]),
    "resnet18": ("resnet18", True, 25, _SETS[-1:]),
}
EDAUDIO_RATE = 16000


def in_domain(recipe: Recipe, domain: str) -> Recipe:
    """The recipe under another reading of the warp."""
    changed = {"domain": domain} if domain != "bins" else {}
    return recipe.mapped(lambda stage: changed if stage.name == "fractional_mel" else {})


def reproduce_paper(
    corpus: Corpus,
    out: Path,
    *,
    rows: Sequence[str] = tuple(PAPER_ROWS),
    domain: str = "bins",
    equal: str = "epochs",
    epochs: int | None = None,
    **options: Any,
) -> Iterator[tuple[str, Comparison]]:
    """Yields each row of the fractional paper's table. `options` go to `compare`."""
    if unknown := [row for row in rows if row not in PAPER_ROWS]:
        raise ValueError(f"Rows must be among {', '.join(PAPER_ROWS)}. Received {unknown[0]!r}.")
    with storage.occupied(out, "reproduce"):
        storage.claim(out, "reproduce")
    for row in rows:
        model, log, paper_epochs, sets = PAPER_ROWS[row]
        features = {} if log else {"log": False}
        recipes = {n: replace(in_domain(load_recipe(n), domain), features=features) for n in sets}
        options |= {"model": model, "epochs": epochs or paper_epochs, "equal": equal}
        yield row, compare(corpus, recipes, out=out / row, **options)
        options["announce"] = None  # Every row has the same splits.


def edaudio_recipes(noise: Path | None = None) -> dict[str, Recipe]:
    """The 13 methods and both fractional ones."""
    recipes = {name: load_recipe(name).with_noise(noise) for name in EDAUDIO_COPIES}
    for name in ("fractional_mask", "fractional_mel"):
        recipes[name] = Recipe(
            (Stage(name, {"alpha": PAPER_ALPHAS[name], "probability": 0.5}),), name=name
        )
    return recipes


def _as_stored_copies(recipes: dict[str, Recipe], encoder: Encoder) -> dict[str, Recipe]:
    """Each method on every copy, with as many copies as its authors found best."""
    return {
        name: replace(
            recipe.mapped(lambda _: {"probability": 1.0}), copies=EDAUDIO_COPIES.get(name, 1)
        )
        for name, recipe in recipes.items()
        if encoder.features or recipe.is_waveform
    }


def reproduce_edaudio(
    corpus: Corpus,
    out: Path,
    *,
    noise: Path | None = None,
    encoder: Encoder | None = None,
    **options: Any,
) -> Comparison:
    """EDAudio's protocol: held-out speakers and repeated runs. `options` go to `compare`."""
    if (corpus.speakers < 0).any():
        raise ValueError(
            "EDAudio's protocol holds out speakers, and some clips have none. Use "
            "class/speaker folders, or a manifest with a speaker column."
        )
    recipes = edaudio_recipes(noise)
    if not encoder:
        return compare(corpus, recipes, model="paper_cnn", out=out, **options)
    stored = _as_stored_copies(recipes, encoder)
    return compare(
        corpus, stored, model="edaudio_head", embedding=encoder, equal="epochs", out=out, **options
    )
