"""Interval methods that change pitch, tempo or both."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import ORIGINS, Follows
from fracaug_tf.layers.core.intervals import (
    SMALL_CHUNK,
    IntervalLayer,
    as_clips,
    as_pieces,
    own_and_heard,
    slots_of,
)
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import Range, Span, ends
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.periodicity import HIGHEST_PITCH_HZ, LOWEST_PITCH_HZ, median_pitch
from fracaug_tf.ops.resample import PERIOD, representable_rate, resample
from fracaug_tf.ops.splice import Tape, of_slot
from fracaug_tf.ops.stretch import plan_stretch, shift_pitch
from fracaug_tf.ops.tensors import Size, dims

# From a clip and an offset in its output to the offset in its input.
Offsets = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _and_neutral(span: Span, neutral: float) -> tuple[float, float]:
    """All that a draw from `span` can be, at any strength."""
    return min(*ends(span), neutral), max(*ends(span), neutral)


@register("pitch_shift")
class RandomPitchShift(IntervalLayer):
    """Moves the pitch of intervals and keeps their duration. Default coverage: 0.5.

    Args:
        semitones: The shift; (-2, 2) unless `target_hz` is given.
        target_hz: Instead, moves each interval's median pitch here, as EDAudio's authors did
            with (90, 160). Unvoiced intervals are left alone.

    Example:
        >>> fa.RandomPitchShift(8000, semitones=(-2, 2))(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    follows = Follows.SOUND
    rules = {
        "semitones": Range(-24, 24, search=(-4, 4), neutral=0.0, optional=True),
        "target_hz": Range(LOWEST_PITCH_HZ, HIGHEST_PITCH_HZ, search=(80, 250), optional=True),
    }
    costly = True
    chunk_values = SMALL_CHUNK

    def __init__(
        self,
        sample_rate: int,
        semitones: Span | None = None,
        *,
        target_hz: Span | None = None,
        coverage: float | None = None,
        interval_seconds: float | None = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        if semitones is not None and target_hz is not None:
            raise self.error("give semitones or target_hz. Received both.")
        if semitones is None and target_hz is None:
            semitones = (-2.0, 2.0)
        self.configure(semitones=semitones, target_hz=target_hz)

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        name = "semitones" if self.target_hz is None else "target_hz"
        return {name: draws.uniform(name, self.settings[name], slots_of(intervals))}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        clips, heard = map(as_clips, own_and_heard(tape, batch))
        if self.target_hz is None:
            low, high = (2 ** (end / 12) for end in _and_neutral(self.semitones, 0))
            ratio = 2 ** (tf.reshape(parameters["semitones"], [-1]) / 12)
        else:
            low, high = ends(self.target_hz)
            low, high = low / HIGHEST_PITCH_HZ, high / LOWEST_PITCH_HZ
            pitch = median_pitch(tf.reduce_mean(heard, axis=1), self.sample_rate)
            wanted = tf.clip_by_value(tf.reshape(parameters["target_hz"], [-1]) / pitch, low, high)
            ratio = tf.where(pitch > 0, wanted, 1.0)
        sizes = tf.reshape(tape.intervals.sizes, [-1])
        shifted = shift_pitch(
            clips, heard, sizes, ratio, sample_rate=self.sample_rate, ratios=(low, high)
        )
        shifted = tf.where(tf.equal(ratio, 1.0)[:, None, None], clips, shifted)
        return {"audio": tape.replace(as_pieces(shifted, tape.intervals))}


class RateLayer(IntervalLayer):
    """Plays intervals at another `rate`, and updates `lengths`."""

    follows = Follows.TIME
    rules = {"rate": Range(0.25, 4.0, search=(0.7, 1.4), neutral=1.0)}
    costly = True
    chunk_values = SMALL_CHUNK

    def __init__(
        self,
        sample_rate: int,
        rate: Span = (0.8, 1.2),
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        self.configure(rate=rate)

    @property
    def max_growth(self) -> float:
        return max(1 + self.coverage * (self._most_slowing - 1), 1.0)

    @property
    def _most_slowing(self) -> float:
        return 1 / (_and_neutral(self.rate, 1)[0] - 1 / PERIOD)

    def play(
        self,
        clips: tf.Tensor,
        heard: tf.Tensor,
        rate: tf.Tensor,
        sizes: list[tf.Tensor],
        samples: Size,
    ) -> tuple[tf.Tensor, Offsets]:
        """`sizes` holds each clip's size before and after. `heard` is what may be measured."""
        raise NotImplementedError

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        return {"rate": draws.uniform("rate", self.rate, slots_of(intervals))}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        rate, sizes = parameters["rate"], tape.intervals.sizes
        # A GPU's float32 division is inexact, and one sample more moves a stretch's every jump.
        exact = tf.cast(sizes, tf.float64) / tf.cast(rate, tf.float64)
        new_sizes = tf.cast(tf.round(exact), tf.int32)
        clips, heard = map(as_clips, own_and_heard(tape, batch))
        played, offsets = self.play(
            clips,
            heard,
            tf.reshape(rate, [-1]),
            [tf.reshape(sizes, [-1]), tf.reshape(new_sizes, [-1])],
            tape.longest_piece(self._most_slowing),
        )
        audio, lengths = tape.resize(
            as_pieces(played, tape.intervals), new_sizes, batch["capacity"]
        )

        def inside(slot: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
            rows, slots = dims(sizes)
            clip = tf.range(rows)[:, None] * slots + slot
            return of_slot(tape.intervals.starts, slot) + offsets(clip, offset)

        return {"audio": audio, "lengths": lengths, ORIGINS: tape.origins(inside, new_sizes)}


@register("time_stretch")
class RandomTimeStretch(RateLayer):
    """Changes the tempo of intervals and keeps their pitch. Default coverage: 0.5.

    The shape is kept: pad the input and pass `lengths` to keep the end of a slowed clip.

    Args:
        rate: Above 1 is faster.

    Example:
        >>> layer = fa.RandomTimeStretch(8000, rate=0.8, interval_seconds=None)
        >>> batch = {"audio": np.zeros((1, 12000)), "lengths": [8000]}
        >>> int(layer(batch, training=True)["lengths"][0])
        10000
    """

    def play(
        self,
        clips: tf.Tensor,
        heard: tf.Tensor,
        rate: tf.Tensor,
        sizes: list[tf.Tensor],
        samples: Size,
    ) -> tuple[tf.Tensor, Offsets]:
        rates = ends(self.rate)
        reading = plan_stretch(
            heard, *sizes, sample_rate=self.sample_rate, rates=rates, samples=samples
        )
        return reading.play(clips, samples), reading.origins


@register("speed")
class RandomSpeed(RateLayer):
    """Resamples intervals, so that tempo and pitch move together. Default coverage: 0.5.

    The shape is kept: pad the input and pass `lengths` to keep the end of a slowed clip.

    Args:
        rate: Above 1 is faster and higher. It is rounded to a multiple of 1/800.

    Example:
        >>> fa.RandomSpeed(8000, rate=(0.9, 1.1))(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        return {"rate": representable_rate(super().sample_each(draws, batch, intervals)["rate"])}

    def play(
        self,
        clips: tf.Tensor,
        heard: tf.Tensor,
        rate: tf.Tensor,
        sizes: list[tf.Tensor],
        samples: Size,
    ) -> tuple[tf.Tensor, Offsets]:
        def offsets(clip: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
            per_period = tf.cast(tf.round(tf.gather(rate, clip) * PERIOD), tf.int64)
            return tf.cast(
                (tf.cast(offset, tf.int64) * per_period + PERIOD // 2) // PERIOD, tf.int32
            )

        fastest = _and_neutral(self.rate, 1)[1]
        return resample(clips, rate, max_rate=fastest, samples=samples), offsets
