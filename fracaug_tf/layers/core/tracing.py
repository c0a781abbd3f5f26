"""Every probe of TensorFlow and Keras: what is going on around a layer.

No public API answers these questions. Each probe says no if what it looks for has gone.
"""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import keras
import tensorflow as tf

_EXPORTERS = (
    "keras.src.export",
    "tensorflow.python.saved_model",
    "tensorflow.lite",
    "fracaug_tf.serving.export",
    "fracaug_tf.models.encoders.graph",
)
_MASKS = "keras.src.backend.common.masking"
_forked_from_tensorflow = False


def _callers() -> Iterator[tuple[str, FrameType]]:
    """The module and frame of each call on the stack, innermost first."""
    frame = inspect.currentframe()
    while frame is not None:
        yield frame.f_globals.get("__name__") or "", frame
        frame = frame.f_back


def inside_dataset_map() -> bool:
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while graph is not None:
        if getattr(graph, "name", "").startswith("Dataset_"):
            return True
        graph = getattr(graph, "outer_graph", None)
    return False


def inside_export() -> bool:
    return not tf.executing_eagerly() and any(name.startswith(_EXPORTERS) for name, _ in _callers())


def inside_pickle() -> bool:
    """Whether Keras is saving for `pickle` or `copy`, rather than to a file."""
    return any(frame.f_code.co_name == "__reduce__" for _, frame in _callers())


def flag_is_a_pipelines_default() -> bool:
    """Whether `training=True` comes from a `keras.layers.Pipeline` that was given no flag.

    A pipeline that is called by itself, eagerly or in a map, means it: that is Keras's way to
    preprocess. Inside a model or a traced function it is an accident.
    """
    calls = [
        frame.f_locals
        for name, frame in _callers()
        if frame.f_code.co_name == "__call__" and name == "keras.src.layers.layer"
    ]
    pipelines = [n for n, x in enumerate(calls) if isinstance(x.get("self"), keras.layers.Pipeline)]
    if not pipelines:
        return False
    around = calls[pipelines[-1] :]
    # Some releases write the default into a model's graph, so only the model's own flag counts.
    asked = (getattr(x.get("call_spec"), "user_arguments_dict", {}) for x in around[1:] or around)
    if any(arguments.get("training") for arguments in asked):
        return False
    return len(around) > 1 or not (tf.executing_eagerly() or inside_dataset_map())


def refuse_later_maps(error: Callable[[], Exception]) -> None:
    """Makes `Dataset.map` raise if it is ever handed the function that is being traced.

    A map reuses an earlier trace without running its Python, but it does fetch what it captures.
    """
    graph = tf.compat.v1.get_default_graph()
    if tf.executing_eagerly() or inside_export() or not hasattr(graph, "capture_call_time_value"):
        return
    with tf.init_scope():
        token = tf.constant(0.0)

    def fetch() -> tf.Tensor:
        modules = (name for name, _ in _callers() if name.startswith("tensorflow.python.data"))
        if any(name.endswith(("map_op", "interleave_op")) for name in modules):
            raise error()
        return token

    graph.capture_call_time_value(fetch, tf.TensorSpec([]), key=__name__, default_value=token)


def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def runs_on_gpu() -> bool:
    return _has_gpu() and tf.test.is_built_with_gpu_support() and not inside_dataset_map()


def where_xla_runs() -> contextlib.AbstractContextManager:
    """Keeps ops off a plug-in's GPU, such as Apple's, which XLA cannot compile for."""
    plug_in = _has_gpu() and not tf.test.is_built_with_gpu_support()
    return tf.device("CPU:0") if plug_in else contextlib.nullcontext()


def _note_fork() -> None:
    global _forked_from_tensorflow
    module = sys.modules.get("tensorflow.python.eager.context")
    _forked_from_tensorflow = getattr(getattr(module, "_context", None), "_initialized", False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def refuse_forked_process() -> None:
    """A fork copies TensorFlow's thread pools without their threads, so ops would wait forever."""
    if _forked_from_tensorflow:
        raise RuntimeError(
            "This process was forked after TensorFlow had started, and would hang. Start workers "
            "by spawning: multiprocessing.get_context('spawn'), or a PyTorch DataLoader's "
            "multiprocessing_context='spawn'."
        )


def release_kernels() -> None:
    """Frees what TensorFlow keeps of functions that are gone. It builds again what is needed."""
    module = sys.modules.get("tensorflow.python.eager.context")
    getattr(getattr(module, "_context", None), "clear_kernel_cache", lambda: None)()


def take_inputs_as_given(layer: keras.layers.Layer) -> None:
    """Stops Keras from converting a layer's inputs, which may be dicts, text or ragged."""
    layer._convert_input_args = False
    layer._allow_non_tensor_positional_args = True


def attach_mask(tensor: Any, mask: Any) -> None:
    """Hands Keras a mask that depends on what was drawn, which `compute_mask` cannot know."""
    sys.modules[_MASKS].set_keras_mask(tensor, mask)


def attached_mask(tensor: Any) -> Any:
    return getattr(sys.modules.get(_MASKS), "get_keras_mask", lambda _: None)(tensor)


def call_unchecked(function: Any, tensors: list[tf.Tensor]) -> Any:
    """Calls a concrete function of one list. Binding arguments takes as long as a light layer."""
    if hasattr(function, "_call_flat"):
        return function._call_flat(tensors, function.captured_inputs)
    return function(tensors)


def frozen(function: Any) -> Any:
    """A concrete function with its variables as constants, which LiteRT's converter needs."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function, lower_control_flow=False)
