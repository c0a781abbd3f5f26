"""Short-time autocorrelation: where a sound repeats, and at what pitch."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.dft import dft, frame_length_for, hann
from fracaug_tf.ops.tensors import as_float, dim, settled

LOWEST_PITCH_HZ, HIGHEST_PITCH_HZ = 60, 500
_FRAME_SECONDS = 0.064
_VOICED = 0.5


class Repeats(NamedTuple):
    """Per frame, `(batch, frames)`. Frame `k` is centred on sample `k * hop`."""

    lag: tf.Tensor
    strength: tf.Tensor
    energy: tf.Tensor
    hop: int


def find_repeats(
    mono: tf.Tensor, sample_rate: int, shortest: int, longest: int, octave_cost: float = 0.0
) -> Repeats:
    """The fractional lag in `[shortest, longest]` at which each frame best repeats.

    The autocorrelation is divided by the window's own, as in Boersma (1993), and
    `octave_cost` favours shorter lags.
    """
    plan = dft(frame_length_for(_FRAME_SECONDS * sample_rate))
    # Zeros around the window keep the circular correlation from wrapping onto these lags.
    margin, hop = plan.length // 12, plan.length // 2
    window = np.pad(hann(plan.length - 2 * margin), margin)
    frames = 1 + dim(mono, 1) // hop
    spectra = plan.forward(mono, frames=frames, hop=hop, lead=hop, window=window)
    power = tf.square(spectra[..., :1, :]) + tf.square(spectra[..., 1:, :])
    correlation = plan.inverse(power * np.array([[1], [0]], np.float32), 0, longest + 2)

    taper = np.fft.irfft(np.abs(np.fft.rfft(window)) ** 2)[: longest + 2]
    energy = correlation[..., 0]
    score = correlation * (taper[0] / taper).astype(np.float32)
    score /= tf.maximum(energy, 1e-20)[..., None]

    score = settled(score)

    bias = (octave_cost * np.log2(np.arange(shortest, longest + 1))).astype(np.float32)
    best = shortest + tf.argmax(score[..., shortest:-1] - bias, axis=-1, output_type=tf.int32)
    around = tf.gather(score, best[..., None] + [-1, 0, 1], batch_dims=2)
    before, top, after = tf.unstack(around, axis=-1)
    vertex = 0.5 * (after - before) / tf.maximum(2 * top - before - after, 1e-9)
    is_peak = top >= tf.maximum(before, after)
    lag = as_float(best) + tf.where(is_peak, vertex, 0.0)
    return Repeats(lag, tf.where(is_peak, top, 0.0), energy, hop)


def median_pitch(mono: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """The median pitch in hertz of each row's voiced frames, or 0 where there are none."""
    shortest, longest = sample_rate // HIGHEST_PITCH_HZ, sample_rate // LOWEST_PITCH_HZ
    repeats = find_repeats(mono, sample_rate, shortest, longest, octave_cost=0.05)
    audible = repeats.energy > 1e-3 * tf.reduce_max(repeats.energy, axis=1, keepdims=True)
    voiced = audible & (repeats.strength > _VOICED)
    count = tf.reduce_sum(tf.cast(voiced, tf.int32), axis=1)
    ordered = tf.sort(tf.where(voiced, sample_rate / repeats.lag, 0.0), direction="DESCENDING")
    return tf.gather(ordered, count // 2, batch_dims=1)
