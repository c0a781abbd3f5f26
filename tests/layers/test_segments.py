import json

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import db, noise, peak_hz, run_layer, tone
from tests.layers.cases import make

RATE, FADE = 8000, 40
AUDIO = noise(5 * RATE)
KEEPING_LENGTH = [
    "time_mask",
    "time_reverse",
    "segment_swap",
    "volume",
    "pitch_shift",
    "background_noise",
    "speaker_insertion",
]
CHANGING_LENGTH = ["segment_removal", "time_stretch", "speed"]


def spans(drawn):
    return [(s, s + n) for s, n in zip(drawn["starts"], drawn["sizes"], strict=True) if n]


def core(start, end):
    return slice(start + FADE, end - FADE)


@pytest.mark.parametrize("name", KEEPING_LENGTH)
def test_samples_outside_the_intervals_are_unchanged(name):
    result, drawn = run_layer(make(name, interval_seconds=0.3), AUDIO, labels=0, speakers=0)
    outside = np.ones(len(AUDIO), bool)
    for start, end in spans(drawn):
        outside[start:end] = False
        assert (result[core(start, end)] != AUDIO[core(start, end)]).mean() > 0.99
    np.testing.assert_array_equal(result[outside], AUDIO[outside])


@pytest.mark.parametrize("name", CHANGING_LENGTH)
def test_samples_between_resized_intervals_are_only_moved(name):
    padded = np.pad(AUDIO, (0, RATE))
    result, drawn = run_layer(make(name, interval_seconds=0.3), padded, lengths=len(AUDIO))
    read = written = 0
    for index, (start, end) in enumerate(spans(drawn)):
        gap = AUDIO[read:start]
        np.testing.assert_array_equal(result[written:][: len(gap)][FADE:], gap[FADE:])
        new_size = round((end - start) / drawn["rate"][index]) if "rate" in drawn else 0
        read, written = end, written + len(gap) + new_size
    np.testing.assert_array_equal(result[written:][FADE:], AUDIO[read:][FADE:])


@pytest.mark.parametrize("name", [*KEEPING_LENGTH[:5], *CHANGING_LENGTH])
@pytest.mark.parametrize("coverage", [0.5, 0.97])
@pytest.mark.slow
def test_joins_do_not_click(name, coverage):
    sine = 0.5 * tone(100, 3.003, RATE)
    layer = make(name, interval_seconds=0.137, coverage=coverage)
    for seed in range(8):
        result, _ = run_layer(layer, sine, seed)
        assert np.abs(np.diff(result)).max() < 3 * np.abs(np.diff(sine)).max()


@pytest.mark.parametrize("name", KEEPING_LENGTH + CHANGING_LENGTH)
def test_a_clip_shorter_than_the_interval_is_still_augmented(name):
    audio = AUDIO[:1600]
    result, drawn = run_layer(make(name, interval_seconds=0.3), audio, labels=0, speakers=0)
    assert drawn["sizes"].sum() == (480 if name in ("segment_swap", "speaker_insertion") else 800)
    assert not np.array_equal(result, audio)


def test_intervals_stay_inside_each_clip():
    batch = {"audio": np.ones((2, 16000)), "lengths": [4000, 16000]}
    _, drawn = fa.RandomTimeMask(RATE, interval_seconds=0.1).augment_and_report(batch, 0)
    assert (drawn["sizes"].numpy().sum(axis=1) == [1600, 8000]).all()
    assert ((drawn["starts"] + drawn["sizes"]).numpy().max(axis=1) <= [4000, 16000]).all()


def test_mask_reverse_and_volume_do_what_they_say():
    for name in ("time_mask", "time_reverse", "volume"):
        result, drawn = run_layer(make(name, interval_seconds=0.3), AUDIO)
        for index, (start, end) in enumerate(spans(drawn)):
            piece = AUDIO[start:end]
            if name == "volume":
                expected = piece / np.abs(piece).max() * drawn["peak"][index]
            else:
                expected = piece[::-1] * (name == "time_reverse")
            np.testing.assert_allclose(result[core(start, end)], expected[FADE:-FADE], atol=1e-6)


def test_volume_leaves_silence_silent():
    assert not run_layer(fa.RandomVolume(RATE), np.zeros(RATE, "f"))[0].any()


