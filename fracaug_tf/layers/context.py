"""What a layer can tell about the program that is being traced around it."""

import inspect

import tensorflow as tf


def inside_dataset_map() -> bool:
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while graph is not None:
        if getattr(graph, "name", "").startswith("Dataset_"):
            return True
        graph = getattr(graph, "outer_graph", None)
    return False


def compiling() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def inside_export() -> bool:
    """Whether Keras is exporting. A `keras.layers.Pipeline` passes `training=True` even then."""
    frame = None if tf.executing_eagerly() else inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("keras.src.export"):
            return True
        frame = frame.f_back
    return False


def runs_on_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU")) and not inside_dataset_map()
