"""Keras's masks. One over time stands for `lengths`, and comes out following them."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf.layers.core import tracing
from fracaug_tf.layers.core.shapes import FOLLOWERS, Batch, BatchFunction
from fracaug_tf.ops.tensors import Size, dim, per_example


def time_mask(layer: Any, mask: Any) -> Any:
    """The audio's mask, if it is `(batch, time, ...)`."""
    mask = mask.get("audio") if isinstance(mask, Mapping) else mask
    return None if layer.time_last or len(getattr(mask, "shape", ())) < 2 else mask


def _rolled(values: tf.Tensor, delay: tf.Tensor) -> tf.Tensor:
    steps = dim(values, 1)
    return tf.gather(values, (tf.range(steps) - delay[:, None]) % steps, batch_dims=1)


def _in_steps_of(delay: tf.Tensor, steps: Size, other_steps: Size) -> tf.Tensor:
    return tf.cast(tf.round(tf.cast(delay, tf.float64) * (other_steps / steps)), tf.int32)


def _all_rolled(fields: Batch, delay: tf.Tensor) -> Batch:
    timed = {
        key: tf.convert_to_tensor(fields[key]) for key in ("audio", *FOLLOWERS) if key in fields
    }
    steps = dim(timed["audio"], 1)
    return fields | {
        key: _rolled(part, _in_steps_of(delay, steps, dim(part, 1))) for key, part in timed.items()
    }


def _keeps_shape(layer: Any) -> bool:
    return layer.gives == layer.takes and not any(inner.fixed_samples for inner in layer.walk())


def through(layer: Any, run: BatchFunction, fields: Batch, mask: Any) -> Batch:
    """`run(fields)`, kept between the masked ends, and with its own `mask`."""
    if mask is None:
        return run(fields)
    mask = tf.cast(mask, tf.bool)
    kept = tf.reduce_any(mask, list(range(2, mask.shape.rank)))
    first = tf.argmax(kept, axis=1, output_type=tf.int32)
    lengths = tf.reduce_max(tf.where(kept, tf.range(dim(kept, 1)) + 1, 0), axis=1) - first
    # The layers expect padding at the end, so any in front goes there for the while.
    result = run({"lengths": lengths} | _all_rolled(fields, -first))

    new_lengths, steps = tf.cast(result["lengths"], tf.int32), dim(result["audio"], 1)
    delay = tf.minimum(_in_steps_of(first, dim(kept, 1), steps), steps - new_lengths)
    new_mask = _rolled(tf.sequence_mask(new_lengths, steps), delay)
    if _keeps_shape(layer):
        same = per_example(new_lengths == lengths, mask)
        new_mask = tf.where(same, mask, per_example(new_mask, mask))
    return _all_rolled({key: result[key] for key in fields}, delay) | {"mask": new_mask}


@keras.saving.register_keras_serializable("fracaug_tf")
class AttachedMask(keras.Operation):
    """The mask that `through` attached. Some Keras releases wire masks into a model's graph."""

    def __init__(self, shape: tuple, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = tuple(shape)

    def call(self, audio: Any) -> Any:
        return tracing.attached_mask(audio)

    def compute_output_spec(self, audio: Any) -> keras.KerasTensor:
        return keras.KerasTensor(self.shape, "bool")


def declare(layer: Any, outputs: Any) -> None:
    """While a model is built, replaces the input's mask, which Keras passed on, with our own."""
    audio = outputs["audio"] if isinstance(outputs, Mapping) else outputs
    mask = time_mask(layer, tracing.attached_mask(audio))
    if keras.backend.is_keras_tensor(audio) and mask is not None:
        shape = mask.shape if _keeps_shape(layer) else audio.shape[:2]
        tracing.attach_mask(audio, AttachedMask(shape)(audio))
