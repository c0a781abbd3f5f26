"""Gain, peak level and signal-to-noise ratio."""

import math

import tensorflow as tf

from fracaug_tf.ops.tensors import Size, as_float, per_example


def db_to_amplitude(db: tf.Tensor) -> tf.Tensor:
    return tf.exp(db * (math.log(10) / 20))


def gain(audio: tf.Tensor, gain_db: tf.Tensor) -> tf.Tensor:
    return audio * per_example(db_to_amplitude(gain_db), audio)


def _ratio(wanted: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    # Silence cannot be scaled to a level, so it stays silent.
    return tf.where(present > 1e-30, wanted / tf.maximum(present, 1e-30), 0.0)


def level_match(audio: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """The factor that gives `audio` the energy of `reference`, over channels and time."""
    energies = [
        tf.reduce_mean(tf.reduce_sum(tf.square(signal), -1, keepdims=True), 1, keepdims=True)
        for signal in (reference, audio)
    ]
    return _ratio(tf.sqrt(energies[0]), tf.sqrt(energies[1]))


def noise_gain(audio: tf.Tensor, noise: tf.Tensor, snr_db: tf.Tensor) -> tf.Tensor:
    """The factor that puts `noise` at `snr_db` below `audio`."""
    return level_match(noise, audio) * db_to_amplitude(-snr_db)[:, None, ..., None]


def peak_gain(pieces: tf.Tensor, peaks: tf.Tensor) -> tf.Tensor:
    """The factors that scale `(batch, channels, slots, samples)` to `(batch, slots)` peaks."""
    present = tf.reduce_max(tf.abs(pieces), axis=[1, 3], keepdims=True)
    return _ratio(peaks[:, None, :, None], present)


def mean_power(audio: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """`(batch,)`, over channels and over each clip's length."""
    return tf.reduce_mean(tf.reduce_sum(tf.square(audio), 2), 1) / as_float(tf.maximum(lengths, 1))


def peak(audio: tf.Tensor) -> tf.Tensor:
    # XLA reduces the samples twice sooner than it stores their magnitudes.
    return tf.maximum(tf.reduce_max(audio, (1, 2)), -tf.reduce_min(audio, (1, 2)))


def amplitude_to_db(amplitude: tf.Tensor) -> tf.Tensor:
    return tf.math.log(tf.maximum(amplitude, 1e-20)) * (20 / math.log(10))


def envelope(points: tf.Tensor, lengths: Size, steps: tf.Tensor) -> tf.Tensor:
    """`(..., steps)` straight lines through points spread evenly over `lengths` steps."""
    count = points.shape[-1]
    place = as_float(steps) * (count - 1) / as_float(tf.maximum(lengths - 1, 1))[..., None]
    parts = enumerate(tf.unstack(points, axis=-1))
    return sum(point[..., None] * tf.maximum(1 - tf.abs(place - n), 0.0) for n, point in parts)
