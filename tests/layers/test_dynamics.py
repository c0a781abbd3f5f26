import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import db, noise, run_layer, tone

pyloudnorm = pytest.importorskip("pyloudnorm")


@pytest.mark.parametrize("rate", [8000, 44100])
def test_loudness_equals_pyloudnorms(rate):
    pause = np.concatenate([noise(rate), noise(rate) / 30, np.zeros(rate)])
    clips = np.float32([pause, tone(50, 3, rate), tone(3000, 3, rate) / 200 + pause / 9])
    audio = np.stack([clips, clips[::-1] / 2], axis=-1)
    lengths = [3 * rate, 2 * rate, 3 * rate]
    audio[1, 2 * rate :] = 0
    result, drawn = fa.RandomLoudness(rate).augment_and_report(
        {"audio": audio, "lengths": lengths}, 0
    )
    for row, length, wanted in zip(
        result["audio"].numpy(), lengths, drawn["level_db"], strict=True
    ):
        measured = pyloudnorm.Meter(rate).integrated_loudness(row[:length])
        assert measured == pytest.approx(float(wanted), abs=0.02)


def test_a_full_scale_tone_has_the_standards_loudness():
    for seconds in (0.2, 2):
        result = fa.Normalize(48000, -3.01)(tone(997, seconds, 48000) / 100)
        assert db(np.max(result) ** 2) == pytest.approx(0, abs=0.1)


def test_peak_and_rms_ignore_padding_and_leave_silence():
    batch = {"audio": np.pad([noise(500), np.zeros(500)], [(0, 0), (0, 300)]), "lengths": [500] * 2}
    peak, rms = (fa.Normalize(8000, -6, x)(batch)["audio"].numpy() for x in ("peak", "rms"))
    assert db(np.abs(peak[0]).max() ** 2) == pytest.approx(-6, abs=1e-3)
    assert db(np.mean(rms[0, :500] ** 2)) == pytest.approx(-6, abs=1e-3)
    assert not peak[1].any() and not rms[1].any()


def test_compression_follows_its_curve_and_recovers_in_its_time():
    levels = np.repeat([-40, -10, 0, -40], 16000)
    audio = np.float32(10 ** (levels / 20) * tone(1000, 4, 16000))
    layer = fa.RandomCompression(16000, -20, 4, attack_seconds=0.005, release_seconds=0.1)
    result = layer.augment(audio, 0).numpy()
    gain = db(np.mean(result.reshape(-1, 16) ** 2, 1) / np.mean(audio.reshape(-1, 16) ** 2, 1))
    np.testing.assert_allclose(gain[[500, 1500, 2500, 3950]], [0, -7.5, -15, 0], atol=0.1)
    np.testing.assert_allclose(gain[[3100, 993]], [-15 / np.e, -7.5 * np.exp(-6 / 5)], atol=0.5)


def test_nothing_passes_a_limiter():
    audio = noise(4, 8000) * np.random.default_rng(0).choice([1, 20], (4, 8000), p=[0.999, 0.001])
    result, drawn = fa.RandomCompression(8000, ratio=None).augment_and_report(audio, 0)
    ceiling = db(np.abs(audio).max(1) ** 2) + drawn["threshold_db"]
    np.testing.assert_allclose(db(np.abs(result).max(1) ** 2), ceiling, atol=0.01)


def test_a_gain_drifts_along_straight_lines():
    result, drawn = run_layer(fa.RandomGain(drift_db=(-9, 9)), np.ones(1000, np.float32))
    expected = drawn["gain_db"] + np.interp(range(1000), [0, 333, 666, 999], drawn["drift_db"])
    np.testing.assert_allclose(db(result**2), expected, atol=1e-3)
