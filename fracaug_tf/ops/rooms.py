"""How rooms and distance change a sound."""

import math

import numpy as np
import tensorflow as tf

from fracaug_tf.ops import hashing
from fracaug_tf.ops.tensors import as_float

_FIRST_ECHO_SECONDS = 0.002


def diffuse_response(
    key: tf.Tensor,
    decay_seconds: tf.Tensor,
    distance_m: tf.Tensor,
    room_m3: tf.Tensor,
    *,
    samples: int,
    sample_rate: int,
) -> tf.Tensor:
    """`(batch, samples)`: the direct sound, then noise that falls 60 dB in `decay_seconds`.

    The two have equal energy at Sabine's critical distance (Polack's model).
    """
    critical_m = 0.057 * tf.sqrt(room_m3 / decay_seconds)
    fall = (math.log(1000) / (decay_seconds * sample_rate))[:, None]
    age = as_float(tf.range(samples)) - round(_FIRST_ECHO_SECONDS * sample_rate)
    start = (distance_m / critical_m)[:, None] * tf.sqrt(2 * fall)
    tail = hashing.noise(key, samples) * start * tf.exp(-fall * age)
    return tf.where(age >= 0, tail, as_float(tf.range(samples) == 0))


def air_db_per_m(hz: np.ndarray, celsius: tf.Tensor, humidity_percent: tf.Tensor) -> tf.Tensor:
    """`(batch, points)` of ISO 9613-1's absorption, at sea level."""
    kelvin, squared = celsius[:, None] + 273.15, np.square(hz, dtype=np.float32)
    warmth = kelvin / 293.15
    vapour = humidity_percent[:, None] * 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
    oxygen_hz = 24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour)
    nitrogen_hz = (9 + 280 * vapour * tf.exp(4.17 * (1 - warmth ** (-1 / 3)))) / tf.sqrt(warmth)
    oxygen = 0.01275 * tf.exp(-2239.1 / kelvin) / (oxygen_hz + squared / oxygen_hz)
    nitrogen = 0.1068 * tf.exp(-3352.0 / kelvin) / (nitrogen_hz + squared / nitrogen_hz)
    return (1.84e-11 * tf.sqrt(warmth) + (oxygen + nitrogen) * warmth**-2.5) * 8.686 * squared
