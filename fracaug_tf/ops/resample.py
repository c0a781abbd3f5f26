"""Band-limited resampling at a different rate for every example."""

import math

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import (
    Size,
    as_float,
    ceil_div,
    dim,
    dims,
    fit_last,
    settled,
    transposed,
    windows,
)
from fracaug_tf.ops.xla import matmul

# A rate is a whole number of input samples per period, so that every period of the output
# shares one set of filters and the work becomes matrix products.
PERIOD = 800
_BLOCK = 32
_ZERO_CROSSINGS = 28
_CUTOFF = 0.92
_KAISER_BETA = 7.0


def representable_rate(rate: tf.Tensor) -> tf.Tensor:
    """The nearest rate that `resample` applies exactly."""
    return tf.round(rate * PERIOD) / PERIOD


def _sinc(x: tf.Tensor) -> tf.Tensor:
    """`sin(pi x) / (pi x)` from a polynomial, because XLA's sine is not vectorised on CPU."""
    nearest = tf.floor(x + 0.5)
    rest = x - nearest
    terms = [(-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]
    central = tf.math.polyval([np.float32(term) for term in terms], rest * rest)
    sign = 1 - 2 * (nearest - 2 * tf.floor(nearest / 2))
    return tf.where(nearest == 0, central, sign * central * rest / x)


def _kaiser(inside: tf.Tensor) -> tf.Tensor:
    """The Kaiser window at `inside = 1 - u**2`, from the Bessel function's series."""
    terms = [(_KAISER_BETA / 2) ** (2 * k) / math.factorial(k) ** 2 for k in reversed(range(10))]
    return tf.math.polyval([np.float32(term / sum(terms)) for term in terms], inside)


def resample(audio: tf.Tensor, rate: tf.Tensor, *, max_rate: float, samples: Size) -> tf.Tensor:
    """Reads `(batch, channels, time)` at `rate` input samples per output sample.

    Returns `samples` outputs. `max_rate` bounds `rate` and sets the filters' length.
    """
    batch, channels, _ = dims(audio)
    max_step = math.ceil(max_rate * PERIOD)
    reach = math.ceil(_ZERO_CROSSINGS * max(max_rate, 1))
    span = math.ceil(_BLOCK * max_step / PERIOD) + 2 * reach + 1
    periods, blocks = ceil_div(samples, PERIOD), PERIOD // _BLOCK

    step = tf.cast(tf.round(rate * PERIOD), tf.int32)[:, None, None]
    position = step * tf.reshape(tf.range(PERIOD), [blocks, _BLOCK])
    # Fused into its readers, this division takes XLA four seconds to compile.
    first = settled(position[..., :1] // PERIOD)
    offset = as_float(position - first * PERIOD) / PERIOD
    distance = as_float(tf.range(span) - reach)[:, None] - settled(offset)[:, :, None]

    slowing = tf.minimum(PERIOD / as_float(step[..., None]), 1.0)
    cutoff = tf.where(step[..., None] == PERIOD, 1.0, _CUTOFF * slowing)
    inside = 1 - tf.square(distance * (slowing / _ZERO_CROSSINGS))
    filters = tf.where(inside > 0, cutoff * _sinc(cutoff * distance) * _kaiser(inside), 0.0)

    starts = tf.reshape(first + step * tf.range(periods), [batch, blocks * periods])
    needed = tf.maximum(periods * max_step + span, dim(audio, 2))
    cut = windows(fit_last(audio, needed, before=reach), starts, span)
    filters = tf.broadcast_to(filters[:, None], [batch, channels, blocks, span, _BLOCK])
    result = matmul(tf.reshape(cut, [batch, channels, blocks, periods, span]), filters)
    result = transposed(result, [0, 1, 3, 2, 4])
    return tf.reshape(result, [batch, channels, periods * PERIOD])[..., :samples]
