"""Regions of a spectrogram, for masking and mixing."""

from typing import Any

import tensorflow as tf

from fracaug_tf.ops.tensors import Size, as_float, dim, valid_steps


def _spans(steps: Size, extent: Any, fraction: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    extent = as_float(extent)[..., None]
    width = tf.round(fraction * extent)
    start = tf.floor(place * (extent - width + 1))[..., None]
    step = as_float(tf.range(steps))
    return tf.reduce_any((step >= start) & (step < start + width[..., None]), axis=1)


def stripes(
    image: tf.Tensor,
    lengths: tf.Tensor,
    *,
    time_fraction: tf.Tensor,
    time_place: tf.Tensor,
    frequency_fraction: tf.Tensor,
    frequency_place: tf.Tensor,
    crossings_only: bool = False,
) -> tf.Tensor:
    """`(batch, 1, frames, bins)`, true in the stripes. Places are `(batch, stripes)` in [0, 1)."""
    frames, bins = dim(image, 2), dim(image, 3)
    in_time = _spans(frames, lengths, time_fraction, time_place)[:, None, :, None]
    in_frequency = _spans(bins, bins, frequency_fraction, frequency_place)[:, None, None, :]
    inside = in_time & in_frequency if crossings_only else in_time | in_frequency
    return inside & valid_steps(image, lengths)


def clip_mean(image: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """The mean over frames and bins, without the padding, as `(batch, channels, 1, 1)`."""
    total = tf.reduce_sum(tf.where(valid_steps(image, lengths), image, 0.0), [2, 3], keepdims=True)
    cells = as_float(tf.maximum(lengths, 1) * dim(image, 3))
    return total / cells[:, None, None, None]
