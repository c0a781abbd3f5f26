import json
import re
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import contents, noise, tiny_model

FACTS = {
    "class_names": ["high", "low", "middle"],
    "sample_rate": 8000,
    "samples": 4000,
    "multi_label": False,
}


def interpreter(path):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(path))


def assert_exports_match(model, audio, folder):
    expected = model.predict(audio, verbose=0)
    fa.export(model, folder / "served")
    served = tf.saved_model.load(str(folder / "served"))
    np.testing.assert_allclose(served.serve(audio), expected, atol=1e-4)
    graph = served.signatures["serving_default"].graph.as_graph_def()
    ops = {node.op for function in graph.library.function for node in function.node_def}
    assert b"XlaMustCompile" not in (folder / "served/saved_model.pb").read_bytes()
    assert "Conv2D" in ops and not [op for op in ops if re.search("Random|Rng|Bitwise|FFT|Xla", op)]

    fa.export(model, folder / "model.tflite")
    lite = interpreter(folder / "model.tflite")
    ops = {op["op_name"] for op in lite._get_ops_details()}
    assert "CONV_2D" in ops and not [op for op in ops if re.search("Flex|RANDOM|CUSTOM|FFT", op)]
    lite.allocate_tensors()
    for clip, probabilities in zip(audio, expected, strict=True):
        lite.set_tensor(lite.get_input_details()[0]["index"], clip[None])
        lite.invoke()
        actual = lite.get_tensor(lite.get_output_details()[0]["index"])[0]
        np.testing.assert_allclose(actual, probabilities, atol=1e-4)


def test_a_trained_model_exports(trained, corpus, tmp_path):
    audio = np.stack([clip for clip, _ in corpus.waveforms()])[::9]
    assert_exports_match(fa.load_model(trained), audio, tmp_path)
    with pytest.raises(FileExistsError, match="overwrite"):
        fa.export(trained, tmp_path / "served")
    signature = tf.saved_model.load(str(tmp_path / "served")).signatures["serving_default"]
    assert signature(audio=audio)["probabilities"].shape == (len(audio), 3)
    with zipfile.ZipFile(tmp_path / "model.tflite") as packed:
        assert packed.read("labels.txt").decode().split() == FACTS["class_names"]
        assert json.loads(packed.read("info.json")) == FACTS
    assert json.loads((tmp_path / "served/assets.extra/info.json").read_text()) == FACTS


@pytest.mark.slow
def test_int8_holds_the_network_and_leaves_the_features(model, corpus, tones, tmp_path):
    audio = np.stack([clip for clip, _ in corpus.waveforms()])
    fa.export(model, tmp_path / "m.tflite", int8=tones)
    lite = interpreter(tmp_path / "m.tflite")
    kinds = {x["index"]: x["dtype"] for x in lite.get_tensor_details()}
    ops = {(op["op_name"], kinds[op["outputs"][0]]) for op in lite._get_ops_details()}
    assert {("CONV_2D", np.int8), ("LOG", np.float32)} <= ops and ("CONV_2D", np.float32) not in ops
    run = lite.get_signature_runner()
    found = np.concatenate([run(audio=clip[None])["probabilities"] for clip in audio])
    np.testing.assert_allclose(found, model.predict_on_batch(audio), atol=0.05)
    with pytest.raises(ValueError, match=r"must end in \.tflite"):
        fa.export(model, tmp_path / "m.onnx", int8=tones)


def test_onnx_matches_at_any_batch_size(model, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    fa.export(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for audio in (noise(1, 4000), noise(5, 4000)):
        (found,) = session.run(["probabilities"], {"audio": audio})
        np.testing.assert_allclose(found, model(audio), atol=1e-4)
    facts = session.get_modelmeta().custom_metadata_map
    assert {key: json.loads(facts[key]) for key in FACTS} == FACTS


def test_overwriting_an_export_keeps_the_users_files(tmp_path):
    def scaling(factor):
        weight = keras.initializers.Constant(factor)
        return keras.Sequential(
            [keras.Input((1,)), keras.layers.Dense(1, kernel_initializer=weight)]
        )

    fa.export(scaling(2), tmp_path / "out")
    scaling(3).save(tmp_path / "out/source.keras")
    for name in ("notes.txt", "assets/labels.txt", "variables/mine"):
        (tmp_path / "out" / name).write_text("mine")
    before = contents(tmp_path)
    fa.export(tmp_path / "out/source.keras", tmp_path / "out", overwrite=True)
    after = contents(tmp_path)
    assert after.keys() == before.keys() and after["out/source.keras"] == before["out/source.keras"]
    assert tf.saved_model.load(str(tmp_path / "out")).serve(tf.ones((1, 1))) == 3


@pytest.mark.parametrize("sizes", [(1024, 256, 40), (400, 160)])
def test_a_model_with_random_layers_exports(sizes, tmp_path):
    layers = [
        fa.RandomPitchShift(16000),
        fa.Spectrogram(*sizes),
        fa.RandomFractionalMel(16000, 40),
        fa.RandomFractionalMask(),
    ]
    model = keras.Sequential([keras.Input((24000,)), fa.Compose(layers), fa.paper_cnn(4)])
    assert_exports_match(model, noise(8, 24000), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["model", "saved"])
def test_the_stock_converter_takes_a_users_model_at_an_open_batch_size(route, tmp_path):
    layers = [fa.RandomGain(), fa.Spectrogram(400, 160), fa.RandomFractionalMel(16000, 40)]
    model = keras.Sequential([keras.Input((4000,)), *layers, tiny_model(3, (26, 40))])
    if route == "saved":
        model.export(str(tmp_path / "saved"))
        converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    else:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    lite, audio = interpreter(tmp_path / "m.tflite"), noise(3, 4000)
    lite.resize_tensor_input(given := lite.get_input_details()[0]["index"], audio.shape)
    lite.allocate_tensors()
    lite.set_tensor(given, audio)
    lite.invoke()
    found = lite.get_tensor(lite.get_output_details()[0]["index"])
    np.testing.assert_allclose(found, model(audio), atol=1e-3)
