"""Compression, and normalisation of a waveform's level."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.base import AudioLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows, guide
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.filters import RECURSIVE_CHUNK, FilteringLayer
from fracaug_tf.layers.settings import SAMPLE_RATE, Choice, Number, Range, Span, ends
from fracaug_tf.ops import dynamics, levels

_MEASURE = Choice(("loudness", "peak", "rms"))
_CHUNKS = {"loudness": RECURSIVE_CHUNK}
# Under BS.1770's gate there is no loudness to measure, and this is what comes back.
_SILENT_DB = -300.0


@register("compression")
class RandomCompression(FilteringLayer):
    """Turns down what passes a threshold, as a compressor or limiter that looks ahead would.

    Args:
        sample_rate: Of the audio, in hertz.
        threshold_db: From the clip's own peak.
        ratio: Divides the decibels above the threshold. None is a limiter, which leaves none.
        attack_seconds: The time constant of the gain's fall, ahead of a peak.
        release_seconds: That of its recovery.

    Example:
        >>> limiter = fa.RandomCompression(8000, threshold_db=-20, ratio=None)
        >>> round(float(limiter(np.ones(800), training=True)[400]), 4)
        0.1
    """

    rules = {
        "threshold_db": Range(-80, 0, search=(-40, 0), neutral=0.0),
        "ratio": Range(1, 1000, search=(1, 12), optional=True),
        "attack_seconds": Range(1e-4, 1),
        "release_seconds": Range(1e-3, 10),
    }
    chunk_values = None

    def __init__(
        self,
        sample_rate: int,
        threshold_db: Span = (-30.0, -6.0),
        ratio: Span | None = (2.0, 8.0),
        *,
        attack_seconds: Span = (0.001, 0.02),
        release_seconds: Span = (0.05, 0.3),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(threshold_db=threshold_db, ratio=ratio)
        self.configure(attack_seconds=attack_seconds, release_seconds=release_seconds)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, *RandomCompression.rules)

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        longest = ends(self.attack_seconds)[1], ends(self.release_seconds)[1]
        return dynamics.compress(batch["audio"], self.sample_rate, longest, **parameters)


def _gain_to(layer: AudioLayer, batch: Batch, level_db: Any) -> tf.Tensor:
    audio, lengths = guide(batch), batch["lengths"]
    if layer.measure == "loudness":
        present = dynamics.loudness(audio, lengths, layer.sample_rate)
    elif layer.measure == "peak":
        present = levels.amplitude_to_db(levels.peak(audio))
    else:
        present = levels.amplitude_to_db(tf.sqrt(levels.mean_power(audio, lengths)))
    return tf.where(present > _SILENT_DB, level_db - present, 0.0)


@register("normalize")
class Normalize(AudioLayer):
    """Scales each waveform to one level, at inference too. Silence stays, and nothing is clipped.

    Args:
        sample_rate: Of the audio, in hertz.
        level_db: From a full scale of 1. By default -23 for loudness, 0 for a peak and -20 for RMS.
        measure: `"loudness"` is BS.1770's integrated LUFS, with all channels weighted alike; under
            -70 it counts as silence. The others are `"peak"` and `"rms"`.

    Example:
        >>> round(float(fa.Normalize(8000, measure="peak")(np.full(800, 0.25))[0]), 4)
        1.0
    """

    follows = Follows.SOUND
    rules = {"sample_rate": SAMPLE_RATE, "level_db": Number(-120, 120), "measure": _MEASURE}

    def __init__(
        self,
        sample_rate: int,
        level_db: float | None = None,
        measure: str = "loudness",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, measure=measure)
        usual = {"loudness": -23, "peak": 0, "rms": -20}[self.measure]
        self.configure(level_db=usual if level_db is None else level_db)
        self.chunk_values = _CHUNKS.get(self.measure)

    def features(self, batch: Batch) -> Batch:
        return {"audio": levels.gain(batch["audio"], _gain_to(self, batch, self.level_db))}


@register("loudness")
class RandomLoudness(RandomLayer):
    """Scales each waveform to a drawn level, whatever level it had.

    Args:
        sample_rate: Of the audio, in hertz.
        level_db: With `measure`, as in `Normalize`.

    Example:
        >>> layer = fa.RandomLoudness(8000, level_db=-20, measure="rms")
        >>> round(float(layer(np.ones(800), training=True)[0]), 4)
        0.1
    """

    follows = Follows.SOUND
    rules = Normalize.rules | {"level_db": Range(-120, 120, search=(-45, -10))}
    has_degrees = True

    def __init__(
        self,
        sample_rate: int,
        level_db: Span = (-31.0, -13.0),
        measure: str = "loudness",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, level_db=level_db, measure=measure)
        self.chunk_values = _CHUNKS.get(self.measure)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        drawn = self.drawn(draws, "level_db")
        return drawn | {"gain_db": draws.times_strength(_gain_to(self, batch, drawn["level_db"]))}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return {"audio": levels.gain(batch["audio"], parameters["gain_db"])}
