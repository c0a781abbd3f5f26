"""Targets and frame labels through chains of layers, and through datasets."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise, tone

RATE = 8000


def events(count=6, samples=16000, frames=100):
    """One burst in each row, and the frames that it fills."""
    size, audio, labels = (
        samples // frames,
        np.zeros((count, samples)),
        np.zeros((count, frames, 1)),
    )
    for row in range(count):
        first, last = frames * (2 + row % 3) // 10, frames * (5 + row % 3) // 10
        audio[row, first * size : last * size] = tone(400, 3, RATE)[: (last - first) * size]
        labels[row, first:last] = 1
    return np.float32(audio), np.float32(labels)


@pytest.fixture(scope="module")
def movers():
    short = {"interval_seconds": 0.25}
    return fa.Compose(
        [
            fa.RandomShift(rollover=False),
            fa.OneOf([fa.RandomSpeed(RATE, **short), fa.RandomTimeStretch(RATE, **short)]),
            fa.RandomSegmentRemoval(RATE, coverage=0.15, probability=0.5, **short),
            fa.RandomCrop(RATE, 1.5),
        ]
    )


@pytest.mark.parametrize("known", [True, False])
def test_labels_at_their_own_rate_still_mark_the_sound(movers, known):
    audio, labels = events()
    batch = {"audio": audio, "frame_labels": labels}
    specs = {"audio": tf.TensorSpec([None, None]), "frame_labels": tf.TensorSpec([None, None, 1])}
    run = lambda x: movers.augment(x, 3)  # noqa: E731
    result = (run if known else tf.function(run, input_signature=[specs]))(batch)
    assert result["audio"].shape == (6, 12000) and result["frame_labels"].shape == (6, 75, 1)
    filled = 2 * np.mean(result["audio"].numpy().reshape(6, 75, -1) ** 2, axis=2)
    assert (
        np.abs(result["frame_labels"].numpy()[..., 0] - filled).max() < 0.75 and filled.sum() > 100
    )
    assert np.sum(np.abs(labels[:, :75, 0] - filled) > 0.9) > 50


def test_a_pair_differs_only_by_what_was_added():
    clean = events()[0]
    layer = fa.Compose([fa.RandomGain(), fa.RandomPolarity(), fa.RandomTimeReverse(RATE)])
    hiss = noise(*clean.shape)
    pair = layer.augment({"audio": clean + hiss, "targets": clean}, 1)
    np.testing.assert_allclose(pair["audio"] - pair["targets"], layer.augment(hiss, 1), atol=1e-5)


@pytest.mark.parametrize("frames", [25, 400])
def test_both_follow_through_a_spectrogram(frames):
    audio, labels = events(frames=400)
    labels = labels[:, 200 // frames :: 400 // frames]
    features = [fa.Spectrogram(256, 100), fa.Mel(RATE, 24)]
    moves = [fa.RandomMelTempo(), fa.RandomMelShift(rollover=False)]
    layer = fa.Compose([fa.RandomShift(), *features, *moves, fa.RandomMelNoise(snr_db=20)])
    result = layer.augment({"audio": audio, "targets": audio, "frame_labels": labels}, 0)
    clean = fa.Compose([fa.RandomShift(), *features, *moves]).augment(audio, 0)
    np.testing.assert_allclose(result["targets"], clean, atol=1e-2)
    assert np.abs(result["audio"] - clean).max() > 20
    at_labels = ((np.arange(frames) + 0.5) / frames * clean.shape[1]).astype(int)
    heard = clean.numpy().max(axis=2)[:, at_labels] > clean.numpy().max() - 6
    assert np.mean(heard == result["frame_labels"].numpy()[..., 0]) > 0.97


def test_labels_follow_the_frames_that_a_spectrogram_keeps():
    labels = np.arange(100)[None]
    layer = fa.Spectrogram(128, 40, num_frames=60, crop_frames=True)
    kept = layer({"audio": noise(1, 3960), "frame_labels": labels})["frame_labels"]
    np.testing.assert_array_equal(kept[0], ((np.arange(100) + 0.5) * 0.6).astype(int))


def test_they_follow_behind_a_mask_in_front():
    audio = np.float32([[0] * 10 + list(range(1, 21))])[..., None]
    masked = keras.layers.Masking()(audio)
    fields = {"audio": masked, "targets": audio, "frame_labels": audio}
    result = fa.RandomShift(0.25)(fields, training=True)
    assert result["audio"][0, 10, 0] == 16
    for key in ("targets", "frame_labels"):
        np.testing.assert_array_equal(result[key], result["audio"])


def test_mixing_blends_frame_labels_by_the_audios_shares():
    images = np.float32(np.eye(2)[:, 0, None, None] * np.ones((2, 40, 16)))
    labels = np.tile(np.eye(2, dtype=np.int32)[:, None], (1, 40, 1))
    for layer in (fa.MixUp(alpha=4), fa.SpecMix()):
        result = layer.augment({"audio": images, "frame_labels": labels}, 2)
        np.testing.assert_allclose(
            result["frame_labels"][..., 0], np.mean(result["audio"], 2), atol=1e-6
        )
        assert np.abs(result["audio"] - images).max() > 0.1


def test_a_dataset_says_what_y_is():
    audio, labels = events()
    layer = fa.RandomShift(0.1)
    pairs = tf.data.Dataset.from_tensors((audio, audio))
    x, y = next(iter(fa.augment_dataset(pairs, layer, y="targets")))
    np.testing.assert_array_equal(y, np.roll(audio, 1600, 1))
    np.testing.assert_array_equal(x, y)

    weighted = tf.data.Dataset.from_tensor_slices((audio, labels, labels[..., 0]))
    _, y, weights = next(iter(weighted.map(fa.map_fn(layer, y="frame_labels"))))
    np.testing.assert_array_equal(y, np.roll(labels[0], 10, 0))
    np.testing.assert_array_equal(weights, y[:, 0])
    np.testing.assert_array_equal(next(iter(pairs.map(fa.map_fn(layer, y="labels"))))[1], audio)


def test_a_y_with_a_time_axis_must_be_explained():
    audio, labels = events()
    shift = fa.RandomShift()

    def first(y, layer=shift):
        return next(iter(fa.augment_dataset(tf.data.Dataset.from_tensors((audio, y)), layer)))[1]

    for y in (audio, labels, labels[..., 0], np.int32(labels[..., 0]) * 3, {"events": labels}):
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="what it is"):
            first(y)
    with pytest.raises(ValueError, match="what it is"):
        tf.data.Dataset.from_tensors((audio, labels)).map(fa.map_fn(fa.RandomCrop(RATE), False))
    tags = np.eye(6, 50) + np.eye(6, 50, 1) + np.eye(6, 50, 30)
    for y in (np.arange(6), np.eye(6, 50) * 0.9 + 0.002, tags):
        np.testing.assert_array_equal(first(y), y)
    np.testing.assert_array_equal(first(audio, fa.RandomClipping()), audio)


@pytest.mark.parametrize(
    ("layer", "fields", "cause"),
    [
        (fa.RandomShift(), {"targets": noise(2, 900)}, "audio's shape"),
        (fa.RandomShift(), {"frame_labels": np.zeros(2)}, "batch, frames"),
        (fa.MixUp(), {"frame_labels": np.zeros((2, 10), int)}, "each class a column"),
    ],
)
def test_what_cannot_follow_is_refused(layer, fields, cause):
    with pytest.raises(ValueError, match=cause):
        layer.augment({"audio": noise(2, 1000)} | fields, 0)


def test_a_users_layer_must_say_what_follows():
    class Backwards(fa.RandomLayer):
        def sample(self, draws, batch):
            return {}

        def transform(self, batch, parameters):
            return {"audio": batch["audio"][..., ::-1]}

    with pytest.raises(ValueError, match="follows"):
        Backwards().augment({"audio": noise(2, 100), "targets": noise(2, 100)}, 0)
