"""An instance and an input for every registered layer. A new layer seldom needs an entry."""

import functools

import numpy as np

import fracaug_tf as fa
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.recordings import BankLayer, DonorLayer
from fracaug_tf.layers.core.shapes import Domain
from fracaug_tf.layers.mel_levels import MelLevelLayer
from tests.helpers import noise

RATE = 8000
NAMES = sorted(fa.LAYERS)
RANDOM_NAMES = [name for name in NAMES if fa.LAYERS[name].is_random]
# Where the defaults do not suit short clips of noise.
_SETTINGS = {
    "spectrogram": {"fft_length": 128},
    "center_crop": {"seconds": 0.15},
    "crop": {"seconds": 0.15},
    "trim": {"fraction": (0, 0.3)},
    "reverb": {"decay_seconds": (0.1, 0.2)},
    "clicks": {"per_second": (30, 50)},
    "channels": {"probability": 1},
}


@functools.cache
def bank(with_classes):
    recordings = [fa.Recording(noise(3000, seed=n), n % 2, n // 2, n) for n in range(8)]
    return fa.Bank(recordings, RATE, ["a", "b"] if with_classes else [])


def make(name, **settings):
    layer_class = fa.LAYERS[name]
    if issubclass(layer_class, Composer):
        return layer_class([fa.RandomGain(), fa.RandomTimeMask(RATE)], **settings)
    rules = layer_class.all_rules()
    usual = {"sample_rate": RATE, "num_mels": 24, "num_classes": 2, "interval_seconds": 0.08}
    settings = {key: value for key, value in usual.items() if key in rules} | settings
    if issubclass(layer_class, MelLevelLayer):
        settings |= {"log": True}
    settings = _SETTINGS.get(name, {}) | settings
    if issubclass(layer_class, BankLayer):
        settings["bank"] = bank(issubclass(layer_class, DonorLayer))
    return layer_class(**settings)


def is_spectral(layer):
    return layer.takes not in (Domain.WAVEFORM, Domain.ANY)


def inputs(layer, count=4, steps=None, same=False):
    steps = steps or (60 if is_spectral(layer) else 4000)
    audio = noise(count, steps, 65) ** 2 + 1e-3 if is_spectral(layer) else noise(count, steps)
    if layer.recipe_name == "channels":
        audio = noise(count, steps, 8)
    if same and not layer.mixes_examples:
        audio = np.repeat(audio[:1], count, axis=0)
    numbers = np.arange(count, dtype=np.int32)
    return {
        "audio": audio,
        "lengths": np.full(count, steps, np.int32),
        "labels": numbers % 2,
        "speakers": numbers % 4,
    }
