"""Gain, peak level and signal-to-noise ratio."""

import math

import tensorflow as tf

from fracaug_tf.ops.tensors import per_example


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


def set_peak(pieces: tf.Tensor, peak: tf.Tensor) -> tf.Tensor:
    """Scales `(batch, channels, slots, samples)` to `(batch, slots)` peaks."""
    present = tf.reduce_max(tf.abs(pieces), axis=[1, 3], keepdims=True)
    return pieces * _ratio(peak[:, None, :, None], present)
