"""Butterworth filters, and the shelves and peak of Bristow-Johnson's cookbook, as sections.

Every argument but the order is `(batch,)` float64.
"""

import cmath
import math

import tensorflow as tf

from fracaug_tf.ops.recursive import Section

# Of the sample rate. At a half, a corner would be infinite.
_HIGHEST = 0.499


def corner(hz: tf.Tensor, sample_rate: int) -> tf.Tensor:
    return tf.tan(math.pi * tf.minimum(hz / sample_rate, _HIGHEST))


def _poles(order: int) -> list[complex]:
    """One of each conjugate pair."""
    return [cmath.exp(0.5j * math.pi * (1 + (2 * n + 1) / order)) for n in range(order // 2)]


def low_pass(at: tf.Tensor, order: int) -> list[Section]:
    odd = [Section(at, 2, 0, 1, 1)] * (order % 2)
    return odd + [Section(at, -2 * pole.real, 0, 0, 1) for pole in _poles(order)]


def high_pass_section(at: tf.Tensor, damping: float) -> Section:
    return Section(at, damping, 1, -damping, -1)


def high_pass(at: tf.Tensor, order: int) -> list[Section]:
    odd = [Section(at, 2, 1, -1, -1)] * (order % 2)
    return odd + [high_pass_section(at, -2 * pole.real) for pole in _poles(order)]


def band_pass(low: tf.Tensor, high: tf.Tensor, order: int) -> list[Section]:
    width, centre = high - low, tf.sqrt(low * high)
    sections = [Section(centre, width / centre, 0, width / centre, 0)] * (order % 2)
    for pole in _poles(order):
        # Each pole of the low-pass becomes the two roots of s**2 - pole * width * s + centre**2.
        half = tf.cast(width / 2, tf.complex128) * pole
        spread = tf.sqrt(half * half - tf.cast(low * high, tf.complex128))
        for root in (half + spread, half - spread):
            size = tf.abs(root)
            sections.append(Section(size, -2 * tf.math.real(root) / size, 0, width / size, 0))
    return sections


def low_shelf(at: tf.Tensor, q: tf.Tensor, gain_db: tf.Tensor) -> list[Section]:
    half = 10 ** (gain_db / 40)
    return [Section(at / tf.sqrt(half), 1 / q, 1, (half - 1) / q, half**2 - 1)]


def high_shelf(at: tf.Tensor, q: tf.Tensor, gain_db: tf.Tensor) -> list[Section]:
    half = 10 ** (gain_db / 40)
    return [Section(at * tf.sqrt(half), 1 / q, half**2, (1 - half) * half / q, 1 - half**2)]


def peak(at: tf.Tensor, q: tf.Tensor, gain_db: tf.Tensor) -> list[Section]:
    half = 10 ** (gain_db / 40)
    return [Section(at, 1 / (q * half), 1, (half**2 - 1) / (q * half), 0)]
