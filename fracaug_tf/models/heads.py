"""The networks that follow a frozen encoder."""

import keras
from keras import layers

from fracaug_tf.models.muon import Muon


def linear_head(num_classes: int, input_shape: tuple[int]) -> keras.Model:
    """Logistic regression, with dropout on its input."""
    x = inputs = keras.Input(input_shape)
    x = layers.Dense(num_classes, kernel_initializer="zeros")(layers.Dropout(0.3)(x))
    head = keras.Model(inputs, layers.Softmax(dtype="float32")(x), name="linear_head")
    head.compile(Muon(1e-3))
    return head


def edaudio_head(num_classes: int, input_shape: tuple[int]) -> keras.Model:
    """The head and the optimiser of the EDAudio authors' pipeline."""
    x = inputs = keras.Input(input_shape)
    for units in (256, 128):
        x = layers.Dropout(0.3)(layers.LeakyReLU()(layers.Dense(units)(x)))
    outputs = layers.Softmax(dtype="float32")(layers.Dense(num_classes)(x))
    head = keras.Model(inputs, outputs, name="edaudio_head")
    head.compile(keras.optimizers.Adam(5e-4))
    return head
