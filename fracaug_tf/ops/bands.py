"""Removes, replaces, exchanges and tilts frequency bands of waveforms."""

import math

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.filters import Response, design_resolution_hz, filter_by
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.levels import db_to_amplitude
from fracaug_tf.ops.mel import hz_to_mel
from fracaug_tf.ops.tensors import Size, as_float, ceil_div, dim
from fracaug_tf.ops.xla import matmul

EDGE_HZ = 100
# Past the middle of the edge, because a band must fall 40 dB and the rest only keep 0.5 dB.
_CUTOFF_HZ = 58
_LOWEST_TILTED_HZ = 20.0


def _pass_band(bands: Intervals, sample_rate: int) -> Response:
    """1 over the bands. The edges lie outside them, so the whole width is affected."""
    half_width = as_float(bands.sizes)[..., None] / 2
    centre = as_float(bands.starts)[..., None] + half_width

    def response(hz: np.ndarray) -> tf.Tensor:
        depth = half_width + _CUTOFF_HZ - tf.abs(hz - centre)
        inside = tf.clip_by_value(depth / design_resolution_hz(sample_rate) + 0.5, 0.0, 1.0)
        return tf.reduce_max(tf.where(half_width > 0, inside, 0.0), axis=1)

    return response


def mask_bands(audio: tf.Tensor, bands: Intervals, sample_rate: int) -> tf.Tensor:
    passed = _pass_band(bands, sample_rate)
    return filter_by(audio, lambda hz: 1 - passed(hz), sample_rate)


def insert_bands(
    audio: tf.Tensor, donor: tf.Tensor, bands: Intervals, sample_rate: int
) -> tf.Tensor:
    return audio + filter_by(donor - audio, _pass_band(bands, sample_rate), sample_rate)


def _oscillator(hz: tf.Tensor, sample_rate: int, samples: Size) -> tuple[tf.Tensor, tf.Tensor]:
    """Cosine and sine at whole `hz`, `(batch, 1, samples)`, by angle addition over blocks."""
    block = 256

    def turn(time: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Whole numbers keep the phase exact however long the clip is.
        phase = tf.cast(hz, tf.int64)[:, None, None] * tf.cast(time, tf.int64) % sample_rate
        angle = as_float(phase) * (2 * math.pi / sample_rate)
        return tf.cos(angle), tf.sin(angle)

    cos_a, sin_a = turn(tf.range(ceil_div(samples, block))[:, None] * block)
    cos_b, sin_b = turn(tf.range(block))
    cos, sin = (
        tf.reshape(wave, [dim(hz, 0), 1, -1])[..., :samples]
        for wave in (cos_a * cos_b - sin_a * sin_b, sin_a * cos_b + cos_a * sin_b)
    )
    return cos, sin


def swap_bands(audio: tf.Tensor, bands: Intervals, sample_rate: int) -> tf.Tensor:
    """Exchanges two bands of equal width, each moved by single-sideband modulation."""
    lower, upper = (
        _pass_band(Intervals(bands.starts[:, k : k + 1], bands.sizes[:, k : k + 1]), sample_rate)
        for k in (0, 1)
    )
    both = filter_by(audio, lambda hz: lower(hz) + upper(hz), sample_rate)
    lagging = filter_by(audio, lambda hz: lower(hz) - upper(hz), sample_rate, quadrature=True)
    cos, sin = _oscillator(bands.starts[:, 1] - bands.starts[:, 0], sample_rate, dim(audio, 2))
    return audio + both * (cos - 1) - lagging * sin


def equalize(audio: tf.Tensor, gains_db: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """Applies `(batch, bands)` gains spaced evenly in mels, with straight lines between."""
    count = gains_db.shape[1]

    def response(hz: np.ndarray) -> tf.Tensor:
        place = hz_to_mel(hz) / hz_to_mel(sample_rate / 2) * (count - 1)
        weights = np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0)
        return db_to_amplitude(matmul(gains_db, weights.astype(np.float32)))

    return filter_by(audio, response, sample_rate)


def tilt(audio: tf.Tensor, db_per_octave: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """Slopes the spectrum about 1 kHz. It stays level below hearing."""

    def response(hz: np.ndarray) -> tf.Tensor:
        octaves = np.log2(np.maximum(hz, _LOWEST_TILTED_HZ) / 1000).astype(np.float32)
        return db_to_amplitude(db_per_octave[:, None] * octaves)

    return filter_by(audio, response, sample_rate)
