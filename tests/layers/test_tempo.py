import numpy as np
import pytest
import scipy.signal
import soxr

import fracaug_tf as fa
from tests.helpers import cents, db, noise, peak_hz, run_layer, spectrum, tone

WHOLE = {"interval_seconds": None}


def with_room(layer, audio):
    return run_layer(layer, np.pad(audio, (0, len(audio) + 10)), lengths=len(audio))[0]


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_pitch_is_within_five_cents(rate):
    layer = fa.RandomPitchShift(rate, (-12, 12), **WHOLE)
    for seed, hz in enumerate([90, 147, 220, 440, 1000, 1700] * 2):
        result, drawn = run_layer(layer, tone(hz, 1, rate), seed)
        assert len(result) == rate
        assert cents(peak_hz(result, rate), hz) == pytest.approx(100 * drawn["semitones"][0], abs=5)
        assert result.std() == pytest.approx(0.5**0.5, rel=0.05)


def test_half_a_semitone_at_a_low_rate():
    result, _ = run_layer(fa.RandomPitchShift(8000, 0.5, **WHOLE), tone(440, 1, 8000))
    assert peak_hz(result, 8000) == pytest.approx(452.9, abs=0.5)


def test_target_pitch_moves_voices_and_leaves_noise():
    layer = fa.RandomPitchShift(16000, target_hz=120, **WHOLE)
    for hz in (85, 210, 330):
        voice = sum(tone(k * hz, 1, 16000) / k for k in range(1, 6))
        assert abs(cents(peak_hz(run_layer(layer, voice)[0], 16000), 120)) < 10
    np.testing.assert_array_equal(run_layer(layer, noise(16000))[0], noise(16000))


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("tempo", [0.8, 1.2])
def test_stretch_keeps_pitch_and_each_click(rate, tempo):
    layer = fa.RandomTimeStretch(rate, tempo, **WHOLE)
    for hz in (110, 440, 3000):
        result = with_room(layer, tone(hz, 2, rate))
        assert len(result) == round(2 * rate / tempo)
        assert abs(cents(peak_hz(result, rate), hz)) < 5

    for floor in (0, 0.03):
        clicks = floor * noise(2 * rate)
        clicks[rate // 20 :: rate // 10] = 1
        result = with_room(layer, clicks)
        found = np.flatnonzero(np.abs(result) > 0.05)
        assert len(found) == 20 and result[found].min() > 0.99
        assert np.abs(found / rate - np.arange(0.05, 2, 0.1) / tempo).max() < 0.03


def test_a_slowed_clip_keeps_its_end():
    audio = np.concatenate([np.zeros(7960, "f"), np.ones(40, "f")])
    for layer_class in (fa.RandomTimeStretch, fa.RandomSpeed):
        result = with_room(layer_class(8000, 0.8, **WHOLE), audio)
        assert len(result) == 10000 and result[-35:-5].min() > 0.85


@pytest.mark.parametrize("tempo", [0.8, 0.93, 1.2])
def test_speed_equals_soxr(tempo):
    audio = scipy.signal.sosfilt(scipy.signal.butter(16, 0.45, output="sos"), noise(16000)).astype(
        "f"
    )
    expected = soxr.resample(audio, 16000 * tempo, 16000)
    result = with_room(fa.RandomSpeed(16000, tempo, **WHOLE), audio)
    assert len(result) == len(expected)
    assert db(np.mean((result - expected)[100:-100] ** 2) / np.mean(expected**2)) < -60


@pytest.mark.parametrize("tempo", [0.8, 1.05, 1.2, 2.0])
def test_speed_aliases_below_60_db(tempo):
    layer = fa.RandomSpeed(16000, tempo, **WHOLE)
    for hz in np.linspace(500, 7950, 25):
        result = with_room(layer, tone(hz, 1, 16000))[200:-200]
        frequencies, power = spectrum(result, 16000)
        stray = power[np.abs(frequencies - hz * tempo) > 20] if hz * tempo < 8000 else power
        assert (
            db(stray.sum() / spectrum(tone(1000, len(result) / 16000, 16000), 16000)[1].sum()) < -60
        )


@pytest.mark.real_data
@pytest.mark.parametrize("method", ["pitch", "stretch"])
def test_speech_fares_as_well_as_with_the_peers(real_data, method):
    """Praat's pitch tracker judges ours, Praat's own and audiomentations' on spoken digits."""
    import audiomentations
    import parselmouth
    from parselmouth.praat import call

    ratio, tempo = (2 ** (2 / 12), 1.0) if method == "pitch" else (1.0, 0.8)
    if method == "pitch":
        ours, peer = fa.RandomPitchShift(8000, 2, **WHOLE), audiomentations.PitchShift(2, 2, p=1)
    else:
        ours = fa.RandomTimeStretch(8000, tempo, **WHOLE)
        peer = audiomentations.TimeStretch(tempo, tempo, leave_length_unchanged=False, p=1)

    def sound(audio):
        return parselmouth.Sound(audio.astype(float), 8000)

    def judge(audio):
        pitch = call(sound(audio).to_pitch(), "Get quantile", 0, 0, 0.5, "Hertz")
        return pitch, call(sound(audio).to_harmonicity(), "Get mean", 0, 0)

    rows = []
    for path in sorted((real_data / "fsdd/recordings").glob("[0159]_*_[12].wav")):
        audio, _ = fa.load_audio(path)
        pitch, clarity = judge(audio)
        praat = call(sound(audio), "Change gender", 75, 600, ratio, pitch * ratio, 1, 1 / tempo)
        outputs = with_room(ours, audio), peer(audio, 8000), praat.values[0]
        rows.append([(abs(cents(p, pitch * ratio)), h - clarity) for p, h in map(judge, outputs)])
    (our_error, our_clarity), *peers = np.nanmedian(rows, axis=0)
    print(method, np.nanmedian(rows, axis=0).round(1).tolist())
    assert our_error < max(error for error, _ in peers) + 5
    assert our_clarity > min(0, *(clarity for _, clarity in peers)) - 1
