"""Tempo, shifts and crops on Mel spectrograms, so that features can stay cached."""

import functools
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import ORIGINS, Follows, guide
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.mel_levels import MelLevelLayer
from fracaug_tf.layers.settings import FLAG, Number, Range, Span, ends
from fracaug_tf.layers.shift import RandomShift
from fracaug_tf.ops import frames, mel_levels
from fracaug_tf.ops.tensors import as_float, dim

_WANDER_POINTS = 8


class MelTimingLayer(MelLevelLayer):
    follows = Follows.TIME

    def moved(self, batch: Batch, origins: tf.Tensor, lengths: tf.Tensor) -> Batch:
        silence = mel_levels.SILENCE_DB if self.in_decibels else 0.0
        audio = frames.read(batch["audio"], batch["lengths"], origins, lengths, silence)
        lookup = functools.partial(tf.gather, origins, batch_dims=1)
        return {"audio": audio, "lengths": lengths, ORIGINS: lookup}


@register("mel_tempo")
class RandomMelTempo(MelTimingLayer):
    """Plays a Mel spectrogram faster or slower, and unevenly, by repeating and skipping frames.

    A slower clip grows into its padding, and is cut where the row ends. A faster one keeps its
    length, and ends in silence.

    Args:
        rate: Over 1 is faster.
        wander_octaves: The rate also moves up and down along the clip by at most this much.
        log: As in `RandomMelGain`.

    Example:
        >>> mel = -np.arange(6.0)[:, None] * np.ones(4)
        >>> fa.RandomMelTempo(2, wander_octaves=0)(mel, training=True).numpy()[1:, 0]
        array([  -2.,   -4., -100., -100., -100.], dtype=float32)
    """

    rules = {
        "rate": Range(0.25, 4, search=(0.6, 1.6), neutral=1.0),
        "wander_octaves": Number(0, 2, search=(0, 1), neutral=0.0),
    }

    def __init__(
        self,
        rate: Span = (0.75, 1.3),
        wander_octaves: float = 0.6,
        *,
        log: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(rate=rate, wander_octaves=wander_octaves)

    @property
    def max_growth(self) -> float:
        return max(1 / ends(self.rate)[0], 1.0)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        span = (-self.wander_octaves, self.wander_octaves)
        return {
            "rate": draws.uniform("rate", self.rate),
            "wander_octaves": draws.uniform("wander_octaves", span, _WANDER_POINTS),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        lengths, octaves = batch["lengths"], parameters["wander_octaves"]
        origins = frames.at_tempo(batch["audio"], lengths, parameters["rate"], octaves)
        needed = tf.reduce_sum(tf.cast(origins < lengths[:, None], tf.int32), axis=1)
        return self.moved(batch, origins, tf.clip_by_value(needed, lengths, batch["capacity"]))


@register("mel_shift")
class RandomMelShift(MelTimingLayer):
    """Moves a Mel spectrogram in time, or rolls it round.

    Args:
        fraction: The delay as a share of the clip's length; negative is earlier.
        rollover: What leaves one end comes in at the other. Otherwise silence does.
        into_padding: First makes the padding part of the clip, as silence. A short sound can then
            lie anywhere in its row, and later layers change all of the row.
        log: As in `RandomMelGain`.

    Example:
        >>> mel = -np.arange(1.0, 6.0)[:, None] * np.ones(4)
        >>> fa.RandomMelShift(0.4)(mel, training=True).numpy()[:, 0]
        array([-4., -5., -1., -2., -3.], dtype=float32)
    """

    rules = RandomShift.rules | {"into_padding": FLAG}

    def __init__(
        self,
        fraction: Span = (-0.5, 0.5),
        *,
        rollover: bool = True,
        into_padding: bool = False,
        log: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(fraction=fraction, rollover=rollover, into_padding=into_padding)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"fraction": draws.uniform("fraction", self.fraction)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        lengths = batch["capacity" if self.into_padding else "lengths"]
        delay = tf.cast(tf.round(parameters["fraction"] * as_float(lengths)), tf.int32)
        origins = tf.range(dim(batch["audio"], 2)) - delay[:, None]
        origins = origins % tf.maximum(lengths[:, None], 1) if self.rollover else origins
        return self.moved(batch, origins, lengths)


@register("mel_crop")
class RandomMelCrop(MelTimingLayer):
    """Keeps a part of a Mel spectrogram that holds sound, and repeats it to the clip's length.

    Loud frames are the likeliest to be kept, so a crop does not land in silence.

    Args:
        fraction: The share of the clip that is kept.
        log: As in `RandomMelGain`.

    Example:
        >>> bark = np.where(np.arange(100)[:, None] == 90, 0.0, -100.0) * np.ones(4)
        >>> int((fa.RandomMelCrop(0.25)(bark, training=True).numpy()[:, 0] == 0).sum())
        4
    """

    rules = {"fraction": Range(0.01, 1, search=(0.2, 1), neutral=1.0)}

    def __init__(
        self, fraction: Span = (0.3, 1.0), *, log: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(fraction=fraction)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        places = {name: draws.uniform(name) for name in ("loud_place", "place")}
        return places | {"fraction": draws.uniform("fraction", self.fraction)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        mel, lengths = guide(batch), batch["lengths"]
        width = tf.cast(tf.math.ceil(parameters["fraction"] * as_float(lengths)), tf.int32)
        power = mel_levels.as_power(mel, lengths, self.in_decibels)
        places = parameters["loud_place"], parameters["place"]
        start = frames.window_start(power, lengths, width, *places)[:, None]
        origins = start + (tf.range(dim(mel, 2)) - start) % tf.maximum(width[:, None], 1)
        return self.moved(batch, origins, lengths)
