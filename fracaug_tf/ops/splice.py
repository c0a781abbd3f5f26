"""Cuts intervals out of waveforms and joins them back without clicks."""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from fracaug_tf.ops import xla
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.tensors import (
    Origins,
    Size,
    as_float,
    between_zeros,
    ceil_div,
    dim,
    dims,
    pad_last,
    scaled_size,
    settled,
    take,
    valid_steps,
    windows,
    zero_padding,
)

FADE_SECONDS = 0.005
_STRIDE = 512


def _ramps(size: tf.Tensor, rise: tf.Tensor, fall: tf.Tensor, slot: Size) -> tf.Tensor:
    """Weights over a slot: up over `rise` samples, down over `fall`, and 0 from `size` on."""
    size, rise, fall = (as_float(value)[..., None] for value in (size, rise, fall))
    step = as_float(tf.range(slot))
    up, down = (step + 1) * (1 / (rise + 0.5)), (size - step) * (1 / (fall + 0.5))
    return tf.clip_by_value(tf.minimum(up, down), 0.0, 1.0)


def _paste(canvas: tf.Tensor, source: tf.Tensor, moves: list[tf.Tensor], slot: Size) -> tf.Tensor:
    """Blends slots of `source` into `canvas`, one after another and in place.

    `moves` holds `(batch, count)` source starts, canvas starts, sizes, rises and falls.
    """
    batch, count = dims(moves[0])
    rows = tf.broadcast_to(tf.range(batch)[:, None], [batch, count])
    table = tf.reshape(tf.stack([rows, *moves], axis=-1), [-1, len(moves) + 1])
    shape = [1, dim(canvas, 1), slot]

    def paste_one(index: tf.Tensor, canvas: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        row, origin, target, size, rise, fall = tf.unstack(tf.gather(table, index))
        corner = tf.stack([row, 0, target])
        old = xla.dynamic_slice(canvas, corner, shape)
        new = xla.dynamic_slice(source, tf.stack([row, 0, origin]), shape)
        weight = _ramps(size, rise, fall, slot)
        blend = tf.where(weight < 1, old + weight * (new - old), new)
        return index + 1, xla.dynamic_update_slice(canvas, blend, corner)

    return tf.while_loop(lambda index, _: index < batch * count, paste_one, (0, canvas))[1]


def of_slot(values: tf.Tensor, slot: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, slot, batch_dims=1)


@dataclass(frozen=True)
class Tape:
    """A batch of waveforms with intervals marked on it.

    `slot` is the longest that an interval can be. Pieces are `(batch, channels, slots, slot)`.
    Fades lie inside the intervals, and a clip's own ends get none.
    """

    audio: tf.Tensor
    lengths: tf.Tensor
    intervals: Intervals
    slot: Size
    fade: int

    def pieces(self) -> tf.Tensor:
        """The intervals' samples, with zeros after each."""
        cut = windows(self.audio, self.intervals.starts, self.slot)
        return tf.where(tf.range(self.slot) < self.intervals.sizes[:, None, :, None], cut, 0.0)

    def reversed_pieces(self) -> tf.Tensor:
        last = self.intervals.starts + self.intervals.sizes - 1
        return take(self.audio, last[..., None] - tf.range(self.slot))

    def weights(self) -> tf.Tensor:
        """How much of each piece `replace` lets through."""
        return _ramps(self.intervals.sizes, *self._fades(), self.slot)[:, None]

    def copy_from(self, source: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
        """Fills each interval from `source`, beginning at `starts`."""
        return _paste(self.audio, source, [starts, *self.intervals, *self._fades()], self.slot)

    def replace(self, pieces: tf.Tensor) -> tf.Tensor:
        """Fills each interval with a piece of the same size."""
        batch, channels, count, slot = dims(pieces)
        starts = tf.broadcast_to(tf.range(count) * slot, [batch, count])
        return self.copy_from(tf.reshape(pieces, [batch, channels, count * slot]), starts)

    def remove(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Closes the intervals up. Returns the audio and its new lengths."""
        moved, lengths, _ = self._move_gaps(tf.zeros_like(self.intervals.sizes), 0)
        return zero_padding(moved[..., : dim(self.audio, 2)], lengths), lengths

    def longest_piece(self, growth: float) -> Size:
        """How much of a piece that grows by up to `growth` can end up in the audio."""
        return scaled_size(self.slot, growth) + 1

    def resize(
        self, pieces: tf.Tensor, sizes: tf.Tensor, capacity: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Puts pieces of other `sizes` in, keeping up to `capacity` samples of each clip."""
        slot = dim(pieces, 3)
        moved, lengths, starts = self._move_gaps(sizes, slot)
        joined = Tape(moved, lengths, Intervals(starts, sizes), slot, self.fade).replace(pieces)
        lengths = tf.minimum(lengths, capacity)
        return zero_padding(joined[..., : dim(self.audio, 2)], lengths), lengths

    def origins(
        self, inside: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], sizes: tf.Tensor | None = None
    ) -> Origins:
        """Once the intervals have `sizes`. `inside` maps a slot and an offset to their origin."""
        old = self.intervals.sizes
        new = old if sizes is None else sizes
        grown = pad_last(tf.cumsum(new - old, axis=1), 1, 0)
        starts = tf.where(old > 0, self.intervals.starts + grown[:, :-1], tf.int32.max)

        def origins(steps: tf.Tensor) -> tf.Tensor:
            passed = tf.searchsorted(starts, steps, side="right")
            slot = tf.maximum(passed - 1, 0)
            offset = steps - of_slot(starts, slot)
            within = (passed > 0) & (offset < of_slot(new, slot))
            return tf.where(within, inside(slot, offset), steps - of_slot(grown, passed))

        return origins

    def _fades(self) -> tuple[tf.Tensor, tf.Tensor]:
        starts, sizes = self.intervals
        fade = tf.minimum(self.fade, sizes // 2)
        at_end = starts + sizes >= self.lengths[:, None]
        return tf.where(starts > 0, fade, 0), tf.where(at_end, 0, fade)

    def _move_gaps(self, sizes: tf.Tensor, room: Size) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Moves what lies between the intervals to where it belongs once they have `sizes`.

        Returns that audio, with at least `room` spare samples, the new lengths and new starts.
        """
        batch, channels, samples = dims(self.audio)
        growth = sizes - self.intervals.sizes
        starts = self.intervals.starts + tf.cumsum(growth, axis=1, exclusive=True)
        # Switching in mid-interval leaves the right sound under both of a piece's fades.
        cuts = tf.where(self.intervals.sizes > 0, starts + sizes // 2, samples)
        cuts = tf.minimum(cuts, samples)
        slot = _STRIDE + self.fade
        count = ceil_div(samples + tf.maximum(slot, room), _STRIDE)
        # Each stride moves whole, as the last cut before it asks. Then each cut is faded in.
        firsts = ceil_div(cuts + self.fade, _STRIDE)
        changes = tf.math.unsorted_segment_sum(
            growth, firsts + tf.range(batch)[:, None] * count, batch * count
        )
        delays = tf.cumsum(tf.reshape(changes, [batch, count]), axis=1)
        source = between_zeros(self.audio, room, slot)
        strides = windows(source, tf.range(count) * _STRIDE - delays + room, _STRIDE)
        ones, rise = tf.ones_like(cuts), tf.where(cuts > 0, self.fade, 0)
        moves = [cuts - tf.cumsum(growth, axis=1) + room, cuts, ones * slot, rise, ones * 0]
        strides = settled(tf.reshape(strides, [-1, _STRIDE]))
        moved = _paste(tf.reshape(strides, [batch, channels, -1]), source, moves, slot)
        return moved, self.lengths + tf.reduce_sum(growth, axis=1), starts


class WholeTape(Tape):
    """The same where each clip is its own one interval, so that nothing needs joining."""

    def pieces(self) -> tf.Tensor:
        return self.audio[:, :, None]

    def weights(self) -> tf.Tensor:
        return as_float(valid_steps(self.audio, self.lengths))[:, :, None]

    def replace(self, pieces: tf.Tensor) -> tf.Tensor:
        return zero_padding(pieces[:, :, 0], self.lengths)

    def longest_piece(self, growth: float) -> Size:
        return self.slot

    def resize(
        self, pieces: tf.Tensor, sizes: tf.Tensor, capacity: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        lengths = tf.minimum(sizes[:, 0], capacity)
        return zero_padding(pieces[:, :, 0], lengths), lengths
