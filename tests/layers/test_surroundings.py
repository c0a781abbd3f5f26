"""Layers among the rest of Keras and TensorFlow: masks, copies, traces, devices and processes."""

import copy
import logging
import os
import pickle
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise, run_python
from tests.layers.cases import make


class SeenMask(keras.layers.Layer):
    def call(self, inputs, mask=None):
        return keras.ops.cast(mask, "float32")

    def compute_mask(self, *_):
        return None

    def compute_output_shape(self, shape):
        return shape[:2]


def test_a_mask_passes_through_and_stands_for_lengths(tmp_path):
    mel = noise(2, 40, 16) + 3
    mel[0, 10:] = 0
    model = keras.Sequential(
        [keras.Input((None, 16)), keras.layers.Masking(), fa.SpecAugment(time_fraction=0.3)]
    )
    result = model(mel, training=True).numpy()
    assert (
        not result[0, 10:].any()
        and result[0, :10].min() > 2
        and (result != mel).any(axis=(1, 2)).all()
    )
    model.add(keras.layers.GRU(3))
    np.testing.assert_allclose(model.predict(mel, verbose=0)[0], model(mel[:1, :10])[0], atol=1e-6)
    functional = keras.Model(
        inputs := keras.Input((None, 16)), model.layers[2](model.layers[1](model.layers[0](inputs)))
    )
    functional.save(tmp_path / "m.keras")
    np.testing.assert_allclose(fa.load_model(tmp_path / "m.keras")(mel), model(mel), atol=1e-6)
    model.compile("sgd", "mse")
    assert np.isfinite(model.fit(mel, np.zeros((2, 3)), verbose=0).history["loss"][0])


def test_a_mask_follows_lengths_that_change():
    audio = noise(2, 4000, 1)
    audio[0, 2000:] = 0
    removal = fa.RandomSegmentRemoval(8000, interval_seconds=None)
    for layer, kept, full in (
        (removal, [1000, 2000], [2000, 4000]),
        (fa.Spectrogram(200, 100), [21, 41], [21, 41]),
    ):
        inputs = keras.Input((4000, 1))
        model = keras.Model(inputs, SeenMask()(layer(keras.layers.Masking()(inputs))))
        assert np.sum(model(audio, training=True), axis=1).tolist() == kept
        assert model.predict(audio, verbose=0).sum(axis=1).tolist() == full


def test_padding_in_front_is_kept_out_too():
    audio = np.pad(noise(1, 2000, 1), [(0, 0), (2000, 0), (0, 0)])
    shifted = fa.RandomShift(0.25)(keras.layers.Masking()(audio), training=True)
    np.testing.assert_array_equal(shifted[0, 2000:], np.roll(audio[0, 2000:], 500))
    np.testing.assert_array_equal(SeenMask()(shifted), audio[..., 0] != 0)
    frames = SeenMask()(fa.Spectrogram(200, 100)(keras.layers.Masking()(audio)))
    np.testing.assert_array_equal(frames[0], np.arange(41) >= 20)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), keras.models.clone_model]
)
@pytest.mark.slow
def test_copies_keep_the_bank(duplicate):
    layer, audio = fa.Compose([fa.OneOf([make("speaker_insertion")])]), noise(2, 2000)
    batch = {"audio": audio, "labels": [0, 1], "speakers": [0, 1]}
    noisy = make("background_noise")
    model = keras.Sequential([keras.Input((2000,)), keras.Sequential([noisy])])
    np.testing.assert_array_equal(
        duplicate(model).layers[0].layers[0].augment(audio, 0), noisy.augment(audio, 0)
    )
    twin = (
        fa.Compose.from_config(layer.get_config())
        if duplicate is keras.models.clone_model
        else duplicate(layer)
    )
    np.testing.assert_array_equal(twin.augment(batch, 0)["audio"], layer.augment(batch, 0)["audio"])


def test_a_saved_model_leaves_the_bank_out(tmp_path):
    keras.Sequential([keras.Input((2000,)), make("background_noise")]).save(tmp_path / "m.keras")
    assert fa.load_model(tmp_path / "m.keras").layers[0].bank is None


def test_a_keras_pipeline_augments_only_when_it_is_meant_to(tmp_path):
    pipeline, ones = keras.layers.Pipeline([fa.RandomGain(0), fa.RandomGain(20)]), tf.ones((1, 20))
    model = keras.Sequential([keras.Input((20,)), pipeline])
    traced = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec((1, 20)))
    for name, signature in (("plain", None), ("signed", traced)):
        tf.saved_model.save(model, str(tmp_path / name), signature)
        served = tf.saved_model.load(str(tmp_path / name)).signatures["serving_default"]
        np.testing.assert_array_equal(*served(ones).values(), ones)
    np.testing.assert_array_equal(model(ones), ones)
    mapped = tf.data.Dataset.from_tensors(ones).map(lambda x: pipeline(x))
    for augmented in (model(ones, training=True), pipeline(ones), *mapped):
        np.testing.assert_allclose(augmented, 10, rtol=1e-6)


