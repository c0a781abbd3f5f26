import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.models.compact import FusedBatchNormalization, RelativeLevels
from fracaug_tf.models.muon import Muon, orthogonal
from fracaug_tf.training.plan import Plan, Schedule
from tests.helpers import noise


def test_the_network_takes_any_size_and_ignores_the_level():
    model = fa.compact_cnn(3)
    for shape in [(128, 128), (259, 40), (1, 13)]:
        mel = 200 * noise(2, *shape)
        np.testing.assert_allclose(np.sum(model(mel), axis=1), 1, rtol=1e-5)
        np.testing.assert_allclose(model(mel - 20), model(mel + 90), atol=1e-5)
        assert np.abs(model(mel)[0] - model(mel)[1]).max() > 1e-4


def test_bands_are_merged_by_their_mean_and_power_is_read_as_decibels():
    mel = 50 * noise(2, 9, 12)
    height = (mel - mel.max(axis=(1, 2), keepdims=True) + 50) / 20
    expected = height.reshape(2, 9, 4, 3).mean(axis=3)
    np.testing.assert_allclose(RelativeLevels(4)(mel)[..., 0], expected, atol=1e-5)
    from_power = RelativeLevels(4, log=False)(10 ** (mel / 10))
    np.testing.assert_allclose(from_power[..., 1], expected - expected.mean(1)[:, None], atol=1e-5)


@pytest.mark.parametrize("shape", [(32, 50, 4), (32, 10, 6, 4)])
def test_fused_normalisation_equals_keras(shape):
    x, results = tf.constant(10 * noise(*shape) + 1), []
    for layer in (FusedBatchNormalization(momentum=0.9), keras.layers.BatchNormalization(-1, 0.9)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
            loss = tf.reduce_sum(y * noise(*shape, seed=1))
        results.append([y, *tape.gradient(loss, [x, *layer.trainable_variables]), layer(x)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_an_orthogonal_step_keeps_the_singular_vectors_and_evens_the_values():
    left, _, right = np.linalg.svd(matrix := noise(40, 8) * np.geomspace(1, 30, 8), False)
    values = left.T @ np.asarray(orthogonal(np.float32(matrix))) @ right.T
    np.testing.assert_allclose(values, np.eye(8), atol=0.35)
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-3)


def test_other_weights_follow_adamw_with_warm_up_and_a_cosine():
    done = (np.arange(20) + 0.5) / 20
    shares = np.where(done < 0.1, 10 * done, (1 + np.cos(np.pi * (done - 0.1) / 0.9)) / 2)
    ours, theirs = (keras.Variable(noise(5, 3)) for _ in range(2))
    muon, adamw = Muon(0.01, steps=20), keras.optimizers.AdamW(weight_decay=0.05)
    for step, share in enumerate(shares):
        adamw.learning_rate = 0.01 * share
        for optimizer, variable in ((muon, ours), (adamw, theirs)):
            optimizer.apply([tf.constant(noise(5, 3, seed=step))], [variable])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-4)
    assert np.abs(ours.numpy() - noise(5, 3)).max() > 0.02


def test_the_budget_grows_with_the_data_and_a_trial_gets_a_third(corpus):
    split, recipe = corpus.split(), fa.load_recipe("paper_3_3")

    def steps(clips, **schedule):
        train = split.train.subset(np.arange(clips) % len(split.train))
        return Plan(split._replace(train=train), recipe, Schedule(**schedule)).steps

    assert steps(40) == steps(40, per_copy=True) == 3 * steps(40, trial=True) >= 1000
    assert steps(40) < steps(3000) < steps(100_000) >= 10 * 100_000 / 32
    assert steps(40, epochs=3) == 6 and steps(40, model="paper_cnn") == 60


def test_a_function_that_holds_the_network_gives_it_plain_decibels(corpus):
    def build(num_classes):
        return keras.Sequential([keras.Input((None, None)), fa.compact_cnn(num_classes)])

    network = Plan(corpus.split(), fa.Recipe(), Schedule(build)).network((-30.0, 400.0))
    mel = 200 * noise(2, *network.input_shape[1:])
    np.testing.assert_allclose(network(mel), network.layers[-1](mel), atol=1e-6)
    assert isinstance(network.optimizer, Muon)


@pytest.mark.parametrize("rate", [4000, 8000, 16000, 22050, 48000, 250_000])
@pytest.mark.parametrize("seconds", [0.1, 1, 10])
def test_its_features_are_small_and_have_no_empty_band(rate, seconds):
    transform, mel = fa.Recipe().build(sample_rate=rate, seconds=seconds, compact=True).layers
    assert 40 <= transform.output_steps(round(rate * seconds)) <= 256
    assert mel.num_mels <= 64 and not mel.scale(None).empty_bands()


@pytest.mark.slow
def test_a_trained_model_is_deaf_to_the_level(trained, corpus):
    model = fa.load_model(trained)
    audio = np.stack([clip for clip, _ in corpus.split().test.waveforms()])
    for factor in (0.1, 32768):
        np.testing.assert_allclose(model(factor * audio), model(audio), atol=1e-3)
