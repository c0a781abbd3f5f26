import numpy as np
import pytest
import scipy.signal

import fracaug_tf as fa
from tests.helpers import db, noise

audiomentations = pytest.importorskip("audiomentations")
pyroomacoustics = pytest.importorskip("pyroomacoustics")


def impulse(samples, at=0):
    return np.float32(np.arange(samples) == at)


def response_db(output):
    return db(np.abs(np.fft.rfft(output)) ** 2)


@pytest.mark.parametrize(
    ("rate", "kind", "settings", "reference"),
    [
        (16000, "low_pass", {"frequency_hz": 900, "order": 3}, (3, 900, "lowpass")),
        (48000, "high_pass", {"frequency_hz": 20, "order": 5}, (5, 20, "highpass")),
        (16000, "band_pass", {"frequency_hz": 600, "q": 1.2, "order": 3}, (3, (400, 900), "band")),
        (8000, "telephone", {}, (6, (300, 3400), "band")),
    ],
)
def test_pass_filters_equal_scipys(rate, kind, settings, reference):
    audio = np.stack([noise(rate), impulse(rate)])
    result = fa.RandomFilter(rate, kind, **settings).augment(audio, 0).numpy()
    expected = scipy.signal.sosfilt(scipy.signal.butter(*reference, fs=rate, output="sos"), audio)
    np.testing.assert_allclose(result, expected, atol=2e-5)
    heard = response_db(expected[1]) > -60
    assert np.abs(response_db(result[1]) - response_db(expected[1]))[heard].max() < 0.1


@pytest.mark.parametrize(
    ("kind", "peer", "hz", "gain_db", "q"),
    [
        ("low_shelf", audiomentations.LowShelfFilter, 60, -15, 0.5),
        ("high_shelf", audiomentations.HighShelfFilter, 5000, 9, 0.9),
        ("peak", audiomentations.PeakingFilter, 80, 20, 5),
    ],
)
def test_shelves_and_peaks_equal_audiomentations(kind, peer, hz, gain_db, q):
    audio = impulse(32000, 10)
    result = fa.RandomFilter(16000, kind, hz, gain_db=gain_db, q=q).augment(audio, 0)
    expected = peer(hz, hz, gain_db, gain_db, q, q, p=1)(audio, 16000)
    assert np.abs(response_db(result) - response_db(expected)).max() < 0.1


def test_a_filter_refuses_what_it_cannot_use():
    with pytest.raises(ValueError, match="has no gain_db"):
        fa.RandomFilter(8000, "low_pass", gain_db=6)
    with pytest.raises(ValueError, match="half the sample rate"):
        fa.RandomFilter(8000, frequency_hz=(100, 4000))


def test_air_absorbs_what_the_standards_table_says():
    # ISO 9613-2, table 2: decibels per kilometre at 20 °C and 70%, for 125 Hz to 8 kHz.
    table = np.array([0.3, 1.1, 2.8, 5.0, 9.0, 22.9, 76.6])
    layer = fa.RandomAirAbsorption(24000, 500, celsius=20, humidity_percent=70)
    response = response_db(layer.augment(impulse(24000, 12000), 0))
    centres = np.round(1000 * 10 ** (0.3 * np.arange(-3, 4))).astype(int)
    np.testing.assert_allclose(-response[centres], table / 2, atol=0.2)


def test_a_room_has_the_drawn_decay_time_and_direct_share():
    layer = fa.RandomReverb(16000, (0.2, 1.0), (1, 4), room_m3=100)
    rooms, drawn = layer.augment_and_report(np.stack([impulse(20000)] * 8), 0)
    for room, seconds, metres in zip(
        rooms.numpy(), drawn["decay_seconds"], drawn["distance_m"], strict=True
    ):
        measured = pyroomacoustics.experimental.measure_rt60(room[1:], 16000, decay_db=30)
        assert measured == pytest.approx(float(seconds), rel=0.1)
        # The diffuse field of Sabine's theory, against a point source's.
        absorption = 0.161 * 100 / float(seconds)
        expected = (4 / absorption) / (1 / (4 * np.pi * float(metres) ** 2))
        assert db(np.sum(room[1:] ** 2) / room[0] ** 2) == pytest.approx(db(expected), abs=1)
        assert np.sum(room**2) == pytest.approx(1, rel=1e-3)
