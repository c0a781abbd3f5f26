"""Changes of level and mixtures, worked out on a Mel spectrogram instead of its waveform."""

import tensorflow as tf

from fracaug_tf.ops import hashing
from fracaug_tf.ops.levels import db_to_amplitude, envelope
from fracaug_tf.ops.mel import power_to_db
from fracaug_tf.ops.patches import clip_mean
from fracaug_tf.ops.tensors import dim, dims, per_example, settled, valid_steps

SILENCE_DB = -100.0
# The deviation of noise from frame to frame, in the narrow lowest band and in the highest.
_FLICKER_DB = (4.0, 2.0)
# A band with less than this share of the peak's power has no colour worth copying.
_FAINTEST = 1e-5


def _is_silent(db: tf.Tensor) -> tf.Tensor:
    # The floor comes out of a float32 logarithm, so it is not exact.
    return db < SILENCE_DB + 1e-3


def as_power(mel: tf.Tensor, lengths: tf.Tensor, log: bool) -> tf.Tensor:
    """Zero in silence and in the padding."""
    valid = valid_steps(mel, lengths)
    if not log:
        return tf.where(valid, mel, 0.0)
    return tf.where(valid & ~_is_silent(mel), db_to_amplitude(2 * mel), 0.0)


def over_bands(points: tf.Tensor, mel: tf.Tensor) -> tf.Tensor:
    return envelope(points, dim(mel, 3), tf.range(dim(mel, 3)))


def gain(mel: tf.Tensor, lengths: tf.Tensor, db: tf.Tensor, log: bool) -> tf.Tensor:
    """Applies `db`, which broadcasts against `(batch, frames, bands)`. Silence stays silent."""
    db = settled(db)[:, None]
    if log:
        changed = tf.where(_is_silent(mel), mel, tf.maximum(mel + db, SILENCE_DB))
    else:
        changed = mel * db_to_amplitude(2 * db)
    return tf.where(valid_steps(mel, lengths), changed, mel)


def _level(power: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(clip_mean(power, lengths), axis=1, keepdims=True)


def _with_added(
    mel: tf.Tensor, lengths: tf.Tensor, power: tf.Tensor, added: tf.Tensor, log: bool
) -> tf.Tensor:
    total = power_to_db(power + added) if log else power + added
    return tf.where(valid_steps(mel, lengths) & (added > 0), total, mel)


def add_background(
    mel: tf.Tensor, lengths: tf.Tensor, partner: tf.Tensor, snr_db: tf.Tensor, log: bool
) -> tf.Tensor:
    """Adds the power of row `partner`, whose mean is put `snr_db` below the clip's own."""
    power = as_power(mel, lengths, log)
    level = _level(power, lengths)
    factor = tf.math.divide_no_nan(level, tf.gather(level, partner))
    added = tf.gather(power, partner) * factor * per_example(db_to_amplitude(-2 * snr_db), mel)
    return _with_added(mel, lengths, power, added, log)


def add_noise(
    mel: tf.Tensor,
    lengths: tf.Tensor,
    key: tf.Tensor,
    snr_db: tf.Tensor,
    tilt_db: tf.Tensor,
    log: bool,
) -> tf.Tensor:
    """Adds noise whose mean power is `snr_db` below the clip's, and rises by `tilt_db`."""
    count, _, frames, bands = dims(mel)
    flicker = tf.reshape(hashing.noise(key, frames * bands), [count, 1, frames, bands])
    flicker *= tf.linspace(*_FLICKER_DB, bands)
    colour = per_example(tilt_db, mel) * tf.linspace(-0.5, 0.5, bands)
    noise, power = settled(db_to_amplitude(2 * (colour + flicker))), as_power(mel, lengths, log)
    factor = tf.math.divide_no_nan(_level(power, lengths), _level(noise, lengths))
    added = noise * factor * per_example(db_to_amplitude(-2 * snr_db), mel)
    return _with_added(mel, lengths, power, added, log)


def colour_db(mel: tf.Tensor, lengths: tf.Tensor, log: bool) -> tf.Tensor:
    """`(batch, bands)`: each band's power over the whole clip, from the clip's peak."""
    power = as_power(mel, lengths, log)
    peak = tf.reduce_max(power, (1, 2, 3))[:, None]
    total = tf.reduce_mean(tf.reduce_sum(power, 2), 1)
    return power_to_db(tf.math.divide_no_nan(total, peak) + _FAINTEST)
