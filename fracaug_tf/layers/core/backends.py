"""Runs the layers' TensorFlow maths on the tensors of Keras's other backends."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Function = Callable[[Any], Any]


def is_foreign() -> bool:
    """Whether the caller holds JAX or PyTorch tensors. A tf.data map never does."""
    return keras.backend.backend() != "tensorflow" and tf.executing_eagerly()


def call(function: Function, arguments: Any) -> Any:
    """`function` on a tree of the backend's tensors, with its gradient."""
    bridge = {"jax": _from_jax, "torch": _from_torch}.get(keras.backend.backend(), _through_numpy)
    return bridge(function, arguments)


def _to_tensorflow(value: Any) -> tf.Tensor:
    if hasattr(value, "detach") and value.dtype.itemsize == 4:
        value = value.detach().cpu().numpy()  # Keras would copy it.
    elif keras.ops.is_tensor(value):
        value = keras.ops.convert_to_numpy(value)
    return tf.convert_to_tensor(value)


def _to_backend(value: tf.Tensor) -> Any:
    if keras.backend.backend() == "torch" and value.dtype == tf.float32 and "CPU" in value.device:
        import torch

        return keras.ops.convert_to_tensor(
            torch.from_dlpack(tf.experimental.dlpack.to_dlpack(value))
        )
    return keras.ops.convert_to_tensor(np.array(value))


def _through_numpy(function: Function, arguments: Any) -> Any:
    result = function(tf.nest.map_structure(_to_tensorflow, arguments))
    return tf.nest.map_structure(_to_backend, result)


def _from_jax(function: Function, arguments: Any) -> Any:
    import jax
    from jax.experimental import jax2tf

    if not any(isinstance(leaf, jax.core.Tracer) for leaf in tf.nest.flatten(arguments)):
        return _through_numpy(function, arguments)
    return jax2tf.call_tf(function, has_side_effects=False)(arguments)


def _from_torch(function: Function, arguments: Any) -> Any:
    import torch

    leaves = tf.nest.flatten(arguments)
    places = [n for n, leaf in enumerate(leaves) if getattr(leaf, "requires_grad", False)]
    if not (places and torch.is_grad_enabled()):
        return _through_numpy(function, arguments)
    converted = list(map(_to_tensorflow, leaves))
    watched = [converted[n] for n in places]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(watched)
        result = function(tf.nest.pack_sequence_as(arguments, converted))
    outputs = tf.nest.flatten(result)

    class Bridge(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *inputs: Any) -> tuple:
            return tuple(map(_to_backend, outputs))

        @staticmethod
        def backward(context: Any, *upstream: Any) -> tuple:
            real = [n for n, output in enumerate(outputs) if output.dtype.is_floating]
            slopes = tape.gradient(
                [outputs[n] for n in real],
                watched,
                [_to_tensorflow(upstream[n]) for n in real],
                tf.UnconnectedGradients.ZERO,
            )
            return tuple(_to_backend(tf.convert_to_tensor(slope)) for slope in slopes)

    return tf.nest.pack_sequence_as(result, Bridge.apply(*(leaves[n] for n in places)))
