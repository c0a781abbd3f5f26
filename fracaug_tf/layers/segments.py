"""Interval methods that move, drop, silence or scale samples."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import ORIGINS, Follows
from fracaug_tf.layers.core.intervals import IntervalLayer, own_and_heard, slots_of
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import Range, Span
from fracaug_tf.ops.intervals import Intervals, random_partners
from fracaug_tf.ops.levels import peak_gain
from fracaug_tf.ops.splice import Tape, of_slot
from fracaug_tf.ops.tensors import dims


class ShortIntervalLayer(IntervalLayer):
    def __init__(
        self,
        sample_rate: int,
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)


@register("segment_swap")
class RandomSegmentSwap(ShortIntervalLayer):
    """Makes intervals trade places in random pairs. Default coverage: 0.3.

    A clip too short for two intervals gets two of half of `coverage * duration`.

    Example:
        >>> fa.RandomSegmentSwap(8000)(np.ones((2, 24000)), training=True).shape
        TensorShape([2, 24000])
    """

    follows = Follows.TIME

    default_coverage = 0.3
    in_pairs = True

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        order = draws.uniform("partner", count=slots_of(intervals))
        return {"partner": random_partners(order, intervals)}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        starts = of_slot(tape.intervals.starts, parameters["partner"])
        origins = tape.origins(lambda slot, offset: of_slot(starts, slot) + offset)
        return {"audio": tape.copy_from(tape.audio, starts), ORIGINS: origins}


@register("segment_removal")
class RandomSegmentRemoval(ShortIntervalLayer):
    """Cuts intervals out, pads the end with zeros and updates `lengths`. Default coverage: 0.5.

    Example:
        >>> batch = {"audio": np.ones((1, 24000)), "lengths": [24000]}
        >>> int(fa.RandomSegmentRemoval(8000)(batch, training=True)["lengths"][0])
        12000
    """

    follows = Follows.TIME
    whole_clip_coverage = 0.5
    chunk_values = 700_000

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        audio, lengths = tape.remove()
        origins = tape.origins(lambda slot, offset: -1, tf.zeros_like(tape.intervals.sizes))
        return {"audio": audio, "lengths": lengths, ORIGINS: origins}


@register("time_mask")
class RandomTimeMask(ShortIntervalLayer):
    """Silences intervals. Default coverage: 0.5.

    Example:
        >>> fa.RandomTimeMask(8000, coverage=0.2)(np.ones((2, 24000)), training=True).shape
        TensorShape([2, 24000])
    """

    follows = Follows.NOTHING
    whole_clip_coverage = 0.5

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        silence = tf.zeros([*dims(tape.audio)[:2], tape.slot])
        return {"audio": tape.copy_from(silence, tf.zeros_like(tape.intervals.starts))}


@register("time_reverse")
class RandomTimeReverse(IntervalLayer):
    """Plays intervals backwards. Default coverage: 0.5.

    Example:
        >>> layer = fa.RandomTimeReverse(8000, interval_seconds=None)
        >>> layer(np.arange(10.0), training=True).numpy()
        array([9., 8., 7., 6., 5., 4., 3., 2., 1., 0.], dtype=float32)
    """

    follows = Follows.TIME

    def __init__(
        self,
        sample_rate: int,
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        last = tape.intervals.starts + tape.intervals.sizes - 1
        origins = tape.origins(lambda slot, offset: of_slot(last, slot) - offset)
        return {"audio": tape.replace(tape.reversed_pieces()), ORIGINS: origins}


@register("volume")
class RandomVolume(IntervalLayer):
    """Sets each interval's peak level. Silence stays silent. Default coverage: 0.5.

    Args:
        peak: The new peak; full scale is 1.

    Example:
        >>> layer = fa.RandomVolume(8000, peak=0.5, interval_seconds=None)
        >>> float(layer(np.full(800, 0.25), training=True)[0])
        0.5
    """

    follows = Follows.SOUND
    rules = {"peak": Range(0.0, 1.0, search=(0.05, 1.0))}

    def __init__(
        self,
        sample_rate: int,
        peak: Span = (0.2, 0.8),
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        self.configure(peak=peak)

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        return {"peak": draws.uniform("peak", self.peak, slots_of(intervals))}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        pieces, heard = own_and_heard(tape, batch)
        return {"audio": tape.replace(pieces * peak_gain(heard, parameters["peak"]))}
