import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, run_layer

RATE, HOP = 8000, 64
FEATURES = [fa.Spectrogram(256, HOP), fa.Mel(RATE, 24)]


def ramp(frames):
    """Each frame's level tells its number."""
    return np.float32(-np.arange(frames)[:, None] / 10 * np.ones(4))


def numbers(mel):
    return np.round(-10 * np.asarray(mel)[..., 0]).astype(int)


@pytest.mark.parametrize("log", [True, False])
@pytest.mark.parametrize("rollover", [True, False])
def test_a_shift_equals_shifting_the_waveform(rollover, log):
    audio = np.pad(noise(20 * HOP), (10 * HOP, 10 * HOP - 1))
    features = fa.Compose([FEATURES[0], fa.Mel(RATE, 24, log=log)])
    shifted = fa.RandomMelShift(0.125, rollover=rollover, log=log).augment(features(audio), 0)
    np.testing.assert_allclose(shifted, features(np.roll(audio, 5 * HOP)), rtol=1e-3, atol=1e-3)


def test_a_shift_stays_in_the_clip_unless_the_padding_is_opened():
    batch = {"audio": ramp(20)[None], "lengths": [10]}
    within = fa.RandomMelShift(0.3).augment(batch, 0)
    assert list(numbers(within["audio"][0])) == [*np.roll(range(10), 3), *range(10, 20)]
    opened = fa.RandomMelShift(0.3, into_padding=True).augment(batch, 0)
    assert list(numbers(opened["audio"][0])) == list(np.roll([*range(10), *[1000] * 10], 6))
    assert (within["lengths"], opened["lengths"]) == ([10], [20])


def test_the_row_is_counted_in_frames_after_a_spectrogram():
    layers = [fa.RandomMelTempo(0.25), fa.RandomMelShift(0, into_padding=True)]
    batch = {"audio": noise(1, 40 * HOP), "lengths": [20 * HOP]}
    for layer in layers:
        assert fa.Compose([*FEATURES, layer]).augment(batch, 0)["lengths"] == [41]


@pytest.mark.parametrize(("rate", "length"), [(0.5, 59), (0.25, 80), (1.5, 30)])
def test_tempo_reads_the_nearest_frame_and_grows_into_the_padding(rate, length):
    result = fa.RandomMelTempo(rate, 0).augment({"audio": ramp(80)[None], "lengths": [30]}, 0)
    nearest = np.floor(rate * np.arange(length) + 0.5)
    expected = [*np.where(nearest < 30, nearest, 1000), *range(length, 80)]
    assert result["lengths"] == [length] and list(numbers(result["audio"][0])) == expected


def test_a_wandering_tempo_keeps_the_order_and_its_limits():
    read = numbers(run_layer(fa.RandomMelTempo(1, wander_octaves=1), ramp(800))[0])
    rates = np.diff(read[read < 800][::40]) / 40
    assert 0.5 <= rates.min() < rates.max() - 0.3 and rates.max() <= 2


def test_a_crop_holds_the_sound_wherever_it_is():
    places = np.random.default_rng(0).integers(100, size=200)
    mel = np.tile(ramp(100) - 80, (200, 1, 1))
    mel[np.arange(200), places, 1] = 0
    cropped = fa.RandomMelCrop(0.2).augment(mel, 0).numpy()
    assert np.mean(cropped.max(axis=(1, 2)) == 0) > 0.95
    kept = [np.unique(row) for row in numbers(cropped + 80)]
    assert all(len(row) == 20 == np.ptp(row) + 1 for row in kept)
    assert len({place - row[0] for place, row in zip(places, kept, strict=True)}) >= 18
