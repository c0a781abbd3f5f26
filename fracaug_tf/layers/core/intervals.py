"""What the ten interval methods share."""

from dataclasses import replace
from typing import Any, ClassVar

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import guide
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import SAMPLE_RATE, Number
from fracaug_tf.ops.intervals import Intervals, place, plan_intervals
from fracaug_tf.ops.splice import FADE_SECONDS, Tape, WholeTape
from fracaug_tf.ops.tensors import Size, dim, dims

# For layers whose intermediate values are several times the size of their input.
SMALL_CHUNK = 140_000
_SHORTEST_SECONDS = 0.01


class IntervalLayer(RandomLayer):
    """Changes `floor(coverage * duration / interval_seconds)` intervals that do not overlap.

    A clip too short for one gets a single interval of `coverage * duration`. Each interval draws
    its own parameters and fades in and out over 5 ms, inside its own bounds.

    Args:
        sample_rate: Of the audio, in hertz.
        coverage: The share of each clip to change. The default is the method's, or all of the
            clip when `interval_seconds` is None (but for removal and masking).
        interval_seconds: The length of each interval. None: one interval per clip.
        full_clip_seconds: The clip length that `interval_seconds` is meant for. A shorter clip's
            intervals shrink in proportion, down to 10 ms. None: they do not.
    """

    rules = {
        "sample_rate": SAMPLE_RATE,
        "coverage": Number(0.001, 1.0, search=(0.1, 0.7)),
        "interval_seconds": Number(_SHORTEST_SECONDS, 3600, optional=True),
        "full_clip_seconds": Number(_SHORTEST_SECONDS, 3600, optional=True),
    }
    has_gradient = False
    default_coverage: ClassVar[float] = 0.5
    whole_clip_coverage: ClassVar[float] = 1.0
    in_pairs: ClassVar[bool] = False

    def __init__(
        self,
        sample_rate: int,
        coverage: float | None,
        interval_seconds: float | None,
        *,
        full_clip_seconds: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if coverage is None:
            whole = interval_seconds is None
            coverage = self.whole_clip_coverage if whole else self.default_coverage
        self.configure(
            sample_rate=sample_rate,
            coverage=coverage,
            interval_seconds=interval_seconds,
            full_clip_seconds=full_clip_seconds,
        )

    @property
    def has_degrees(self) -> bool:
        """A method with no setting to weaken gets shorter intervals."""
        return super().has_degrees or not self._is_whole

    @property
    def _is_whole(self) -> bool:
        return self.interval_seconds is None and self.coverage == 1 and not self.in_pairs

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        """Draws the method's own parameters, as `(batch, slots)`."""
        return {}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        raise NotImplementedError

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        slots, _ = self._plan(dim(batch["audio"], 2))
        count, size = self._plan(batch["lengths"])
        size = size if super().has_degrees or self._is_whole else draws.times_strength(size)
        intervals = place(draws.uniform("start", count=slots), count, size, batch["lengths"])
        return intervals._asdict() | self.sample_each(draws, batch, intervals)

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio = batch["audio"]
        intervals = Intervals(parameters["starts"], parameters["sizes"])
        whole = self._is_whole
        slot = dim(audio, 2) if whole else tf.maximum(self._plan(dim(audio, 2))[1], 1)
        fade = round(FADE_SECONDS * self.sample_rate)
        tape = (WholeTape if whole else Tape)(audio, batch["lengths"], intervals, slot, fade)
        return self.edit(tape, batch, parameters)

    def _plan(self, lengths: Size) -> tuple[tf.Tensor, tf.Tensor]:
        def samples(seconds: float | None) -> Any:
            return seconds and int(seconds * self.sample_rate + 1e-6)

        interval, shortest = samples(self.interval_seconds), samples(_SHORTEST_SECONDS)
        full_length = samples(self.full_clip_seconds)
        return plan_intervals(
            lengths, self.coverage, interval, self.in_pairs, full_length, shortest
        )


def own_and_heard(tape: Tape, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
    """The tape's pieces, and those to measure, which differ during the targets' turn."""
    pieces, heard = tape.pieces(), guide(batch)
    return pieces, pieces if heard is tape.audio else replace(tape, audio=heard).pieces()


def slots_of(intervals: Intervals) -> Size:
    return dim(intervals.starts, 1)


def as_clips(pieces: tf.Tensor) -> tf.Tensor:
    """`(batch, channels, slots, samples)` to `(batch * slots, channels, samples)`."""
    batch, channels, slots, samples = dims(pieces)
    return tf.reshape(tf.transpose(pieces, [0, 2, 1, 3]), [batch * slots, channels, samples])


def as_pieces(clips: tf.Tensor, intervals: Intervals) -> tf.Tensor:
    """The inverse of `as_clips`."""
    shape = [*dims(intervals.starts), *dims(clips)[1:]]
    return tf.transpose(tf.reshape(clips, shape), [0, 2, 1, 3])
