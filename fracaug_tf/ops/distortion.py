"""What cheap converters and lossy codecs do to a waveform."""

import functools
import math

import numpy as np
import tensorflow as tf

from fracaug_tf.ops import hashing
from fracaug_tf.ops.mel import hz_to_mel
from fracaug_tf.ops.tensors import (
    as_float,
    between_zeros,
    ceil_div,
    dim,
    dims,
    in_blocks,
    joined,
    pad_last,
    per_example,
    settled,
)
from fracaug_tf.ops.xla import matmul

_MU = 255.0
ALIAS_PERIOD = 64
_CODEC_SECONDS, _LONGEST_CODEC_HOP, _CODEC_BANDS = 0.016, 512, 16
# A band's entropy is about half of log2(1 + this * (its level / its step) ** 2) for each value.
_ENTROPY_FACTOR = 17.0
CLICK_CELL_SECONDS = 0.02


def quantize(audio: tf.Tensor, bits: tf.Tensor, mu_law: bool) -> tf.Tensor:
    steps = settled(per_example(tf.round(2 ** (bits - 1)), audio))
    if not mu_law:
        return tf.round(audio * steps) / steps
    span = math.log1p(_MU)
    code = tf.round(tf.math.log(1 + _MU * tf.abs(audio)) * (steps / span))
    return tf.sign(audio) * (tf.exp(code * (span / steps)) - 1) / _MU


def alias(audio: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    """Keeps one value in about `factor` samples, with no filter, and joins them by lines.

    A whole number of values is kept in each period, so that one matrix serves them all.
    """
    kept = per_example(tf.round(ALIAS_PERIOD / factor), audio)
    time = np.arange(ALIAS_PERIOD + 1, dtype=np.float32)
    down = tf.maximum(1 - tf.abs(time[:, None] - time * ALIAS_PERIOD / kept), 0.0)
    up = tf.maximum(1 - tf.abs(time[:, None] - time[:-1] * kept / ALIAS_PERIOD), 0.0)
    both = matmul(down, up)

    batch, channels, samples = dims(audio)
    periods = in_blocks(audio, ALIAS_PERIOD)
    following = settled(pad_last(periods[:, :, 1:, 0], 0, 1))
    rows = tf.reshape(periods, [batch, channels * dim(periods, 2), ALIAS_PERIOD])
    aliased = matmul(rows, both[:, :-1]) + tf.reshape(following, [batch, -1, 1]) * both[:, -1:]
    return joined(tf.reshape(aliased, dims(periods)), samples)


@functools.cache
def _mdct(hop: int) -> np.ndarray:
    """The orthogonal `(2, hop, hop)` transform of a frame's two halves, under a sine window."""
    time = np.arange(2 * hop)[:, None] + 0.5
    waves = np.cos(np.pi / hop * (time + hop / 2) * (np.arange(hop) + 0.5))
    windowed = np.sin(np.pi * time / (2 * hop)) * waves * math.sqrt(2 / hop)
    return windowed.reshape(2, hop, hop).astype(np.float32)


def _steps_for(level: tf.Tensor, widths: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
    """Each band's step, so that a frame takes `bits`. Noise follows the root of a band's level."""
    shape = tf.sqrt(level * tf.reduce_max(level, -1, keepdims=True))
    detail = settled(_ENTROPY_FACTOR * tf.square(level / shape))
    # The cost is convex in the logarithm of 1 / step ** 2, so Newton's method closes in from above.
    fineness = tf.ones_like(level[..., :1]) * 40
    for _ in range(6):
        grown = detail * tf.exp(fineness)
        cost = tf.reduce_sum(widths * tf.math.log(1 + grown), -1, keepdims=True)
        slope = tf.reduce_sum(widths * grown / (1 + grown), -1, keepdims=True)
        fineness = settled(tf.minimum(fineness - (cost - 2 * math.log(2) * bits) / slope, 40.0))
    return shape * tf.exp(-fineness / 2)


def transform_code(audio: tf.Tensor, kbps: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """Rounds each frame's MDCT as coarsely as `kbps` for each channel demands."""
    hop = min(2 ** round(math.log2(_CODEC_SECONDS * sample_rate)), _LONGEST_CODEC_HOP)
    blocks, halves = in_blocks(between_zeros(audio, hop, hop), hop), _mdct(hop)
    spectra = matmul(blocks[:, :, :-1], halves[0]) + matmul(blocks[:, :, 1:], halves[1])

    hz = (np.arange(hop) + 0.5) * sample_rate / (2 * hop)
    band = (hz_to_mel(hz) / hz_to_mel(sample_rate / 2) * _CODEC_BANDS).astype(int)
    members = (band[:, None] == np.unique(band)).astype(np.float32)
    kbps = per_example(kbps, spectra)
    # Encoders save bits by dropping the top, about as much as this.
    kept = as_float(hz.astype(np.float32) < 1500 + 400 * kbps)
    spectra, widths = spectra * kept, matmul(kept, members)
    level = tf.sqrt(matmul(tf.square(spectra), members) / tf.maximum(widths, 1.0)) + 1e-12
    steps = matmul(_steps_for(level, widths, kbps * (1000 * hop / sample_rate)), members.T)
    coded = settled(tf.round(spectra / steps) * steps)

    decoded = matmul(coded[:, :, 1:], halves[0].T) + matmul(coded[:, :, :-1], halves[1].T)
    return joined(decoded, dim(audio, 2))


def clicks(
    key: tf.Tensor, per_second: tf.Tensor, decay_seconds: tf.Tensor, samples: int, sample_rate: int
) -> tf.Tensor:
    """`(batch, samples)` of dying pulses with peaks of 0.5 to 1, at most one in each 20 ms."""
    size = round(CLICK_CELL_SECONDS * sample_rate)
    cells = ceil_div(samples, size)
    keys = hashing.mix(tf.bitcast(key, tf.uint64)[:, None], tf.range(cells))
    coin, place, height = (hashing.to_uniform(hashing.mix(keys, n))[..., None] for n in range(3))
    height = tf.where(height < 0.5, height - 1, height)
    height = tf.where(coin < per_example(per_second, coin) * CLICK_CELL_SECONDS, height, 0.0)
    age = as_float(tf.range(size)) - settled(tf.floor(place * (size / 2)))
    age /= per_example(decay_seconds * sample_rate, age)
    # The pulse swings back once, so that it adds no offset.
    pulses = tf.where(age >= 0, settled(height) * (1 - age) * tf.exp(-tf.abs(age)), 0.0)
    return joined(pulses, samples)
