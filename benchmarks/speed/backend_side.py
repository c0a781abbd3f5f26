"""A training step through our layers, on the backend that `KERAS_BACKEND` names."""

import keras
import numpy as np

from benchmarks.speed import cases
from benchmarks.speed.tensorflow_side import make_layer


def prepare(work):
    """The network is one weight, so that the layers and the bridge take nearly all of the time."""
    audio = cases.inputs(work)[0]
    inputs = keras.Input(audio.shape[1:])
    level = keras.ops.mean(make_layer(work.name, work.seconds)(inputs), axis=1, keepdims=True)
    model = keras.Model(inputs, keras.layers.Dense(1, use_bias=False)(level))
    model.compile("sgd", "mse")
    audio, wanted = map(keras.ops.convert_to_tensor, (audio, np.zeros((len(audio), 1), np.float32)))
    return lambda: model.train_on_batch(audio, wanted), work.batch
