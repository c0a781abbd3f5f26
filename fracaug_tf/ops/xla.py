"""Every private XLA call. Without them, importing and the plain methods still work."""

import contextlib
import functools
import importlib
from typing import Any

import tensorflow as tf

_OPS = "tensorflow.compiler.tf2xla.python.xla"
_MESSAGES = "tensorflow.compiler.xla.xla_data_pb2"


def _barrier_gradient(_: tf.Operation, *upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
    return upstream


def _product_gradient(op: tf.Operation, upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    left, right = op.inputs
    if op.get_attr("dimension_numbers") != _axes(left, right).SerializeToString():
        raise LookupError(f"No gradient is defined for {op.name}.")
    of_right = tf.matmul(left, upstream, transpose_a=True)
    spread = list(range(left.shape.rank - right.shape.rank))
    return tf.matmul(upstream, right, transpose_b=True), tf.reduce_sum(of_right, spread)


@functools.cache
def _modules() -> tuple[Any, Any] | None:
    try:
        modules = importlib.import_module(_OPS), importlib.import_module(_MESSAGES)
    except ImportError:
        return None
    # TensorFlow gives these none, and tf.custom_gradient keeps every graph that it is used in.
    gradients = {"XlaOptimizationBarrier": _barrier_gradient, "XlaDot": _product_gradient}
    for name, gradient in gradients.items():
        with contextlib.suppress(KeyError):  # It has one by now.
            tf.RegisterGradient(name)(gradient)
    return modules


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
    return tf.ensure_shape(_required()[0].optimization_barrier(tensor)[0], tensor.shape)


def _axes(left: tf.Tensor, right: tf.Tensor) -> Any:
    shared = list(range(right.shape.rank - 2))
    return _required()[1].DotDimensionNumbers(
        lhs_contracting_dimensions=[left.shape.rank - 1],
        rhs_contracting_dimensions=[len(shared)],
        lhs_batch_dimensions=shared,
        rhs_batch_dimensions=shared,
    )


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
    precision = messages.PrecisionConfig(operand_precision=[messages.PrecisionConfig.HIGHEST] * 2)
    product = ops.dot_general(left, right, _axes(left, right), precision)
    return tf.ensure_shape(product, [*left.shape[:-1], right.shape[-1]])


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
