"""Every private XLA call. Without them, importing and the plain methods still work."""

import functools
import importlib
from typing import Any

import tensorflow as tf

_OPS = "tensorflow.compiler.tf2xla.python.xla"
_MESSAGES = "tensorflow.compiler.xla.xla_data_pb2"


@functools.cache
def _modules() -> tuple[Any, Any] | None:
    try:
        return importlib.import_module(_OPS), importlib.import_module(_MESSAGES)
    except ImportError:
        return None


def _required() -> tuple[Any, Any]:
    if (modules := _modules()) is None:
        raise ImportError(
            f"This method needs XLA's own ops, which TensorFlow {tf.__version__} does not offer. "
            "Upgrade fracaug_tf, or install an earlier TensorFlow."
        )
    return modules


def is_compiling() -> bool:
    """Whether the ops being traced will go through XLA."""
    probe = getattr(getattr(tf, "__internal__", None), "get_enclosing_xla_context", None)
    return probe is not None and probe() is not None


def barrier(tensor: tf.Tensor) -> tf.Tensor:
    """`tensor`, which XLA may not fuse into its readers."""
    if not (is_compiling() and _modules()):
        return tensor

    def stored(value: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(_required()[0].optimization_barrier(value)[0], value.shape)

    if not tensor.dtype.is_floating:
        return stored(tensor)
    return tf.custom_gradient(lambda value: (stored(value), tf.identity))(tensor)


def matmul(left: Any, right: Any) -> tf.Tensor:
    """A matrix product in full float32, on every device.

    NVIDIA GPUs keep 10 bits of each factor by default, which buries a spectrum's quiet bins. Only
    XLA takes a precision per product, so outside it the CPU multiplies. `right` is one matrix, or
    has the leading axes of `left`.
    """
    left, right = tf.convert_to_tensor(left), tf.convert_to_tensor(right)
    if not (is_compiling() and _modules()):
        with tf.device("CPU:0"):
            return tf.matmul(left, right)
    ops, messages = _required()
    shared = list(range(right.shape.rank - 2))
    axes = messages.DotDimensionNumbers(
        lhs_contracting_dimensions=[left.shape.rank - 1],
        rhs_contracting_dimensions=[len(shared)],
        lhs_batch_dimensions=shared,
        rhs_batch_dimensions=shared,
    )
    precision = messages.PrecisionConfig(operand_precision=[messages.PrecisionConfig.HIGHEST] * 2)

    @tf.custom_gradient
    def product(a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_b = tf.matmul(a, upstream, transpose_a=True)
            spread = list(range(a.shape.rank - b.shape.rank))
            return tf.matmul(upstream, b, transpose_b=True), tf.reduce_sum(of_b, spread)

        result = ops.dot_general(a, b, axes, precision)
        return tf.ensure_shape(result, [*a.shape[:-1], b.shape[-1]]), gradients

    return product(left, right)


def gather_slices(values: tf.Tensor, starts: tf.Tensor, size: Any) -> tf.Tensor:
    """`size` of the flat `values` from each of `starts`, whose last axis has length 1."""
    ops, messages = _required()
    rank = starts.shape.rank - 1
    axes = messages.GatherDimensionNumbers(
        offset_dims=[rank], start_index_map=[0], index_vector_dim=rank
    )
    return tf.ensure_shape(ops.gather(values, starts, axes, tf.stack([size])), [None] * (rank + 1))


def dynamic_slice(values: tf.Tensor, corner: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    return _required()[0].dynamic_slice(values, corner, shape)


def dynamic_update_slice(values: tf.Tensor, update: tf.Tensor, corner: tf.Tensor) -> tf.Tensor:
    return _required()[0].dynamic_update_slice(values, update, corner)
