"""The Mel scale warped by a fractional derivative (Yazgaç and Kırıcı, 2022)."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.mel import MelScale, hz_to_mel, mel_to_hz
from fracaug_tf.ops.tensors import as_float, dims

DOMAINS = ("bins", "bands")
OPERATORS = ("riemann_liouville", "grunwald_letnikov")
_DEGREE = 27


def fractional_derivative(values: np.ndarray, alpha: float, operator: str) -> np.ndarray:
    """The derivative of order `alpha` of values that start at 0, up to a constant factor."""
    distance = np.arange(1.0, len(values))
    if operator == "riemann_liouville":
        order = 1 - alpha
        tail = (distance + 1) ** order + (distance - 1) ** order - 2 * distance**order
    else:
        tail = np.cumprod(1 - (alpha + 1) / distance)
    return np.convolve(values, np.concatenate([[1.0], tail]))[: len(values)]


def _grid(scale: MelScale, domain: str) -> np.ndarray:
    if domain == "bins":
        return hz_to_mel(scale.bin_hz, scale.mel_scale)
    return scale.edge_mels - scale.edge_mels[0]


@functools.lru_cache(maxsize=32)
def _series(scale: MelScale, domain: str, operator: str) -> np.ndarray:
    """Chebyshev coefficients, in alpha, of the derivative of the Mel values.

    The derivative is smooth in alpha, so 28 terms give it to rounding error. That replaces a
    bins-by-bins matrix per example with one short product.
    """
    nodes = np.polynomial.chebyshev.chebpts1(_DEGREE + 1)
    curves = [fractional_derivative(_grid(scale, domain), node, operator) for node in nodes]
    return np.polynomial.chebyshev.chebfit(nodes, np.array(curves), _DEGREE)


def peak_hz(scale: MelScale, alpha: float, operator: str) -> float:
    """Where the `"bins"` curve stops rising; the warped bank ends there."""
    curve = fractional_derivative(_grid(scale, "bins"), alpha, operator)
    return float(scale.bin_hz[np.argmax(curve)])


def _value_at(curves: tf.Tensor, grid: np.ndarray, point: float) -> tf.Tensor:
    place = np.interp(point, grid, np.arange(len(grid)))
    below = min(int(place), len(grid) - 2)
    left, right = curves[:, below, None], curves[:, below + 1, None]
    return left + (place - below) * (right - left)


def _invert(curves: tf.Tensor, scale: MelScale) -> tf.Tensor:
    """The Mel values at which each curve passes evenly spaced heights."""
    grid = _grid(scale, "bins")
    peak = tf.argmax(curves, axis=1, output_type=tf.int32)[:, None]
    rising = tf.where(tf.range(len(grid)) < peak, curves, tf.gather(curves, peak, batch_dims=1))
    low, high = (_value_at(rising, grid, mel) for mel in scale.edge_mels[[0, -1]])
    heights = low + (high - low) * np.linspace(0, 1, scale.num_mels + 2)

    # Two short searches, first among blocks and then inside one, beat one long search.
    block = int(np.sqrt(len(grid)))
    coarse = tf.searchsorted(rising[:, block::block], heights) * block
    nearby = tf.minimum(coarse[..., None] + tf.range(1, block), len(grid) - 1)
    passed = tf.gather(rising, nearby, batch_dims=1) < heights[..., None]
    below = tf.minimum(coarse + tf.reduce_sum(tf.cast(passed, tf.int32), -1), peak - 1)

    left, right = (tf.gather(rising, below + step, batch_dims=1) for step in (0, 1))
    fraction = (heights - left) / (right - left)
    # Interpolating in mels rather than hertz makes alpha = 0 exactly the plain scale.
    return tf.gather(grid, below) + fraction * tf.gather(np.diff(grid), below)


def warped_edges(alpha: Any, scale: MelScale, domain: str, operator: str) -> tf.Tensor:
    """`(..., num_mels + 2)` edges in hertz, for alphas of any shape inside (-1, 1)."""
    for name, value, known in (("domain", domain, DOMAINS), ("operator", operator, OPERATORS)):
        if value not in known:
            raise ValueError(f"{name} must be one of {known}. Received {value!r}.")
    alpha = as_float(alpha)
    # An order outside (-1, 1) gives NaN here rather than a plausible bank.
    angle = tf.acos(tf.cast(tf.reshape(alpha, [-1, 1]), tf.float64))
    curves = tf.matmul(tf.cos(angle * np.arange(_DEGREE + 1.0)), _series(scale, domain, operator))
    if domain == "bins":
        mels = _invert(curves, scale)
    else:
        low, high = scale.edge_mels[[0, -1]]
        mels = low + (high - low) * curves / curves[:, -1:]
    return tf.reshape(
        as_float(mel_to_hz(mels, scale.mel_scale)), [*dims(alpha), scale.num_mels + 2]
    )


def fractional_mel_edges(
    alpha: Any,
    *,
    sample_rate: int = 22050,
    fft_length: int = 1024,
    num_mels: int = 128,
    min_hz: float = 0.0,
    max_hz: float | None = None,
    domain: str = "bins",
    operator: str = "riemann_liouville",
) -> tf.Tensor:
    """The `(..., num_mels + 2)` band edges, in hertz, of `fractional_mel_filterbank`."""
    scale = MelScale(sample_rate, fft_length, num_mels, min_hz, max_hz)
    return warped_edges(alpha, scale, domain, operator)


def fractional_mel_filterbank(
    alpha: Any,
    *,
    sample_rate: int = 22050,
    fft_length: int = 1024,
    num_mels: int = 128,
    min_hz: float = 0.0,
    max_hz: float | None = None,
    domain: str = "bins",
    operator: str = "riemann_liouville",
) -> tf.Tensor:
    """Triangular filters on the Mel scale's derivative of order `alpha`.

    Args:
        alpha: A scalar or one per example, inside (-1, 1). 0 gives the plain Mel bank.
        domain: `"bins"` differentiates over the FFT bins, `"bands"` over the band edges.
        operator: `"riemann_liouville"` or `"grunwald_letnikov"`.

    Returns:
        `(..., fft_length // 2 + 1, num_mels)`.
    """
    scale = MelScale(sample_rate, fft_length, num_mels, min_hz, max_hz)
    return scale.triangles(warped_edges(alpha, scale, domain, operator))