def test_a_function_that_augments_on_purpose_can_be_saved(tmp_path):
    layer, module = fa.Compose([fa.RandomTimeMask(8000), fa.Spectrogram(64)]), tf.Module()
    module.augment = tf.function(layer.augment)
    expected = module.augment(audio := tf.constant(noise(2, 999)), seed := tf.constant(7))
    tf.saved_model.save(module, str(tmp_path))
    np.testing.assert_array_equal(tf.saved_model.load(str(tmp_path)).augment(audio, seed), expected)


def test_a_function_traced_without_a_flag_cannot_be_mapped_later():
    layer, ones = fa.RandomGain(20), tf.ones((1, 20))
    bare, off = tf.function(lambda x: layer(x)), tf.function(lambda x: layer(x, training=False))
    np.testing.assert_array_equal(bare(ones), off(ones))
    with pytest.raises(ValueError, match="say whether to augment"):
        tf.data.Dataset.from_tensors(ones).map(bare)
    np.testing.assert_array_equal(*tf.data.Dataset.from_tensors(ones).map(off), ones)


def test_a_model_compiled_whole_still_checks_for_donors():
    inputs = {
        "audio": keras.Input((2000,)),
        **{k: keras.Input((), dtype="int32") for k in ("labels", "speakers")},
    }
    model = keras.Model(inputs, keras.layers.Dense(1)(make("speaker_insertion")(inputs)["audio"]))
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile("sgd", "mse", jit_compile=True)
    batch = {"audio": noise(1, 2000), "labels": np.int32([5]), "speakers": np.int32([0])}
    with pytest.raises(tf.errors.InvalidArgumentError, match="has no donor"):
        model.fit(batch, np.zeros(1), verbose=0)


def test_a_plug_ins_gpu_is_not_given_to_xla(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: ["Metal"])
    monkeypatch.setattr(tf.test, "is_built_with_gpu_support", lambda: False)
    traced = tf.function(fa.RandomGain().augment).get_concrete_function(noise(1, 99), 0)
    compiled = [op for op in traced.graph.get_operations() if "_XlaMustCompile" in op.node_def.attr]
    assert compiled and all("CPU" in op.device for op in compiled)


def test_ops_outside_xla_multiply_on_the_cpu():
    traced = tf.function(fa.ops.power_spectrogram).get_concrete_function(tf.TensorSpec([2, 4000]))
    products = [op for op in traced.graph.get_operations() if "MatMul" in op.type]
    assert products and all("CPU" in op.device for op in products)


def test_tensorflows_logger_is_neither_filtered_nor_needed(caplog):
    assert not tf.get_logger().filters
    with caplog.at_level(logging.WARNING):
        for gain_db in range(8):
            fa.RandomGain(gain_db)(noise(2, 99), training=True)
    assert not re.search("retracing", caplog.text)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.slow
def test_forks_determinism_and_a_tensorflow_without_private_xla_ops():
    printed = run_python(
        """
        import os, signal, sys, numpy as np, tensorflow as tf
        sys.modules["tensorflow.compiler.tf2xla.python.xla"] = None
        import fracaug_tf as fa

        def in_a_fork():
            if not os.fork():
                signal.alarm(60)
                try:
                    louder = fa.RandomGain(20)(np.ones(99), training=True)
                    print(louder.numpy()[0].round(), flush=True)
                except RuntimeError as error:
                    print("spawn" in str(error), flush=True)
                os._exit(0)
            os.wait()

        in_a_fork()
        layer = fa.Compose([fa.RandomShift(), fa.Spectrogram(64), fa.RandomFractionalMel(8000, 8)])
        print(layer.augment(np.ones((2, 999)), 0).shape, flush=True)
        in_a_fork()

        tf.config.experimental.enable_op_determinism()
        ones, gain = tf.data.Dataset.from_tensors(tf.ones(16)).repeat(3), fa.RandomGain(seed=0)
        for dataset in (fa.augment_dataset(ones, gain), ones.map(fa.map_fn(gain))):
            print(len({float(x[0]) for _ in range(2) for x in dataset}))
        """
    )
    assert printed.splitlines() == ["10.0", "(2, 63, 8)", "True", "6", "6"]
