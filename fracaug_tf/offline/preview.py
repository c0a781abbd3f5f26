"""Shows and sounds what a recipe does to one file."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fracaug_tf import plots, storage
from fracaug_tf.data.audio import WavWriter, read_header, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers import Compose
from fracaug_tf.layers.core.shapes import Domain
from fracaug_tf.ops import power_spectrogram, power_to_db
from fracaug_tf.recipes import Recipe, RecipeLike, load_recipe

MAX_SECONDS = 30


def _forced(recipe: Recipe) -> Recipe:
    """A preview of a method that was not drawn would show nothing."""
    return recipe.mapped(lambda s: {"probability": 1.0} if s.layer_class.is_random else {})


def _linear_image(audio: np.ndarray, sample_rate: int) -> np.ndarray:
    fft_length = 2 ** round(math.log2(0.032 * sample_rate))
    power = power_spectrogram(audio, fft_length=fft_length, hop_length=fft_length // 4)
    return power_to_db(power).numpy()


def before_and_after(
    layer: Compose, fields: dict[str, np.ndarray], sample_rate: int, title: str, seed: int
) -> tuple[Figure, np.ndarray | None]:
    """A figure of the first clip in `fields`, and its sound after the waveform layers, if any."""
    growth = layer.max_growth
    samples = fields["audio"].shape[1]
    padded = np.pad(fields["audio"], [(0, 0), (0, math.ceil(samples * growth) - samples)])
    fields = fields | {"audio": padded, "lengths": np.full(len(padded), samples)}
    seconds, titles = padded.shape[1] / sample_rate, ("original", title)

    audible = [x for x in layer.layers if x.takes == x.gives == Domain.WAVEFORM]
    heard = Compose(audible).augment(fields, seed) if audible else fields
    sound = np.asarray(heard["audio"])[0]
    if layer.gives in (Domain.WAVEFORM, Domain.ANY):
        waveforms = [padded[0], sound]
        images = [_linear_image(waveform, sample_rate) for waveform in waveforms]
        figure = plots.before_and_after(
            titles, images, seconds, (sample_rate / 2000, "kHz"), waveforms
        )
    else:
        images = [x["audio"][0].numpy() for x in (layer.infer(fields), layer.augment(fields, seed))]
        figure = plots.before_and_after(titles, images, seconds, (images[0].shape[1], "Mel band"))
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

    It takes the first 30 s, and applies every stage whatever its probability.

    Args:
        corpus: Supplies donors for the stages that need them. The file must be one of its own.
    """
    path, out, recipe = Path(path), Path(out), _forced(load_recipe(recipe))
    if mixers := [stage.name for stage in recipe.walk() if stage.layer_class.mixes_examples]:
        raise ValueError(f"{mixers[0]} mixes the clips of a batch, so one file cannot show it.")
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
        figure, sound = before_and_after(layer, fields, rate, recipe.name, seed)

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
