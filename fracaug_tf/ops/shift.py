"""Moves a waveform in time."""

import tensorflow as tf

from fracaug_tf.ops.tensors import dim, settled, take


def shift(audio: tf.Tensor, lengths: tf.Tensor, delay: tf.Tensor, rollover: bool) -> tf.Tensor:
    """Delays each clip within its length; what leaves one end re-enters if `rollover`."""
    delay = settled(delay % tf.maximum(lengths, 1) if rollover else delay)
    time, lengths = tf.range(dim(audio, 2)), lengths[:, None]
    origin = time - delay[:, None]
    if rollover:
        origin = tf.where(origin < 0, origin + lengths, origin)
    inside = (time < lengths) & (origin >= 0) & (origin < lengths)
    return tf.where(inside[:, None], take(audio, origin), 0.0)
