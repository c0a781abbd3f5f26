"""Counter-based random bits.

Each value depends only on its example's key and its own index. A clip therefore gets the same
draws however its batch is chunked or padded, with or without XLA. TensorFlow's stateless ops
promise neither.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import Size, as_float


def _shifted(bits: tf.Tensor, by: int) -> tf.Tensor:
    return tf.bitwise.right_shift(bits, np.uint64(by))


def mix(keys: tf.Tensor, counter: Any) -> tf.Tensor:
    """Output number `counter` of the SplitMix64 stream that starts at each `uint64` key."""
    bits = keys + (tf.cast(counter, tf.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = tf.bitwise.bitwise_xor(bits, _shifted(bits, 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = tf.bitwise.bitwise_xor(bits, _shifted(bits, 27)) * np.uint64(0x94D049BB133111EB)
    return tf.bitwise.bitwise_xor(bits, _shifted(bits, 31))


def to_uniform(bits: tf.Tensor) -> tf.Tensor:
    """Floats in [0, 1) from 24 bits, which float32 holds exactly."""
    return as_float(tf.cast(_shifted(bits, 40), tf.int32)) * 2.0**-24


def noise(keys: tf.Tensor, samples: Size) -> tf.Tensor:
    """`(batch, samples)` of nearly normal white noise: sums of four 16-bit uniform draws."""
    bits = mix(tf.bitcast(keys, tf.uint64)[:, None], tf.range(samples))
    parts = [tf.bitwise.bitwise_and(_shifted(bits, by), 0xFFFF) for by in (0, 16, 32, 48)]
    return (as_float(tf.cast(tf.add_n(parts), tf.int32)) - 131070) * (3**0.5 / 65536)
