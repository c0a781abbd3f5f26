"""Changes of timing, worked out on a spectrogram's frames instead of its waveform."""

import tensorflow as tf

from fracaug_tf.ops.levels import envelope
from fracaug_tf.ops.tensors import as_float, dim, valid_steps


def read(
    image: tf.Tensor, lengths: tf.Tensor, origins: tf.Tensor, new_lengths: tf.Tensor, silence: float
) -> tf.Tensor:
    """The frames at `(batch, frames)` origins, up to `new_lengths`. Outside a clip is silence."""
    inside = (origins >= 0) & (origins < lengths[:, None])
    taken = tf.gather(image, tf.clip_by_value(origins, 0, dim(image, 2) - 1), axis=2, batch_dims=1)
    taken = tf.where(inside[:, None, :, None], taken, silence)
    return tf.where(valid_steps(image, new_lengths), taken, image)


def at_tempo(
    image: tf.Tensor, lengths: tf.Tensor, rate: tf.Tensor, octaves: tf.Tensor
) -> tf.Tensor:
    """The origins for a rate that wanders by the `envelope` of `octaves`."""
    rates = rate[:, None] * 2 ** envelope(octaves, lengths, tf.range(dim(image, 2)))
    # Whole numbers add up alike in any order, so a GPU picks the same frames.
    places = tf.cumsum(tf.cast(tf.round(rates * 1024), tf.int64), axis=1, exclusive=True)
    # The nearest frame keeps clicks as sharp as they are at inference.
    return tf.cast((places + 512) // 1024, tf.int32)


def window_start(
    power: tf.Tensor, lengths: tf.Tensor, width: tf.Tensor, loud_place: tf.Tensor, place: tf.Tensor
) -> tf.Tensor:
    """Of a window that holds a frame drawn in proportion to its amplitude. Places are in [0, 1)."""
    so_far = tf.cumsum(tf.sqrt(tf.reduce_sum(power, (1, 3))), axis=1)
    loud = tf.reduce_sum(tf.cast(so_far < loud_place[:, None] * so_far[:, -1:], tf.int32), axis=1)
    start = loud - tf.cast(place * as_float(width), tf.int32)
    return tf.clip_by_value(start, 0, lengths - width)
