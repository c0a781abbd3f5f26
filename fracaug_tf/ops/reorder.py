"""Moves samples without changing them."""

import tensorflow as tf

from fracaug_tf.ops.tensors import dim, pad_last, windows, zero_padding


def reverse_pieces(pieces: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Reverses the first `size`, one per example, samples of each piece."""
    index = tf.maximum(size[:, None] - 1 - tf.range(dim(pieces, 3)), 0)
    return tf.gather(pieces, index, axis=3, batch_dims=1)


def shift(audio: tf.Tensor, lengths: tf.Tensor, delay: tf.Tensor, rollover: bool) -> tf.Tensor:
    """Delays each clip within its length; what leaves one end re-enters if `rollover`."""
    samples = dim(audio, 2)
    padded = pad_last(audio, samples, samples)

    def delayed(by: tf.Tensor) -> tf.Tensor:
        return windows(padded, (samples - by)[:, None], samples)[:, :, 0]

    if not rollover:
        return zero_padding(delayed(delay), lengths)
    delay %= tf.maximum(lengths, 1)
    wrapped = tf.range(samples) < delay[:, None, None]
    return zero_padding(tf.where(wrapped, delayed(delay - lengths), delayed(delay)), lengths)
