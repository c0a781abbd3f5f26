import itertools

import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise, tone

RATE = 8000


def mel(audio, log):
    return fa.Compose([fa.Spectrogram(256), fa.Mel(RATE, 24, log=log)])(np.float32(audio)).numpy()


def in_db(values, log):
    return np.asarray(values) if log else 10 * np.log10(np.maximum(values, 1e-10))


@pytest.mark.parametrize("log", [True, False])
@pytest.mark.parametrize("gain_db", [-12, 9])
def test_gain_equals_scaling_the_waveform_silence_included(gain_db, log):
    audio = np.pad(noise(2, 4000), [(0, 0), (0, 2000)])
    result = fa.RandomMelGain(gain_db, 0, log=log).augment(mel(audio, log), 0)
    expected = mel(audio * 10 ** (gain_db / 20), log)
    np.testing.assert_allclose(in_db(result, log), in_db(expected, log), atol=1e-2)


def test_drift_joins_its_points_within_the_clip():
    batch = {"audio": np.zeros((1, 50, 8), np.float32), "lengths": [31]}
    result, drawn = fa.RandomMelGain(3).augment_and_report(batch, 0)
    line = 3 + np.interp(np.arange(31), [0, 10, 20, 30], drawn["drift_db"][0])
    np.testing.assert_allclose(result["audio"][0, :, 5], np.pad(line, (0, 19)), atol=1e-4)


@pytest.mark.parametrize("log", [True, False])
def test_background_equals_mixing_the_waveforms(log):
    low, high = tone(500, 1, RATE), 0.01 * tone(2500, 1, RATE)
    both = mel([low, high], log)
    low_power, high_power = mel([low, high], False).mean(axis=(1, 2))
    expected = mel([low + high * np.sqrt(low_power / high_power / 10)], log)[0]
    result = fa.RandomMelBackground(10, log=log).augment(both, 0)[0]
    audible = in_db(expected, log) > 10
    audible[:3] = audible[-3:] = False  # The tones' abrupt ends overlap in frequency.
    assert audible[:, :8].any() and audible[:, 16:].any()
    np.testing.assert_allclose(
        in_db(result, log)[audible], in_db(expected, log)[audible], atol=0.05
    )


def test_silence_neither_gives_nor_takes_background():
    both = mel([noise(4000), np.zeros(4000)], True)
    np.testing.assert_array_equal(fa.RandomMelBackground(0).augment(both, 0), both)


def test_decibels_and_power_cannot_be_confused():
    with pytest.raises(ValueError, match="agree on log"):
        fa.Compose([fa.Mel(RATE, 24, log=False), fa.RandomMelGain()])
    recipe = fa.load_recipe({"features": {"log": False}, "stages": ["mel_gain"]})
    assert recipe.build(sample_rate=RATE).layers[-1].log is False


def test_the_wrong_scale_is_refused_where_no_setting_shows_it():
    power = mel(noise(2, 4000), False)
    for layer, values in itertools.product(
        [fa.RandomMelGain(), fa.RandomMelBackground()], [power, np.sqrt(power), 1e6 * power]
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="log=False"):
            layer.augment(values, 0)
    loud = mel(100 * noise(2, 4000), True)
    assert loud.min() > 0
    np.testing.assert_allclose(fa.RandomMelGain(6, 0).augment(loud, 0), loud + 6, atol=1e-4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Leave out the logarithm"):
        fa.Mel(RATE, 8)(mel(noise(2, 4000), True))
