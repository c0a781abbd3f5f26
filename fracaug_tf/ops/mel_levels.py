"""Changes of level and mixtures, worked out on a Mel spectrogram instead of its waveform."""

import tensorflow as tf

from fracaug_tf.ops.levels import db_to_amplitude
from fracaug_tf.ops.mel import power_to_db
from fracaug_tf.ops.patches import clip_mean
from fracaug_tf.ops.tensors import as_float, dim, per_example, valid_steps

_FLOOR_DB = -100.0


def _is_silent(db: tf.Tensor) -> tf.Tensor:
    # The floor comes out of a float32 logarithm, so it is not exact.
    return db < _FLOOR_DB + 1e-3


def envelope(points_db: tf.Tensor, lengths: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    """`(batch, frames)` straight lines through points spread evenly over each clip."""
    count = points_db.shape[1]
    place = as_float(frames) * (count - 1) / as_float(tf.maximum(lengths[:, None] - 1, 1))
    weights = tf.maximum(1 - tf.abs(place[:, None] - as_float(tf.range(count))[:, None]), 0.0)
    return tf.reduce_sum(points_db[..., None] * weights, axis=1)


def gain(mel: tf.Tensor, lengths: tf.Tensor, points_db: tf.Tensor, log: bool) -> tf.Tensor:
    """Applies the `envelope` of `points_db`. Silence stays silent."""
    db = envelope(points_db, lengths, tf.range(dim(mel, 2)))[:, None, :, None]
    if log:
        changed = tf.where(_is_silent(mel), mel, tf.maximum(mel + db, _FLOOR_DB))
    else:
        changed = mel * db_to_amplitude(2 * db)
    return tf.where(valid_steps(mel, lengths), changed, mel)


def add_background(
    mel: tf.Tensor, lengths: tf.Tensor, partner: tf.Tensor, snr_db: tf.Tensor, log: bool
) -> tf.Tensor:
    """Adds the power of row `partner`, whose mean is put `snr_db` below the clip's own."""
    power = tf.where(_is_silent(mel), 0.0, db_to_amplitude(2 * mel)) if log else mel
    valid = valid_steps(mel, lengths)
    power = tf.where(valid, power, 0.0)
    level = tf.reduce_mean(clip_mean(power, lengths), axis=1, keepdims=True)
    factor = tf.math.divide_no_nan(level, tf.gather(level, partner))
    added = tf.gather(power, partner) * factor * per_example(db_to_amplitude(-2 * snr_db), mel)
    return tf.where(valid & (added > 0), power_to_db(power + added) if log else power + added, mel)
