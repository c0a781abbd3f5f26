"""Loads the library without TensorFlow's start-up messages."""

import contextlib
import gc
import logging
import os
import platform
import sys
import warnings
from collections.abc import Iterator
from typing import Any


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """TensorFlow writes some lines straight to the descriptor, whatever its settings."""
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def use_fast_kernels() -> None:
    """Before TensorFlow starts. It turns oneDNN on only for some processors, but AMD's gain too."""
    if platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def library() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    use_fast_kernels()
    # Collecting while importing frees nothing, and takes a fifth of the time.
    gc.disable()
    try:
        with muted():
            import tensorflow as tf

            import fracaug_tf
            from fracaug_tf import progress

            tf.config.list_physical_devices()
    finally:
        gc.freeze()
        gc.enable()
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("once", module="fracaug_tf")
    warnings.showwarning = _show_warning
    progress.always_show()
    return fracaug_tf
