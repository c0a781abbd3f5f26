import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise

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
    assert "Conv2D" in ops and not [op for op in ops if re.search("Random|Rng|Bitwise|FFT", op)]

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
