import keras
import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import db, noise, run_layer, tone

RATE = 8000


def mel(audio, log=True):
    return fa.Compose([fa.Spectrogram(256), fa.Mel(RATE, 24, log=log)])(np.float32(audio)).numpy()


def test_the_equalizer_joins_its_points():
    result, drawn = run_layer(fa.RandomMelEqualizer(), np.zeros((51, 41), np.float32))
    curve = np.interp(np.arange(41), np.linspace(0, 40, 5), drawn["gain_db"])
    np.testing.assert_allclose(result, np.tile(curve, (51, 1)), atol=1e-4)


@pytest.mark.parametrize("log", [True, False])
def test_noise_has_its_ratio_and_its_tilt(log):
    clean = mel(tone(300, 8, RATE), log)
    noisy = fa.RandomMelNoise(snr_db=10, tilt_db=23, log=log).augment(clean, 0).numpy()
    clean, noisy = (10 ** (np.float64(x) / 10) if log else x for x in (clean, noisy))
    added = noisy - clean
    assert db(clean.mean() / added.mean()) == pytest.approx(10, abs=0.01)
    slope = np.polyfit(np.arange(10, 24), db(added[:, 10:]).mean(axis=0), 1)[0]
    assert slope == pytest.approx(1, abs=0.03)


def test_noise_flickers_about_as_real_noise_does():
    silence = np.full((1000, 24), -60, np.float32)
    made = fa.RandomMelNoise(snr_db=-40, tilt_db=0).augment(silence, 0).numpy()
    np.testing.assert_allclose(made.std(axis=0), mel(noise(64000)).std(axis=0), atol=1)


def test_a_full_mix_of_styles_swaps_the_spectra_and_keeps_the_timing():
    hiss = noise(2, 8000)
    both = mel([hiss[0], np.convolve(hiss[1], [1, 0.8], "same")])
    mixed = fa.RandomMelMixStyle(1).augment(both, 0).numpy()
    difference = db((10 ** (mixed / 10)).mean(axis=1)) - db((10 ** (both[::-1] / 10)).mean(axis=1))
    assert np.ptp(difference, axis=1).max() < 0.01 < 5 < np.ptp(mixed - both)
    assert np.ptp(mixed - both, axis=1).max() < 1e-3


def test_mixup_that_keeps_labels_works_in_a_model_and_leaves_them():
    layer, batch = fa.MixUp(1.0, keep_labels=True), {"audio": noise(4, 100), "labels": np.arange(4)}
    result, drawn = layer.augment_and_report(batch, 0)
    share, audio = drawn["share"].numpy()[:, None], batch["audio"]
    expected = (1 - share) * audio + share * audio[drawn["partner"]]
    np.testing.assert_allclose(result["audio"], expected, atol=1e-6)
    assert result["labels"] is batch["labels"]
    model = keras.Sequential([keras.Input((100,)), layer])
    assert np.abs(model(audio, training=True) - audio).max() > 0.01
