import keras
import librosa
import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, run_layer, tone

RAMP = np.arange(1, 101, dtype=np.float32)


def test_crops_reach_both_ends_and_short_clips_land_anywhere():
    lengths = np.tile([100, 20], 200)
    batch = {"audio": RAMP * (lengths[:, None] >= RAMP), "lengths": lengths}
    result = fa.RandomCrop(1000, 0.03).augment(batch, 0)
    long, short = result["audio"].numpy()[::2], result["audio"].numpy()[1::2]
    assert (np.diff(long) == 1).all() and long.min() == 1 and long.max() == 100
    assert set((short == 1).argmax(1)) == set(range(11)) and (short.sum(1) == 210).all()
    np.testing.assert_array_equal(short.argmax(1) + 1, result["lengths"][1::2])


def test_off_it_keeps_the_middle_or_pads_as_numpy_does():
    model = keras.Sequential([keras.Input((None,)), fa.RandomCrop(1000, 0.05)])
    assert model.output_shape == (None, 50)
    np.testing.assert_array_equal(model(RAMP[None])[0], RAMP[25:75])
    for fill, mode in (("silence", "constant"), ("repeat", "wrap")):
        np.testing.assert_array_equal(
            fa.CenterCrop(1000, 0.25, fill=fill)(RAMP), np.pad(RAMP, (0, 150), mode)
        )


def test_a_recipes_baseline_crops_too():
    recipe = fa.load_recipe({"stages": [{"crop": {"seconds": 0.5}}]})
    audio = noise(2, 80000)
    own, plain = (
        r.build(sample_rate=8000, seconds=10) for r in (recipe, recipe.without_augmentation())
    )
    np.testing.assert_array_equal(own(audio), plain(audio))
    assert np.min(own(audio)) > -90


@pytest.mark.slow
def test_trimming_equals_librosas():
    audio = np.concatenate([noise(1600) / 300, tone(400, 0.5, 8000), noise(2400) / 300])
    expected, _ = librosa.effects.trim(audio, top_db=30, frame_length=2, hop_length=1)
    result, _ = run_layer(fa.RandomTrim(8000, 30), audio)
    np.testing.assert_array_equal(result[1:], expected[: len(result) - 1])
    assert len(result) == 4000


def test_a_part_repeats_without_a_click():
    audio = np.pad(tone(97, 0.5, 8000), (0, 4000))
    result, drawn = fa.RandomRepeat(8000, 0.2, 2).augment_and_report(
        {"audio": audio, "lengths": 4000}, 0
    )
    start, result = int(drawn["start"][0]), result["audio"].numpy()
    part = audio[start : start + 800]
    expected = np.concatenate([audio[:start], part, part, audio[start:]])[:8000]
    assert np.sum(result != expected) <= 80
    assert np.abs(np.diff(result[:5600])).max() < 0.13 < np.abs(np.diff(expected[:5600])).max()


def test_channels_swap_with_their_targets_and_drop_without():
    audio = np.float32(np.ones((20, 50, 3)) * [1, 2, 3])
    batch = {"audio": audio, "targets": audio}
    swapped = fa.RandomChannels(probability=1).augment(batch | {"targets": audio[..., 0]}, 0)
    assert {tuple(row[0]) for row in swapped["audio"].numpy()} == {(2, 1, 3), (1, 3, 2), (3, 2, 1)}
    np.testing.assert_array_equal(swapped["targets"], audio[..., 0])
    dropped = fa.RandomChannels("drop", probability=1).augment(batch, 0)
    assert {tuple(row[0]) for row in dropped["audio"].numpy()} == {(0, 2, 3), (1, 0, 3), (1, 2, 0)}
    np.testing.assert_array_equal(dropped["targets"], audio)
    with pytest.raises(ValueError, match="one channel"):
        fa.RandomChannels().augment(audio[..., 0], 0)
