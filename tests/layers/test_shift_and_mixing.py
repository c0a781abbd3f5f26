import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise, run_layer


@pytest.mark.parametrize("fraction", [-1, -0.3, 0, 0.25])
def test_shift_rolls_within_the_clip(fraction):
    audio, delay = noise(1000), round(1000 * fraction)
    rolled, _ = run_layer(fa.RandomShift(fraction), np.pad(audio, (0, 300)), lengths=1000)
    np.testing.assert_array_equal(rolled, np.roll(audio, delay))
    moved, _ = run_layer(fa.RandomShift(fraction, rollover=False), audio)
    np.testing.assert_array_equal(moved, np.pad(audio, 1000)[1000 - delay :][:1000])


def test_specaugment_hides_whole_stripes_under_the_mean():
    image = noise(100, 50) + 3
    result, _ = run_layer(
        fa.SpecAugment(1, 1, 0.2, 0.1), np.pad(image, [(0, 30), (0, 0)]), lengths=100
    )
    hidden = result != image
    assert hidden.all(axis=1).sum() == 20 and hidden.all(axis=0).sum() == 5
    assert hidden.sum() == 20 * 50 + 5 * 80
    np.testing.assert_allclose(result[hidden], image.mean(), rtol=1e-5)


@pytest.mark.parametrize(
    "layer",
    [fa.MixUp(1.0, num_classes=8), fa.SpecMix(num_classes=8), fa.SpecMix("cutmix", num_classes=8)],
)
def test_labels_and_weights_are_mixed_as_the_data_is(layer):
    numbers = np.arange(8)
    images = np.broadcast_to(numbers[:, None, None], (8, 30, 20)).astype("f")
    source = tf.data.Dataset.from_tensors((images, numbers, numbers.astype("f")))
    x, y, weight = next(iter(fa.augment_dataset(source, layer, seed=1)))
    np.testing.assert_allclose(y.numpy().sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(y.numpy() @ numbers, x.numpy().mean(axis=(1, 2)), atol=1e-4)
    np.testing.assert_allclose(weight, y.numpy() @ numbers, atol=1e-5)
    assert ((y.numpy() > 0).sum(axis=1) == 2).all()
    _, plain, _ = next(iter(source.map(fa.map_fn(layer, training=False))))
    np.testing.assert_array_equal(plain, np.eye(8))


def test_mixing_inside_a_chain_reaches_across_the_whole_batch():
    layer = fa.Compose([fa.Spectrogram(), fa.Mel(), fa.MixUp(num_classes=12)])
    labels = layer.augment({"audio": noise(12, 70000), "labels": np.arange(12)}, 0)[
        "labels"
    ].numpy()
    rows, partners = np.nonzero(labels * (1 - np.eye(12)))
    assert np.abs(rows - partners).max() > 4


def test_mixing_without_usable_labels_is_refused():
    with pytest.raises(ValueError, match="labels must be mixed too"):
        fa.MixUp().augment(noise(4, 100), 0)
    with pytest.raises(ValueError, match="num_classes"):
        fa.MixUp().augment({"audio": noise(4, 100), "labels": [0, 1, 2, 3]}, 0)
    with pytest.raises(ValueError, match="labels must be one tensor"):
        fa.MixUp().augment({"audio": noise(4, 100), "labels": {"kind": np.eye(4)}}, 0)
    for layer, labels in ((fa.MixUp(), [0.0, 3, 1, 2]), (fa.MixUp(num_classes=4), [0, 0.5, 1, 2])):
        with pytest.raises(tf.errors.InvalidArgumentError, match="num_classes"):
            layer.augment({"audio": noise(4, 100), "labels": labels}, 0)


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_class_numbers_may_be_floats(shape):
    layer, numbers = fa.MixUp(num_classes=4), np.reshape([0, 3, 1, 2], shape)
    as_ints, as_floats = (
        layer.augment({"audio": noise(4, 99), "labels": x}, 0)["labels"]
        for x in (numbers, numbers * 1.0)
    )
    assert as_floats.shape == (4, 4)
    np.testing.assert_array_equal(as_floats, as_ints)
