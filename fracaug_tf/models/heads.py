"""The networks that follow a frozen encoder."""

import keras
from keras import layers

from fracaug_tf.models.muon import Muon


def linear_head(num_classes: int, input_shape: tuple[int]) -> keras.Model:
    """Logistic regression, with dropout on its input."""
    x = inputs = keras.Input(input_shape)
    x = layers.Dense(num_classes, kernel_initializer="zeros")(layers.Dropout(0.3)(x))
    return keras.Model(inputs, layers.Softmax(dtype="float32")(x), name="linear_head")


def edaudio_head(num_classes: int, input_shape: tuple[int]) -> keras.Model:
    """The head of the EDAudio authors' pipeline."""
    x = inputs = keras.Input(input_shape)
    for units in (256, 128):
        x = layers.Dropout(0.3)(layers.LeakyReLU()(layers.Dense(units)(x)))
    outputs = layers.Softmax(dtype="float32")(layers.Dense(num_classes)(x))
    return keras.Model(inputs, outputs, name="edaudio_head")


# A head is not compiled with these, or the trained model would store them.
OPTIMIZERS = {
    # Adam moves every weight alike, so a score moves in proportion to the width.
    "linear_head": lambda width: Muon(0.5 / width),
    "edaudio_head": lambda _: keras.optimizers.Adam(5e-4),
}
