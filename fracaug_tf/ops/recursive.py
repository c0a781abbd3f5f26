"""Recursive (IIR) filters, a different one for every example, as matrix products.

A block's output is its own input through the start of the impulse response, plus what the state at
its start gives. The states follow from the blocks' inputs by doubling, not one after another.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import as_float, dim, dims, in_blocks, joined, pad_last, settled
from fracaug_tf.ops.xla import matmul

# Larger blocks spend more on the product, and smaller ones on the states.
_BLOCK = 32


class Section(NamedTuple):
    """`direct + (band * s + low) / (s**2 + damping * s + 1)`, with `s` in units of `corner`.

    `corner` is `tan(pi * hz / sample_rate)`. Each is a number or `(batch,)` float64. Unlike the
    usual five coefficients, this form stays accurate at low frequencies (Simper, 2013).
    """

    corner: Any
    damping: Any
    direct: Any
    band: Any
    low: Any


class _System(NamedTuple):
    """`state = a @ state + b * x`, after `y = c @ state + d * x`."""

    a: tf.Tensor
    b: tf.Tensor
    c: tf.Tensor
    d: tf.Tensor


def _matrix(*rows: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.stack([tf.stack(row, axis=1) for row in rows], axis=1)


def _system(section: Section) -> _System:
    corner, damping, direct, band, low = section
    first = 1 / (1 + corner * (corner + damping))
    second, third = corner * first, corner * corner * first
    return _System(
        _matrix([2 * first - 1, -2 * second], [2 * second, 1 - 2 * third]),
        _matrix([2 * second], [2 * third]),
        _matrix([band * first + low * second, low * (1 - third) - band * second]),
        _matrix([direct + band * second + low * third]),
    )


def _times(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    # These are too small to be worth a call of XLA's matrix kernel.
    return tf.reduce_sum(left[..., None] * right[:, None], axis=2)


def _combined(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """The product over a few states, as plain sums that XLA fuses with their neighbours."""
    right = settled(right)
    return sum(left[:, :, n, None] * right[:, None, n] for n in range(right.shape[1]))


def _in_series(first: _System, then: _System) -> _System:
    upper = tf.pad(first.a, [[0, 0], [0, 0], [0, 2]])
    return _System(
        tf.concat([upper, tf.concat([then.b * first.c, then.a], 2)], 1),
        tf.concat([first.b, then.b * first.d], 1),
        tf.concat([then.d * first.c, then.c], 2),
        then.d * first.d,
    )


def filter_through(audio: tf.Tensor, sections: Sequence[Section], memory: float) -> tf.Tensor:
    """Filters `(batch, channels, samples)`. The response may be cut off after `memory` samples."""
    power, inward, outward, direct = functools.reduce(_in_series, map(_system, sections))
    for _ in range(round(math.log2(_BLOCK))):
        inward = tf.concat([_times(power, inward), inward], 2)
        outward = tf.concat([outward, _times(outward, power)], 1)
        power = _times(power, power)
    response = as_float(tf.concat([direct, _times(outward, inward[..., -1:])], 1)[..., 0])
    lags = np.arange(_BLOCK) - np.arange(_BLOCK)[:, None]
    within = tf.where(lags >= 0, tf.gather(response, np.maximum(lags, 0), axis=1), 0.0)

    cut, size = in_blocks(audio, _BLOCK), power.shape[1]
    batch, channels, count, _ = dims(cut)
    blocks = tf.reshape(cut, [batch, channels * count, _BLOCK])

    def for_each(matrices: tf.Tensor) -> tf.Tensor:
        return as_float(matrices[0] if matrices.shape[0] == 1 else matrices)

    def later(states: tf.Tensor, by: int) -> tf.Tensor:
        apart = tf.reshape(states, [batch, size, channels, count])
        return tf.reshape(pad_last(apart, by, 0)[..., :count], dims(states))

    gathered = matmul(blocks, for_each(tf.linalg.matrix_transpose(inward)))
    states = settled(later(tf.linalg.matrix_transpose(gathered), 1))
    for doubling in range(math.ceil(math.log2(max(memory / _BLOCK, 1)))):
        states = settled(states + _combined(as_float(power), later(states, 2**doubling)))
        power = _times(power, power)
    ringing = _combined(
        tf.linalg.matrix_transpose(states), as_float(tf.linalg.matrix_transpose(outward))
    )
    filtered = matmul(blocks, for_each(within)) + ringing
    # Fused into a reader that counts in samples, the sum is not vectorised.
    return joined(tf.reshape(settled(filtered), dims(cut)), dim(audio, 2))
