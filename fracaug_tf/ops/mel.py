"""The Mel scale, and the one triangle builder behind the plain and the warped filterbanks."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import as_float, ceil_div, dims, settled, transposed
from fracaug_tf.ops.xla import is_compiling, matmul

# The whole product with a bank of this many weights is as fast, and compiles sooner.
_SMALL_BANK = 6000
_MELS_PER_NEPER = 2595 / math.log(10)
# Slaney's scale is linear up to 1 kHz, which is this many of its mels, and logarithmic above.
_SLANEY_KNEE, _SLANEY_PER_NEPER = 15.0, 27 / math.log(6.4)


def hz_to_mel(hz: Any, mel_scale: str = "htk") -> Any:
    maths = tf.math if tf.is_tensor(hz) else np
    if mel_scale == "htk":
        return _MELS_PER_NEPER * maths.log1p(hz / 700)
    above = maths.log(maths.maximum(hz / 1000, 1.0)) * _SLANEY_PER_NEPER
    return maths.minimum(hz / 1000, 1.0) * _SLANEY_KNEE + above


def mel_to_hz(mel: Any, mel_scale: str = "htk") -> Any:
    maths = tf.math if tf.is_tensor(mel) else np
    if mel_scale == "htk":
        return 700 * maths.expm1(mel / _MELS_PER_NEPER)
    above = maths.exp(maths.maximum(mel - _SLANEY_KNEE, 0.0) / _SLANEY_PER_NEPER)
    return 1000 * maths.minimum(mel / _SLANEY_KNEE, 1.0) * above


def _weighted_rows(values: tf.Tensor, index: Any, weights: Any) -> tf.Tensor:
    """Sums of rows of `(batch, channels, rows, frames)`, by `([batch,] terms, sums)` tables."""
    shared = len(index.shape) == 2
    terms = [
        tf.gather(values, index[..., term, :], axis=2, batch_dims=0 if shared else 1)
        * weights[..., None, term, :, None]
        for term in range(index.shape[-2])
    ]
    return settled(tf.add_n(terms))


@dataclass(frozen=True)
class MelScale:
    """Where a plain Mel filterbank lies among the bins of a spectrum."""

    sample_rate: int
    fft_length: int
    num_mels: int
    min_hz: float = 0.0
    max_hz: float | None = None
    mel_scale: str = "htk"
    norm: str | None = None

    @property
    def top_hz(self) -> float:
        return self.sample_rate / 2 if self.max_hz is None else self.max_hz

    @property
    def bin_hz(self) -> np.ndarray:
        return np.fft.rfftfreq(self.fft_length, 1 / self.sample_rate)

    @property
    def edge_mels(self) -> np.ndarray:
        low, high = (hz_to_mel(hz, self.mel_scale) for hz in (self.min_hz, self.top_hz))
        return np.linspace(low, high, self.num_mels + 2)

    @property
    def edge_hz(self) -> np.ndarray:
        return mel_to_hz(self.edge_mels, self.mel_scale)

    def empty_bands(self) -> int:
        """How many plain bands fall between two bins."""
        first = np.searchsorted(self.bin_hz, self.edge_hz[:-2], side="right")
        return int(np.sum(np.searchsorted(self.bin_hz, self.edge_hz[2:]) <= first))

    def _sides(self, edge_hz: Any) -> Any:
        """No side is narrower than the plain bank's narrowest, so a warp cannot empty a band."""
        maths = tf.math if tf.is_tensor(edge_hz) else np
        return maths.maximum(edge_hz[..., 1:] - edge_hz[..., :-1], np.diff(self.edge_hz).min())

    def triangles(self, edge_hz: Any, at_hz: Any = None, bands: Any = None) -> tf.Tensor:
        """Filters of peak 1, or area 1, on `(..., num_mels + 2)` edges, as `(..., bins, num_mels)`.

        Given `bands`, each of those is read at its own column of `at_hz` rather than at the bins.
        """
        edges = as_float(edge_hz)[..., None, :]
        slopes = 1 / self._sides(edges)
        shapes = [edges[..., 1:-1], slopes[..., :-1], slopes[..., 1:]]
        if bands is None:
            at_hz = self.bin_hz.astype(np.float32)[:, None]
        else:
            shapes = [settled(tf.gather(part, bands, axis=-1)) for part in shapes]
        centres, rise, fall = shapes
        drop = tf.maximum((centres - at_hz) * rise, (at_hz - centres) * fall)
        return tf.maximum(1 - drop, 0.0) * (2 / (1 / rise + 1 / fall) if self.norm else 1.0)

    def most_bins(self, edge_hz: np.ndarray) -> np.ndarray:
        """The most bins that each band covers, on any of `(sets, num_mels + 2)` edges."""
        sides = self._sides(edge_hz)
        return ((sides[:, :-1] + sides[:, 1:]).max(axis=0) / self.bin_hz[1]).astype(np.int32) + 1

    def project(self, power: tf.Tensor, edge_hz: Any, most_bins: np.ndarray) -> tf.Tensor:
        """`(batch, channels, frames, bins)` through one set of edges, or one for each example.

        A bin feeds two bands, so under XLA a band adds up just its own bins. It does so in pieces
        of equal size, and then adds the pieces, which keeps the program short.
        """
        count, channels, frames, bins = dims(power)
        if not is_compiling() or bins * self.num_mels <= _SMALL_BANK:
            mel = matmul(tf.reshape(power, [count, -1, bins]), self.triangles(edge_hz))
            return tf.reshape(mel, [count, channels, frames, self.num_mels])

        size = math.ceil(math.sqrt(most_bins.max()))
        pieces = ceil_div(most_bins, size)
        owners, firsts = np.repeat(np.arange(self.num_mels), pieces), np.cumsum(pieces) - pieces
        offsets = (np.arange(len(owners)) - firsts[owners]) * size + np.arange(size)[:, None]
        turn = np.arange(pieces.max(), dtype=np.int32)[:, None]

        rows = transposed(tf.reshape(power, [-1, frames, bins]), [0, 2, 1])
        rows = tf.reshape(rows, [count, channels, bins, frames])
        rows = _weighted_rows(rows, *self._terms(edge_hz, owners, offsets))
        mel = _weighted_rows(rows, firsts + np.minimum(turn, pieces - 1), np.float32(turn < pieces))
        return transposed(mel, [0, 1, 3, 2])

    def _terms(self, edge_hz: Any, bands: np.ndarray, offsets: np.ndarray) -> tuple[Any, Any]:
        """The bins that lie `offsets` past the first of each of `bands`, and their weights."""
        spacing, last = self.bin_hz[1], self.fft_length // 2
        # Fixed edges give constants, which XLA need not compile.
        with contextlib.nullcontext() if tf.is_tensor(edge_hz) else tf.init_scope():
            edges = as_float(edge_hz)
            below = tf.cast((edges[..., 1:-1] - self._sides(edges)[..., :-1]) // spacing, tf.int32)
            read = tf.gather(tf.maximum(below + 1, 0), bands, axis=-1)[..., None, :] + offsets
            read = settled(read)
            weights = self.triangles(edges, as_float(read) * spacing, bands) * as_float(
                read <= last
            )
            terms = settled(tf.minimum(read, last)), settled(weights)
        return terms if tf.is_tensor(edge_hz) else (terms[0].numpy(), terms[1].numpy())

    def interpolation(self, edge_hz: tf.Tensor) -> tf.Tensor:
        """`(..., num_mels, num_mels)` weights that read plain bands at the warped centres."""
        mels = self.edge_mels
        place = (hz_to_mel(edge_hz[..., None, 1:-1], self.mel_scale) - mels[1]) / (
            mels[1] - mels[0]
        )
        place = tf.clip_by_value(place, 0.0, self.num_mels - 1.0)
        return tf.maximum(1 - tf.abs(place - as_float(tf.range(self.num_mels))[:, None]), 0.0)


def mel_filterbank(
    *,
    sample_rate: int = 22050,
    fft_length: int = 1024,
    num_mels: int = 128,
    min_hz: float = 0.0,
    max_hz: float | None = None,
) -> tf.Tensor:
    """The plain `(bins, num_mels)` bank: `2595 log10(1 + f / 700)`, triangles of peak 1."""
    scale = MelScale(sample_rate, fft_length, num_mels, min_hz, max_hz)
    return scale.triangles(scale.edge_hz)


def power_to_db(power: tf.Tensor) -> tf.Tensor:
    """`10 log10(max(power, 1e-10))`. No value depends on another."""
    return tf.math.log(tf.maximum(as_float(power), 1e-10)) * (10 / math.log(10))


def vtlp_edges(factor: tf.Tensor, scale: MelScale) -> tf.Tensor:
    """Edges scaled by `factor` up to a knee, then led straight to the top (Jaitly and Hinton)."""
    factor, edges, top = factor[..., None], as_float(scale.edge_hz), scale.top_hz
    knee = 0.6 * top * tf.minimum(factor, 1.0) / factor
    upper = top - (top - knee * factor) / (top - knee) * (top - edges)
    return tf.where(edges <= knee, edges * factor, upper)
