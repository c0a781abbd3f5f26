"""Keras's masks. One over time stands for `lengths`, and comes out following them."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf.layers.core import tracing
from fracaug_tf.layers.core.shapes import as_fields
from fracaug_tf.ops.tensors import dim, per_example


def _time_mask(layer: Any, mask: Any) -> Any:
    """The audio's mask, if it is `(batch, time, ...)`."""
    mask = mask.get("audio") if isinstance(mask, Mapping) else mask
    return None if layer.time_last or len(getattr(mask, "shape", ())) < 2 else mask


def through(layer: Any, run: Callable[[Any], Any], inputs: Any, mask: Any) -> Any:
    """`run(inputs)`, kept ahead of the masked end, with its own mask attached."""
    if (mask := _time_mask(layer, mask)) is None:
        return run(inputs)
    fields = as_fields(inputs, type(layer).__name__)
    mask = tf.cast(mask, tf.bool)
    kept = tf.reduce_any(mask, list(range(2, mask.shape.rank)))
    lengths = tf.reduce_max(tf.where(kept, tf.range(dim(kept, 1)) + 1, 0), axis=1)
    result = run({"lengths": lengths} | fields)

    new_lengths = tf.cast(result["lengths"], tf.int32)
    new_mask = tf.sequence_mask(new_lengths, dim(result["audio"], 1))
    if layer.gives == layer.takes:
        same = per_example(new_lengths == lengths, mask)
        new_mask = tf.where(same, mask, per_example(new_mask, mask))
    tracing.attach_mask(result["audio"], new_mask)
    return {key: result[key] for key in fields} if isinstance(inputs, Mapping) else result["audio"]


def declared(layer: Any, inputs: Any, mask: Any) -> Any:
    """The output's mask while a model is built. `through` gives its values."""
    own = _time_mask(layer, mask)
    if layer.gives == layer.takes or not keras.backend.is_keras_tensor(own):
        return mask
    audio = as_fields(inputs, type(layer).__name__)["audio"]
    symbol = keras.KerasTensor(layer.compute_output_shape(audio.shape)[:2], "bool")
    return dict(mask) | {"audio": symbol} if isinstance(mask, Mapping) else symbol
