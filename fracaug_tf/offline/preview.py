"""Shows and sounds what a recipe does to one file."""

import math
import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fracaug_tf import plots, storage
from fracaug_tf.data.audio import WavWriter, read_header, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers import Compose, Mel
from fracaug_tf.layers.core.shapes import Domain
from fracaug_tf.ops import power_to_db
from fracaug_tf.recipes import Recipe, RecipeLike, Stage, load_recipe

MAX_SECONDS = 30


def _forced(recipe: Recipe) -> Recipe:
    """A preview of a method that was not drawn would show nothing. One that is off stays so."""
    return recipe.mapped(
        lambda stage: (
            {"probability": 1.0}
            if stage.layer_class.is_random and stage.settings.get("probability") != 0
            else {}
        )
    )


def _for_one_clip(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """Without the stages that mix the clips of a batch, and their names."""
    mixers = [stage.name for stage in recipe.walk() if stage.layer_class.mixes_examples]

    def without(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        kept = (replace(s, layers=without(s.layers)) for s in stages)
        return tuple(Stage("compose") if s.name in mixers else s for s in kept)

    recipe = replace(recipe, stages=without(recipe.stages))
    if mixers and not any(stage.holds(lambda layer: layer.is_random) for stage in recipe.stages):
        raise ValueError(f"{mixers[0]} mixes the clips of a batch, so one file cannot show it.")
    return recipe, mixers


def _what_was_drawn(drawn: dict[str, Any]) -> list[str]:
    """A line for each layer that acted on the first clip."""
    by_layer: dict[str, dict[str, np.ndarray]] = {}
    for key, values in drawn.items():
        path, _, name = key.rpartition(".")
        by_layer.setdefault(path, {})[name] = np.asarray(values[0])
    lines = []
    for path in sorted(by_layer, key=lambda path: [int(n) for n in re.findall(r"\d+", path)]):
        own = by_layer[path]
        if own.pop("applied"):
            shown = (f"{name} {_summary(x)}" for name, x in own.items() if x.size and name != "key")
            line = f"{path.rpartition('.')[2].partition('_')[2]}: {', '.join(shown)}"
            lines.append(textwrap.shorten(line, 140).rstrip(":"))
    return lines


def _summary(values: np.ndarray) -> str:
    low, high = (
        f"{value.item():.3g}" if values.dtype.kind == "f" else str(value)
        for value in (values.min(), values.max())
    )
    return low if low == high else f"{low} to {high}"


def before_and_after(
    layer: Compose,
    fields: dict[str, np.ndarray],
    sample_rate: int,
    title: str,
    seed: int,
    remark: str = "",
) -> tuple[Figure, np.ndarray | None]:
    """A figure of the first clip in `fields`, and its sound after the waveform layers, if any."""
    growth = layer.max_growth
    samples = fields["audio"].shape[1]
    padded = np.pad(fields["audio"], [(0, 0), (0, math.ceil(samples * growth) - samples)])
    fields = fields | {"audio": padded, "lengths": np.full(len(padded), samples)}
    titles = "original", title

    result, drawn = layer.augment_and_report(fields, seed)
    audible = [x for x in layer.layers if x.takes == x.gives == Domain.WAVEFORM]
    heard = Compose(audible).augment(fields, seed) if audible else fields
    sound, waveforms = np.asarray(heard["audio"])[0], []
    if layer.gives in (Domain.WAVEFORM, Domain.ANY):
        longest = max(len(sound), padded.shape[1])
        waveforms = [np.pad(x, (0, longest - len(x))) for x in (padded[0], sound)]
        layer = Recipe().build(sample_rate=sample_rate)
        images = list(layer.infer(np.stack(waveforms)).numpy())
    else:
        images = [x["audio"][0].numpy() for x in (layer.infer(fields), result)]
    mel = next(inner for inner in layer.walk() if isinstance(inner, Mel))
    images = [image if mel.log else power_to_db(image).numpy() for image in images]
    seconds = len(waveforms[0] if waveforms else sound) / sample_rate
    notes = [*_what_was_drawn(drawn), *[remark] * bool(remark)]
    band_hz = mel.scale(None).edge_hz[1:-1]
    figure = plots.before_and_after(titles, images, seconds, band_hz, waveforms, notes)
    return figure, sound[: int(heard["lengths"][0])] if audible else None


def preview(
    path: storage.PathLike,
    recipe: RecipeLike,
    out: storage.PathLike,
    *,
    seed: int = 0,
    corpus: Corpus | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Writes `preview.png`, `before.wav` and, for waveform stages, `after.wav`.

    It takes the first 30 s, and applies every stage whatever its probability. The figure lists
    what was drawn, and names the stages that it left out because they mix the clips of a batch.

    Args:
        corpus: Supplies donors for the stages that need them. The file must be one of its own.
    """
    path, out, recipe = Path(path), Path(out), _forced(load_recipe(recipe))
    recipe, mixers = _for_one_clip(recipe)
    remark = f"Not shown, as they need a batch of clips: {', '.join(mixers)}" * bool(mixers)
    with storage.occupied(out, "preview"):
        if (out / "preview.png").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "a preview")
        stated = None if recipe.made_on else recipe.sample_rate
        rate = corpus.sample_rate if corpus else stated or read_header(path).sample_rate
        audio = next(read_pieces(path, rate, MAX_SECONDS * rate))
        fields = {"audio": audio[None]} | (_identity_in(corpus, path) if corpus else {})
        if recipe.uses_training_clips and not corpus:
            raise ValueError(
                f"The recipe {recipe.name!r} takes sound from other clips. Name the data set that "
                "holds this file with --data."
            )
        layer = recipe.build(corpus, sample_rate=rate, features=not recipe.is_waveform)
        figure, sound = before_and_after(layer, fields, rate, recipe.name, seed, remark)

        storage.claim(out, "preview")
        (out / "after.wav").unlink(missing_ok=True)
        sounds = {"before.wav": audio} | ({} if sound is None else {"after.wav": sound})
        for name, samples in sounds.items():
            with storage.atomic(out / name) as partial:
                WavWriter(rate, [samples]).write(partial)
        plots.save(figure, out / "preview.png")
        return [out / name for name in ("preview.png", *sounds)]


def _identity_in(corpus: Corpus, path: Path) -> dict[str, np.ndarray]:
    ending = path.resolve().as_posix()
    for index, row in enumerate(corpus.rows):
        if ending.endswith("/" + corpus.clips.name(row)):
            return {
                k: getattr(corpus, k)[index : index + 1] for k in ("labels", "speakers", "sources")
            }
    raise ValueError(f"{path} is not in the data set, so its class is unknown.")
