import librosa
import numpy as np
import pytest
import scipy.signal

import fracaug_tf as fa
from benchmarks.accuracy.conditions import encoded
from fracaug_tf.data.builtin import SAMPLE_RATE, generate_call
from tests.helpers import db, noise, peak_hz, run_layer, tone

audiomentations = pytest.importorskip("audiomentations")


def test_clipping_equals_numpys():
    audio = noise(2000)
    top = np.abs(audio).max() / 10
    hard, soft = (fa.RandomClipping(-20, soft=soft).augment(audio, 0) for soft in (False, True))
    np.testing.assert_allclose(hard, np.clip(audio, -top, top), atol=1e-6)
    np.testing.assert_allclose(soft, top * np.tanh(audio / top), atol=1e-6)
    fixed = fa.RandomClipping(0, full_scale=True).augment(audio * 9, 0)
    np.testing.assert_allclose(fixed, np.clip(audio * 9, -1, 1))


def test_bit_depth_gives_the_textbook_noise_and_mu_law_librosas_levels():
    audio = np.float32(np.random.default_rng(0).uniform(-1, 1, 20000))
    error = fa.RandomQuantization(8).augment(audio, 0) - audio
    assert db(np.mean(audio**2) / np.mean(error**2)) == pytest.approx(6.02 * 8, abs=0.1)
    codes = librosa.mu_compress(audio, quantize=False) * 128
    result = fa.RandomQuantization(8, mu_law=True).augment(audio, 0).numpy()
    expected = librosa.mu_expand(np.round(codes) / 128, quantize=False)
    assert np.mean(np.isclose(result, expected, rtol=1e-4)) > 0.999


def test_aliasing_folds_as_audiomentations_does():
    audio = tone(4711, 1, 16000)
    result = fa.RandomAliasing(16000 / 6000).augment(audio, 0).numpy()
    expected = audiomentations.Aliasing(6000, 6000, p=1)(audio, 16000)
    assert peak_hz(result, 16000) == pytest.approx(1289, abs=1)
    assert db(np.mean(result**2)) == pytest.approx(db(np.mean(expected**2)), abs=0.5)


def test_the_codec_loses_about_what_mp3_does():
    audio = np.concatenate(
        [generate_call(kind, 1, 0) for kind in ("rising", "breathy", "warbling")]
    )
    layer = fa.RandomCodec(SAMPLE_RATE, 64)

    def snr(coded):
        coded = coded * np.dot(coded, audio) / np.dot(coded, coded)
        return db(np.mean(audio**2) / np.mean((coded - audio) ** 2))

    for kbps in (16, 32):
        ours = fa.RandomCodec(SAMPLE_RATE, kbps).augment(audio, 0).numpy()
        assert snr(ours) == pytest.approx(snr(encoded(audio, SAMPLE_RATE, "mp3", kbps)), abs=6)
    np.testing.assert_allclose(layer.augment(audio, 0, strength=0.01), audio, atol=1e-4)


def test_clicks_come_at_their_rate_and_level():
    audio = np.float32(np.arange(160000) == 0) / 2
    clicks = fa.RandomClicks(8000, 10, 6).augment(audio, 0).numpy() - audio
    places, _ = scipy.signal.find_peaks(np.abs(clicks), height=0.1)
    assert len(places) == pytest.approx(200, abs=40)
    assert 0.24 < np.abs(clicks).max() < 0.2507 and np.abs(clicks[places]).min() > 0.125


def test_short_noises_are_heard_in_pauses():
    audio = np.float32(np.arange(16000) < 160)
    bank = fa.Bank([noise(8000)], 8000)
    layer = fa.RandomBackgroundNoise(8000, bank, 10, snr_over="clip", interval_seconds=0.2)
    result, drawn = run_layer(layer, audio)
    for start, size in zip(drawn["starts"], drawn["sizes"], strict=True):
        assert db(np.mean((result - audio)[start : start + size] ** 2)) == pytest.approx(
            -30, abs=0.3
        )
