import numpy as np
import pytest
import scipy.signal

import fracaug_tf as fa
from tests.helpers import db, noise, peak_hz, run_layer, spectrum, tone


def band_regions(hz, drawn):
    """Inside the bands, and clear of them and their 100 Hz edges."""
    inside, near = np.zeros((2, len(hz)), bool)
    for start, width in zip(drawn["start_hz"], drawn["width_hz"], strict=True):
        if width:
            inside |= (hz >= start) & (hz <= start + width)
            near |= (hz > start - 100) & (hz < start + width + 100)
    return inside, ~near


def impulse(rate):
    return scipy.signal.unit_impulse(rate, "mid", np.float32)


def response_db(output):
    return db(np.abs(np.fft.rfft(output)) ** 2)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 192000])
def test_masked_bands_fall_40_db_and_the_rest_stays(rate):
    edges = [{"width_hz": 100, "max_hz": 100}, {"width_hz": 500, "min_hz": rate // 2 - 500}]
    for settings in [{}, *edges]:
        layer = fa.RandomFrequencyMask(rate, **settings)
        for seed in range(12):
            result, drawn = run_layer(layer, impulse(rate), seed)
            inside, outside = band_regions(np.arange(rate // 2 + 1), drawn)
            assert response_db(result)[inside].max() < -40
            assert np.abs(response_db(result)[outside]).max(initial=0) < 0.5


def test_bands_follow_the_defaults_and_do_not_overlap():
    _, drawn = fa.RandomFrequencyMask(16000).augment_and_report(np.zeros((300, 100)), 0)
    starts, widths = drawn["start_hz"].numpy(), drawn["width_hz"].numpy()
    assert set((widths > 0).sum(axis=1)) == {1, 2, 3}
    assert 100 <= widths[widths > 0].min() < 200 and 2400 < widths.max() <= 2500
    assert ((starts + widths)[:, :-1] <= starts[:, 1:])[widths[:, 1:] > 0].all()
    assert (starts + widths).max() <= 8000


def test_swapped_bands_trade_their_contents_in_full():
    layer = fa.RandomFrequencySwap(16000, width_hz=600)
    for seed in range(5):
        _, drawn = run_layer(layer, np.zeros(16000, "f"), seed)
        low, high = drawn["start_hz"]
        for source, target in ((low + 150, high + 150), (high + 500, low + 500)):
            result = run_layer(layer, tone(source, 1, 16000), seed)[0][1000:-1000]
            hz, power = spectrum(result, 16000)
            assert peak_hz(result, 16000) == pytest.approx(target, abs=0.1)
            assert db(2 * result.var()) == pytest.approx(0, abs=0.5)
            assert db(power[np.abs(hz - target) > 20].sum() / power.sum()) < -40
        _, outside = band_regions(np.arange(8001), drawn)
        assert np.abs(response_db(run_layer(layer, impulse(16000), seed)[0])[outside]).max() < 0.5


def test_inserted_bands_are_the_donors_in_full():
    clips = [noise(16000, seed=seed) for seed in range(4)]
    bank = fa.Bank([fa.Recording(c, n // 2, 0, n) for n, c in enumerate(clips)], 16000, "ab")
    layer = fa.RandomFrequencyInsertion(16000, bank)
    for seed in range(4):
        result, drawn = run_layer(layer, clips[2], seed, labels=1, sources=2)
        regions = band_regions(np.arange(8001), drawn)
        for region, source in zip(regions, (clips[3], clips[2]), strict=True):
            error, whole = (spectrum(x, 16000)[1][region].sum() for x in (result - source, source))
            assert db(error / whole) < -40


@pytest.mark.parametrize("slope", [-6, -3, 0, 3])
def test_colored_noise_has_its_slope_and_snr(slope):
    audio = tone(440, 8, 16000)
    added = run_layer(fa.RandomColoredNoise(16000, 12, slope), audio)[0] - audio
    hz, power = scipy.signal.welch(added, 16000, nperseg=1024)
    fitted = np.polyfit(np.log2(hz[8:-8]), db(power[8:-8]), 1)[0]
    assert fitted == pytest.approx(slope, abs=0.15)
    assert db(np.sum(audio**2) / np.sum(added**2)) == pytest.approx(12, abs=0.01)


def test_the_equalizer_follows_its_gains():
    result, drawn = run_layer(fa.RandomEqualizer(16000, (-12, 12), 5), impulse(16000))
    mels = np.log10(1 + np.arange(8001) / 700)
    expected = np.interp(mels, np.linspace(0, mels[-1], 5), drawn["gain_db"])
    np.testing.assert_allclose(response_db(result), expected, atol=0.6)


def test_impulse_response_equals_scipy_at_the_same_level():
    rooms = [noise(n, seed=n) * np.exp(-np.arange(n) / 1500) for n in (6000, 700)]
    layer, audio = fa.RandomImpulseResponse(8000, fa.Bank(rooms, 8000)), noise(12000)
    used = set()
    for seed in range(6):
        result, drawn = run_layer(layer, audio, seed)
        expected = scipy.signal.fftconvolve(audio, rooms[drawn["recording"]])[:12000]
        expected *= np.linalg.norm(audio) / np.linalg.norm(expected)
        np.testing.assert_allclose(result, expected, atol=1e-4)
        used.add(drawn["recording"])
    assert used == {0, 1}


def test_a_late_impulse_response_leaves_the_direct_sound_in_place():
    room = np.concatenate([1e-4 * noise(1600), [1], np.zeros(399), [0.5]])
    audio = np.pad(noise(200), (7000, 800))
    result, _ = run_layer(fa.RandomImpulseResponse(8000, fa.Bank([room], 8000)), audio)
    np.testing.assert_allclose(result, (audio + np.roll(audio, 400) / 2) / 1.25**0.5, atol=1e-4)
