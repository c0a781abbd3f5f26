import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import contents, noise

pytestmark = pytest.mark.oldest


def interpreter(path):
    if tf.__version__.startswith("2.16"):
        return tf.lite.Interpreter(str(path))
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
