"""The Mel scale, and the one triangle builder behind the plain and the warped filterbanks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import as_float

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

    def triangles(self, edge_hz: Any, bin_hz: np.ndarray | None = None) -> tf.Tensor:
        """Filters of peak 1, or area 1, on `(..., num_mels + 2)` edges, as `(..., bins, num_mels)`.

        No side is narrower than the plain bank's narrowest, so a warp cannot empty a band.
        """
        edges = as_float(edge_hz)[..., None, :]
        slopes = 1 / tf.maximum(edges[..., 1:] - edges[..., :-1], np.diff(self.edge_hz).min())
        bin_hz = self.bin_hz if bin_hz is None else bin_hz
        distance = bin_hz.astype(np.float32)[:, None] - edges[..., 1:-1]
        fall = tf.maximum(-distance * slopes[..., :-1], distance * slopes[..., 1:])
        peaks = 2 / (1 / slopes[..., :-1] + 1 / slopes[..., 1:]) if self.norm else 1.0
        return tf.maximum(1 - fall, 0.0) * peaks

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
