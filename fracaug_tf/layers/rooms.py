"""Rooms and distance."""

from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.recordings import Bank, BankLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.filters import FilteringLayer
from fracaug_tf.layers.settings import Number, Range, Span, ends
from fracaug_tf.ops import levels, rooms
from fracaug_tf.ops.filters import convolve, filter_by
from fracaug_tf.ops.tensors import zero_padding


def _in_room(batch: Batch, response: tf.Tensor) -> tf.Tensor:
    wet = zero_padding(convolve(batch["audio"], response), batch["lengths"])
    return wet * levels.level_match(wet, batch["audio"])


@register("reverb")
class RandomReverb(FilteringLayer):
    """Puts a waveform in a generated room, keeping its length and level. It needs no recordings.

    Args:
        sample_rate: Of the audio, in hertz.
        decay_seconds: The time in which the reverberation falls 60 dB.
        distance_m: From the source. The further, the less of the sound is direct.
        room_m3: The volume. A larger room reverberates more quietly.

    Example:
        >>> fa.RandomReverb(8000, decay_seconds=0.4)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {
        "decay_seconds": Range(0.02, 10, search=(0.1, 1.2)),
        "distance_m": Range(0, 100, search=(0, 6), neutral=0.0),
        "room_m3": Range(1, 10**6),
    }

    def __init__(
        self,
        sample_rate: int,
        decay_seconds: Span = (0.15, 0.8),
        distance_m: Span = (0.2, 3.0),
        *,
        room_m3: Span = (30.0, 200.0),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(decay_seconds=decay_seconds, distance_m=distance_m, room_m3=room_m3)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, *RandomReverb.rules) | {"key": draws.key("echoes")}

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        samples, rate = round(ends(self.decay_seconds)[1] * self.sample_rate), self.sample_rate
        return _in_room(
            batch, rooms.diffuse_response(**parameters, samples=samples, sample_rate=rate)
        )


@register("air_absorption")
class RandomAirAbsorption(FilteringLayer):
    """Dulls a waveform as a distance through air does (ISO 9613-1). Low sounds keep their level.

    Args:
        sample_rate: Of the audio, in hertz.
        distance_m: From the source.
        celsius: The air's temperature.
        humidity_percent: Its relative humidity.

    Example:
        >>> fa.RandomAirAbsorption(16000, distance_m=200)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {
        "distance_m": Range(0, 10_000, search=(0, 500), neutral=0.0),
        "celsius": Range(-20, 50),
        "humidity_percent": Range(1, 100),
    }

    def __init__(
        self,
        sample_rate: int,
        distance_m: Span = (10.0, 100.0),
        *,
        celsius: Span = (10.0, 25.0),
        humidity_percent: Span = (30.0, 90.0),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(distance_m=distance_m, celsius=celsius, humidity_percent=humidity_percent)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, *RandomAirAbsorption.rules)

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        def response(hz: np.ndarray) -> tf.Tensor:
            per_m = rooms.air_db_per_m(hz, parameters["celsius"], parameters["humidity_percent"])
            return levels.db_to_amplitude(-per_m * parameters["distance_m"][:, None])

        return filter_by(batch["audio"], response, self.sample_rate)


@register("impulse_response")
class RandomImpulseResponse(FilteringLayer, BankLayer):
    """Convolves a waveform with a random impulse response, keeping its length and level.

    A response's leading silence is skipped, so the direct sound stays in place.

    Args:
        sample_rate: Of the audio, in hertz.
        bank: From `load_bank(folder, sample_rate)`.
        max_seconds: Responses are cut off here.

    Example:
        >>> room = np.random.randn(2000) * np.exp(-np.arange(2000) / 300)
        >>> layer = fa.RandomImpulseResponse(8000, fa.Bank([room], sample_rate=8000))
        >>> layer(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"max_seconds": Number(0.001, 10)}

    def __init__(
        self, sample_rate: int, bank: Bank | None = None, *, max_seconds: float = 4.0, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(max_seconds=max_seconds)
        self.attach(bank)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"recording": draws.below("recording", len(self.recordings))}

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        bank = self.recordings
        size = min(
            int((bank.lengths - bank.onsets).max()), round(self.max_seconds * self.sample_rate)
        )
        return _in_room(batch, bank.read_from_onset(parameters["recording"], size))
