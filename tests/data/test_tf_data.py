import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import run_python

ONES = tf.data.Dataset.from_tensors(tf.ones(16))


def gains(dataset):
    return [float(audio[0]) for audio in dataset]


def test_a_parallel_map_never_repeats_a_draw():
    keras.utils.set_random_seed(0)
    dataset = ONES.repeat(500).map(
        fa.map_fn(fa.RandomGain((-40, 40), seed=0)), num_parallel_calls=8
    )
    assert len(set(gains(dataset) + gains(dataset))) >= 999


@pytest.mark.slow
def test_a_new_process_repeats_both_epochs():
    dataset = fa.augment_dataset(ONES.repeat(20), fa.RandomGain(), seed=0)
    here = gains(dataset) + gains(dataset)
    there = run_python(
        """
        import tensorflow as tf, fracaug_tf as fa
        ones = tf.data.Dataset.from_tensors(tf.ones(16)).repeat(20)
        dataset = fa.augment_dataset(ones, fa.RandomGain(), seed=0)
        print([float(audio[0]) for _ in range(2) for audio in dataset])
        """
    )
    assert len(set(here)) == 40 and there.strip() == str(here)


def test_repeating_a_dataset_gives_fresh_draws():
    dataset = fa.augment_dataset(ONES.repeat(5), fa.RandomGain(), seed=0)
    assert len(dataset) == 5 and len(set(gains(dataset.repeat(4)))) == 20


def test_two_layers_with_one_seed_choose_their_rows_independently():
    ones = tf.data.Dataset.from_tensors(tf.ones((2000, 16)))
    once = fa.augment_dataset(ones, fa.RandomGain(20, probability=0.5), seed=0)
    twice = fa.augment_dataset(once, fa.RandomGain(40, probability=0.5), seed=0)
    _, counts = np.unique(np.rint(next(iter(twice))[:, 0]), return_counts=True)
    np.testing.assert_allclose(counts / 2000, [0.25] * 4, atol=0.04)


def test_elements_keep_their_form():
    double, audio = fa.RandomGain(20 * np.log10(2)), tf.ones((2, 16))
    forms = [
        (audio, ["a", "b"]),
        (audio, [1, 2], [0.5, 1.0]),
        {"audio": audio, "id": [7, 8]},
        ({"audio": audio, "id": [7, 8]}, [1, 2]),
    ]
    for element in forms:
        source = tf.data.Dataset.from_tensors(element)
        for dataset in (source.map(fa.map_fn(double)), fa.augment_dataset(source, double)):
            assert dataset.element_spec == source.element_spec
            (result, *rest), (_, *given) = (
                tf.nest.flatten(next(iter(d))) for d in (dataset, source)
            )
            np.testing.assert_allclose(result, 2, rtol=1e-6)
            assert [part.numpy().tolist() for part in rest] == [
                part.numpy().tolist() for part in given
            ]


@pytest.mark.parametrize("options", [{"output_sequence_length": 4000}, {}, {"ragged": True}])
def test_keras_audio_datasets_work_as_they_come(tones, options):
    source = keras.utils.audio_dataset_from_directory(tones, batch_size=8, **options).take(2)
    layers = [fa.RandomSpeed(8000), fa.Spectrogram(256), fa.RandomFractionalMel(8000, 32)]
    for audio, labels in fa.augment_dataset(
        source, fa.Compose(layers[: 1 if "ragged" in options else 3])
    ):
        assert audio.shape[0] == labels.shape[0] == 8 and np.isfinite(tf.reduce_sum(audio))
        assert "ragged" in options or audio.shape[2:] == (32, 1)
