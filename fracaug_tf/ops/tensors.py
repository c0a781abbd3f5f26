"""Small shape and indexing helpers shared by the ops."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops import xla

Size = Any  # A Python int, or a scalar tensor where the size is unknown while tracing.
# From `(batch, n)` steps of an output to the steps of the input that they come from.
Origins = Callable[[tf.Tensor], tf.Tensor]


def dim(tensor: tf.Tensor, axis: int) -> Size:
    known = tensor.shape[axis]
    return tf.shape(tensor)[axis] if known is None else known


def dims(tensor: tf.Tensor) -> list[Size]:
    return [dim(tensor, axis) for axis in range(tensor.shape.rank)]


def ceil_div(numerator: Size, denominator: Size) -> Size:
    return (numerator + denominator - 1) // denominator


def aligned_array(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array on a 64-byte boundary, which TensorFlow can take over without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def as_float(value: Any) -> tf.Tensor:
    return tf.cast(value, tf.float32)


def scaled_size(size: Size, factor: float) -> tf.Tensor:
    """`floor(size * factor)`, safe against products such as 0.3 * 160000 falling just short."""
    return tf.cast(tf.cast(size, tf.float64) * factor + 1e-6, tf.int32)


def per_example(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Appends unit axes to `values` so that it broadcasts against `like` from the left."""
    return values[(..., *[None] * (like.shape.rank - values.shape.rank))]


def valid_steps(audio: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """True ahead of the padding; broadcasts against a waveform or a spectrogram."""
    valid = tf.range(dim(audio, 2)) < lengths[:, None, None]
    return per_example(valid, audio)


def zero_padding(audio: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.where(valid_steps(audio, lengths), audio, 0.0)


def pad_last(tensor: tf.Tensor, before: Size, after: Size) -> tf.Tensor:
    return tf.pad(tensor, [[0, 0]] * (tensor.shape.rank - 1) + [[before, after]])


def between_zeros(tensor: tf.Tensor, before: Size, after: Size) -> tf.Tensor:
    """`pad_last`, stored. XLA joins tensors with block copies, and pads them value by value."""
    if not xla.is_compiling():
        return pad_last(tensor, before, after)
    first, last = (tf.zeros([*dims(tensor)[:-1], size]) for size in (before, after))
    return settled(tf.concat([settled(first), tensor, settled(last)], axis=-1))


def fit_last(tensor: tf.Tensor, size: Size, before: Size = 0) -> tf.Tensor:
    """Puts `before` zeros in front of the last axis, then pads or crops it to `size`."""
    return between_zeros(tensor, before, tf.maximum(size - before - dim(tensor, -1), 0))[..., :size]


def in_blocks(tensor: tf.Tensor, size: int) -> tf.Tensor:
    """Cuts the last axis into `(count, size)`. Zeros fill the last block."""
    count = ceil_div(dim(tensor, -1), size)
    return tf.reshape(fit_last(tensor, count * size), [*dims(tensor)[:-1], count, size])


def joined(blocks: tf.Tensor, samples: Size) -> tf.Tensor:
    """The inverse of `in_blocks`."""
    *rows, count, size = dims(blocks)
    return tf.reshape(blocks, [*rows, count * size])[..., :samples]


def settled(tensor: tf.Tensor) -> tf.Tensor:
    """Makes XLA store `tensor`. It may otherwise recompute it, unvectorised, in each reader."""
    return xla.barrier(tensor)


def transposed(tensor: tf.Tensor, order: list[int]) -> tf.Tensor:
    """`tf.transpose`, stored in its new order. XLA keeps the old one unless the rows change too."""
    moved = tf.transpose(tensor, order)
    if not xla.is_compiling():
        return moved
    last = moved.shape[-1]
    in_halves = last and last % 2 == 0  # This is up to twice as fast as one flat row.
    return tf.reshape(
        settled(tf.reshape(moved, [-1, last // 2] if in_halves else [-1])), dims(moved)
    )


def windows(audio: tf.Tensor, starts: tf.Tensor, size: Size) -> tf.Tensor:
    """Cuts `(batch, channels, count, size)` windows that begin at `starts`, `(batch, count)`.

    A window that would cross an end is moved inside, so callers pad first. XLA copies such
    slices with vector loads, which `tf.gather` of single samples does not get.
    """
    batch, channels, samples = dims(audio)
    rows = tf.reshape(tf.range(batch * channels), [batch, channels, 1])
    starts = tf.clip_by_value(starts, 0, samples - size)[:, None] + rows * samples
    return slices(settled(tf.reshape(audio, [-1])), starts, size)


def take(audio: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Single samples at `(batch, ...)` positions, as `(batch, channels, ...)`.

    A position outside its clip gives an arbitrary sample, for the caller to mask.
    """
    batch, channels, samples = dims(audio)
    rows = tf.reshape(tf.range(batch * channels) * samples, [batch, channels])
    flat = index[:, None] + per_example(rows, index[:, None])
    return tf.gather(
        settled(tf.reshape(audio, [-1])), tf.clip_by_value(flat, 0, tf.size(audio) - 1)
    )


def slices(values: tf.Tensor, starts: tf.Tensor, size: Size) -> tf.Tensor:
    """`values[start : start + size]` for every start, along a new last axis."""
    cut = xla.gather_slices(values, settled(starts[..., None]), size)
    return tf.reshape(cut, [*dims(starts), size])