def test_swapped_intervals_trade_places():
    result, drawn = run_layer(fa.RandomSegmentSwap(RATE), AUDIO)
    placed, partners = spans(drawn), drawn["partner"]
    assert len(placed) == 4
    for index, span in enumerate(placed):
        assert partners[index] != index and partners[partners[index]] == index
        np.testing.assert_array_equal(result[core(*span)], AUDIO[core(*placed[partners[index]])])


@pytest.mark.parametrize("noise_samples", [30000, 900])
def test_background_noise_has_its_snr_in_every_interval(noise_samples):
    bank = fa.Bank([noise(noise_samples, seed=1)], RATE)
    audio = AUDIO * np.linspace(0.1, 2, len(AUDIO), dtype="f")
    result, drawn = run_layer(fa.RandomBackgroundNoise(RATE, bank, interval_seconds=0.3), audio)
    for (start, end), snr in zip(spans(drawn), drawn["snr_db"], strict=True):
        signal, added = audio[start:end], (result - audio)[start:end]
        assert db(np.sum(signal**2) / np.sum(added**2)) == pytest.approx(snr, abs=0.01)


def test_long_noise_is_preferred_and_short_noise_loops_smoothly():
    short, long = tone(100, 0.2025, RATE), tone(2000, 2, RATE)
    for recordings, hz in (([short, long], 2000), ([short], 100)):
        layer = fa.RandomBackgroundNoise(RATE, fa.Bank(recordings, RATE), 0, interval_seconds=None)
        for seed in range(5):
            added = run_layer(layer, np.ones(RATE, "f"), seed)[0] - 1
            assert peak_hz(added, RATE) == pytest.approx(hz, abs=5)
    assert np.abs(np.diff(added)).max() < 3 * np.abs(added).max() * 2 * np.pi * 100 / RATE


def test_a_silent_noise_file_adds_nothing():
    layer = fa.RandomBackgroundNoise(RATE, fa.Bank([np.zeros(100)], RATE))
    np.testing.assert_array_equal(run_layer(layer, AUDIO)[0], AUDIO)


def coded_donors(speakers=(0, 1, 2)):
    """Each donor is a constant that spells its class and speaker."""
    pairs = [(label, speaker) for label in (0, 1) for speaker in speakers]
    clips = [fa.Recording(np.full(RATE, 10 * c + s + 1.0), c, s, 10 * c + s) for c, s in pairs]
    return fa.Bank(clips, RATE, ["north", "south"])


def test_inserted_speech_is_another_speakers_of_the_same_class():
    batch = {
        "audio": np.zeros((60, RATE)),
        "labels": np.arange(60) % 2,
        "speakers": np.arange(60) % 3,
    }
    codes = (
        np.rint(
            fa.RandomSpeakerInsertion(RATE, coded_donors())
            .augment(batch, 0)["audio"]
            .numpy()
            .max(1)
        )
        - 1
    )
    assert (codes // 10 == batch["labels"]).all() and (codes % 10 != batch["speakers"]).all()
    assert len(set(codes)) == 6


def test_missing_donors_are_reported():
    with pytest.raises(ValueError, match="north, south"):
        fa.RandomSpeakerInsertion(RATE, coded_donors([0]))
    layer = fa.RandomSpeakerInsertion(RATE, coded_donors())
    with pytest.raises(Exception, match="has no donor"):
        run_layer(layer, AUDIO, labels=5, speakers=0)
    with pytest.raises(ValueError, match="speakers"):
        run_layer(layer, AUDIO, labels=0)


def test_a_reloaded_layer_needs_its_bank_only_to_train():
    layer = make("background_noise")
    reloaded = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
    np.testing.assert_array_equal(reloaded(AUDIO), AUDIO)
    with pytest.raises(ValueError, match="attach"):
        reloaded.augment(AUDIO, 0)
    with pytest.raises(ValueError, match="sample_rate=8000"):
        reloaded.attach(fa.Bank([AUDIO], 44100))
    reloaded.attach(layer.bank)
    np.testing.assert_array_equal(reloaded.augment(AUDIO, 0), layer.augment(AUDIO, 0))


def test_what_follows_a_slowed_first_interval_is_whole():
    layer = fa.RandomSpeed(RATE, 0.25, coverage=0.5, interval_seconds=0.12)
    result, drawn = run_layer(layer, np.pad(AUDIO[:1920], (0, 4000)), lengths=1920)
    ((start, end),) = spans(drawn)
    assert start < end - start
    np.testing.assert_array_equal(
        result[start + 4 * (end - start) :][: 1920 - end], AUDIO[end:1920]
    )
