"""Places intervals and bands: disjoint, of equal size, every placement equally likely."""

from typing import NamedTuple

import tensorflow as tf

from fracaug_tf.ops.tensors import Size, dim, scaled_size


class Intervals(NamedTuple):
    """`(batch, slots)` starts and sizes in order of position. A spare slot has size 0."""

    starts: tf.Tensor
    sizes: tf.Tensor


def plan_intervals(
    lengths: Size,
    coverage: float,
    interval: int | None,
    in_pairs: bool = False,
    full_length: int | None = None,
    shortest: int = 1,
) -> tuple[tf.Tensor, tf.Tensor]:
    """How many intervals a clip gets, and their size. Both grow with its length.

    `floor(coverage * length / interval)` intervals; where that is too few, one of
    `coverage * length`, or a pair of half that. A clip under `full_length` gets that length's
    intervals, shrunk in proportion but not below `shortest`.
    """
    fewest = 2 if in_pairs else 1
    covered = scaled_size(lengths, coverage)
    if interval is None:
        return tf.ones_like(covered) * fewest, covered // fewest
    count, size = covered // interval, interval
    if full_length is not None:
        shortest = min(shortest, interval)
        shrunk = scaled_size(lengths, interval / full_length)
        size = tf.clip_by_value(shrunk, shortest, interval)
        usual = scaled_size(full_length, coverage) // interval
        count = tf.minimum(tf.maximum(count, usual), covered // shortest)
    count = tf.maximum(count // fewest, 1) * fewest
    return count, tf.minimum(covered // count, size)


def place(uniform: tf.Tensor, count: tf.Tensor, size: tf.Tensor, total: tf.Tensor) -> Intervals:
    """Spreads `count` spans of `size` over `total` by sorting uniform draws over the slack."""
    slot = tf.range(dim(uniform, 1))
    used = slot < count[:, None]
    ordered = tf.cast(tf.sort(tf.where(used, uniform, 1.0)), tf.float64)
    slack = tf.cast(total - count * size + 1, tf.float64)
    starts = tf.cast(ordered * slack[:, None], tf.int32) + slot * size[:, None]
    return Intervals(tf.where(used, starts, 0), tf.where(used, size[:, None], 0))


def random_partners(uniform: tf.Tensor, intervals: Intervals) -> tf.Tensor:
    """For each slot, the slot it is paired with."""
    order = tf.argsort(tf.where(intervals.sizes > 0, uniform, 1.0), stable=True)
    return tf.gather(order, tf.bitwise.bitwise_xor(tf.argsort(order), 1), batch_dims=1)
