"""A small network for little data, which suits both speech and other sounds."""

import math
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from fracaug_tf.models.papers import CHANNELS_LAST

MOST_BANDS = 64
_RANGE_DB, _DB_PER_UNIT = 50.0, 20.0
_TEMPORAL_WIDTH, _TEXTURE_WIDTH = 64, 128
# Channels, kernel, and the strides in time and frequency.
_TEXTURE = ((24, 5, (2, 2)), (48, 3, (2, 2)), (96, 3, (2, 1)), (128, 3, (1, 2)))

_stored = keras.saving.register_keras_serializable("fracaug_tf")


@_stored
class RelativeLevels(layers.Layer):
    """`(batch, frames, bins)` as `num_bands` bands in two channels, whatever the input's level.

    The first is the height above a floor under the clip's own peak. The second is that without
    each band's mean, which takes off the colour of the microphone and the room.
    """

    def __init__(self, num_bands: int, log: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.num_bands, self.log = num_bands, log

    def call(self, mel: Any) -> Any:
        mel = mel if self.log else ops.log(ops.maximum(mel, 1e-10)) * (10 / math.log(10))
        height = ops.relu(mel - ops.max(mel, axis=(1, 2), keepdims=True) + _RANGE_DB) / _DB_PER_UNIT
        if mel.shape[2] != self.num_bands:
            height = ops.matmul(height, self._merging(ops.shape(mel)[2]))
        return ops.stack([height, height - ops.mean(height, axis=1, keepdims=True)], axis=-1)

    def _merging(self, bins: Any) -> Any:
        """Each bin's share of each band, where both divide the same span evenly."""
        count = ops.cast(bins, "float32")
        starts = ops.cast(ops.arange(bins), "float32")[:, None] * self.num_bands / count
        starts = starts - ops.arange(self.num_bands, dtype="float32")
        return ops.clip(starts + self.num_bands / count, 0, 1) - ops.clip(starts, 0, 1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:2], self.num_bands, 2)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "num_bands": self.num_bands, "log": self.log}


@_stored
class FusedBatchNormalization(layers.BatchNormalization):
    """Trains with TensorFlow's one kernel. Keras's many ops take a quarter of a CPU step more."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        usual = keras.backend.backend() == "tensorflow" and self.compute_dtype == "float32"
        if not (training and self.trainable and usual and mask is None):
            return super().call(inputs, training=training, mask=mask)
        is_image = len(inputs.shape) == 4
        outputs, *moments = tf.compat.v1.nn.fused_batch_norm(
            inputs if is_image else tf.expand_dims(inputs, 1),
            self.gamma,
            self.beta,
            epsilon=self.epsilon,
        )
        for moving, value in zip((self.moving_mean, self.moving_variance), moments, strict=True):
            moving.assign(self.momentum * moving + (1 - self.momentum) * value)
        return outputs if is_image else tf.squeeze(outputs, 1)


@_stored
class MeanAndDeviation(layers.Layer):
    """Sums up `(batch, frames, channels)` over time."""

    def call(self, inputs: Any) -> Any:
        mean = ops.mean(inputs, axis=1)
        variance = ops.mean(ops.square(inputs - mean[:, None]), axis=1)
        return ops.concatenate([mean, ops.sqrt(variance + 1e-4)], axis=-1)


def _normalised(layer_class: Any, x: Any, *sizes: Any) -> Any:
    x = layer_class(*sizes, padding="same", use_bias=False, **CHANNELS_LAST)(x)
    return FusedBatchNormalization(momentum=0.9)(x)


def _temporal(levels: Any) -> Any:
    """Knows where each band is, as speech needs."""
    x = layers.Reshape((-1, math.prod(levels.shape[2:])))(levels)
    x = layers.ReLU()(_normalised(layers.Conv1D, x, _TEMPORAL_WIDTH, 1))
    for _ in range(2):
        x = layers.AveragePooling1D(2, padding="same", **CHANNELS_LAST)(x)
        inner = layers.ReLU()(_normalised(layers.Conv1D, x, _TEMPORAL_WIDTH, 3))
        x = layers.ReLU()(x + _normalised(layers.Conv1D, inner, _TEMPORAL_WIDTH, 3))
    return x


def _texture(levels: Any) -> Any:
    """Finds a pattern at any pitch, as other sounds need."""
    x = levels
    for sizes in _TEXTURE:
        x = layers.ReLU()(_normalised(layers.Conv2D, x, *sizes))
    return layers.ReLU()(_normalised(layers.Conv1D, ops.mean(x, axis=2), _TEXTURE_WIDTH, 1))


def compact_cnn(
    num_classes: int = 10, *, input_shape: tuple = (None, None), log: bool = True
) -> keras.Model:
    """The default network: a branch over time and a branch over the image, whose scores are joined.

    It maps a log-Mel `(batch, frames, bands)` of any size to probabilities. It reads levels from
    each clip's own peak, so give it decibels as `Mel` makes them, not standardised ones.

    Args:
        num_classes: The number of outputs.
        input_shape: `(frames, bands)`, if they should be fixed. Over 64 bands are merged into 64.
        log: False takes Mel power.
    """
    inputs = keras.Input(input_shape)
    levels = RelativeLevels(min(input_shape[1] or MOST_BANDS, MOST_BANDS), log)(inputs)
    summaries = [MeanAndDeviation()(branch(levels)) for branch in (_temporal, _texture)]
    scores = [layers.Dense(num_classes)(layers.Dropout(0.1)(summary)) for summary in summaries]
    outputs = layers.Softmax(dtype="float32")(layers.Average()(scores))
    return keras.Model(inputs, outputs, name="compact_cnn")
