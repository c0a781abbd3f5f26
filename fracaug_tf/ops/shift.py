"""Moves a waveform in time, sample by sample."""

import tensorflow as tf

from fracaug_tf.ops.tensors import Origins, Size, settled, take


def delayed(lengths: tf.Tensor, delay: tf.Tensor, rollover: bool) -> Origins:
    """Within each clip's length; what leaves one end re-enters if `rollover`."""
    delay = settled(delay % tf.maximum(lengths, 1) if rollover else delay)

    def origins(steps: tf.Tensor) -> tf.Tensor:
        origin = steps - delay[:, None]
        return tf.where(origin < 0, origin + lengths[:, None], origin) if rollover else origin

    return origins


def read(
    audio: tf.Tensor, lengths: tf.Tensor, origins: Origins, new_lengths: tf.Tensor, samples: Size
) -> tf.Tensor:
    """Rows of `samples` from their origins, up to `new_lengths`. Outside a clip is silence."""
    time = tf.range(samples)[None]
    origin = origins(time)
    inside = (time < new_lengths[:, None]) & (origin >= 0) & (origin < lengths[:, None])
    return tf.where(inside[:, None], take(audio, origin), 0.0)
