"""The networks of the fractional-augmentation paper."""

import math
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf.layers.core.tracing import where_xla_runs
from fracaug_tf.ops import hashing

# The paper's "weight decay 1e-3" is added to the gradient, which is an L2 penalty of half that.
_PENALTY = 5e-4
# The least that survives three unpadded 3x3 convolutions and two 3x3 poolings.
_SMALLEST_CNN_INPUT = 35
# Whatever Keras's global setting is.
CHANNELS_LAST = {"data_format": "channels_last"}


@keras.saving.register_keras_serializable("fracaug_tf")
class AsImage(keras.layers.Layer):
    """Adds a channel axis to `(batch, frames, bins)`, and pads each side up to `smallest`."""

    def __init__(self, smallest: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.smallest = smallest

    def call(self, inputs: Any) -> Any:
        sizes = keras.ops.shape(inputs)[1:]
        if all(isinstance(size, int) for size in sizes):
            missing = [max(self.smallest - size, 0) for size in sizes]
        else:
            missing = [keras.ops.maximum(self.smallest - size, 0) for size in sizes]
        if not all(isinstance(size, int) and size == 0 for size in missing):
            inputs = keras.ops.pad(inputs, [[0, 0], [0, missing[0]], [0, missing[1]]])
        return keras.ops.expand_dims(inputs, -1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], *(size and max(size, self.smallest) for size in input_shape[1:]), 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"smallest": self.smallest}


@tf.function(jit_compile=True, autograph=False)
def _dropout_factors(seed: tf.Tensor, count: Any, size: Any, rate: Any, dtype: str) -> tf.Tensor:
    seed = tf.cast(seed, tf.uint64)
    keys = hashing.mix(hashing.mix(hashing.mix(seed[0], 0), seed[1]), tf.range(count))
    kept = hashing.to_uniform(hashing.mix(keys[:, None], tf.range(size))) >= rate
    return tf.cast(tf.where(kept, 1 / (1 - rate), 0.0), dtype)


@keras.saving.register_keras_serializable("fracaug_tf")
class HashedDropout(keras.layers.Dropout):
    """Dropout drawn from our hash, because TensorFlow's generator takes much of a CPU step."""

    def call(self, inputs: Any, training: bool | None = False) -> Any:
        sizes = tuple(inputs.shape[1:])
        # Sizes that vary would each be compiled.
        if not (training and keras.backend.backend() == "tensorflow" and all(sizes)):
            return super().call(inputs, training=training)
        seed, shape = self.seed_generator.next(), tf.shape(inputs)
        size, rate = tf.constant(math.prod(sizes)), tf.constant(self.rate, tf.float32)
        with where_xla_runs():
            factors = _dropout_factors(seed, shape[0], size, rate, inputs.dtype.name)
        return inputs * tf.reshape(factors, shape)


def _penalised(layer_class: Any, *args: Any, **kwargs: Any) -> keras.layers.Layer:
    penalty = keras.regularizers.L2(_PENALTY)
    return layer_class(*args, kernel_regularizer=penalty, bias_regularizer=penalty, **kwargs)


def _classify(features: Any, num_classes: int) -> Any:
    dense = _penalised(keras.layers.Dense, num_classes, activation="softmax", dtype="float32")
    return dense(features)


def paper_cnn(
    num_classes: int = 10, *, dense_units: int = 64, input_shape: tuple = (None, None)
) -> keras.Model:
    """The paper's CNN: 92,202 parameters with ten classes.

    It maps `(batch, frames, bins)` of any size to probabilities; a side under 35 is zero-padded.

    Args:
        num_classes: The number of outputs.
        dense_units: 256 gives the paper's larger variant.
        input_shape: `(frames, bins)`, if they should be fixed.
    """
    inputs = keras.Input(input_shape)
    x = AsImage(_SMALLEST_CNN_INPUT)(inputs)
    for channels in (16, 64, 128):
        x = _penalised(keras.layers.Conv2D, channels, 3, **CHANNELS_LAST)(x)
        if channels < 128:
            x = keras.layers.MaxPooling2D(3, **CHANNELS_LAST)(x)
        x = HashedDropout(0.3)(keras.layers.ReLU()(x))
    x = keras.layers.GlobalAveragePooling2D(**CHANNELS_LAST)(x)
    x = keras.layers.Dropout(0.5)(_penalised(keras.layers.Dense, dense_units, "relu")(x))
    return keras.Model(inputs, _classify(x, num_classes), name="paper_cnn")


def _normalised_convolution(x: Any, channels: int, size: int, stride: int = 1) -> Any:
    x = _penalised(
        keras.layers.Conv2D, channels, size, stride, "same", use_bias=False, **CHANNELS_LAST
    )(x)
    return keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)


def resnet18(num_classes: int = 10, *, input_shape: tuple = (None, None)) -> keras.Model:
    """ResNet-18 behind a 3x3 convolution from one channel to three, as in the paper.

    It maps `(batch, frames, bins)` to probabilities, and starts from random weights.
    """
    inputs = keras.Input(input_shape)
    x = _penalised(keras.layers.Conv2D, 3, 3, padding="same", **CHANNELS_LAST)(AsImage()(inputs))
    x = keras.layers.ReLU()(_normalised_convolution(x, 64, 7, 2))
    x = keras.layers.MaxPooling2D(3, 2, "same", **CHANNELS_LAST)(x)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // x.shape[-1]
        shortcut = x if stride == 1 else _normalised_convolution(x, channels, 1, stride)
        x = keras.layers.ReLU()(_normalised_convolution(x, channels, 3, stride))
        x = keras.layers.ReLU()(_normalised_convolution(x, channels, 3) + shortcut)
    x = keras.layers.GlobalAveragePooling2D(**CHANNELS_LAST)(x)
    return keras.Model(inputs, _classify(x, num_classes), name="resnet18")
