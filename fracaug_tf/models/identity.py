"""Tells networks apart by what they are, so that a stored score is never misapplied."""

import contextlib
import hashlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np


def source_of(code: Any) -> str:
    """The text of a user's class or function. That of libraries follows from their versions."""
    if (getattr(code, "__module__", None) or "").startswith(("keras.", "fracaug_tf.")):
        return ""
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(code)
    # A notebook's classes have no file, but their methods have code.
    parts = vars(code).values() if isinstance(code, type) else [code]
    bodies = [part.__code__ for part in parts if inspect.isfunction(part)]
    return repr([(body.co_code, body.co_names, body.co_consts) for body in bodies])


def _walk(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from _walk(inner)


def describe_network(network: keras.Model) -> str:
    """Changes with the layers, the initial weights, the optimiser or the loss."""
    parts: list[Any] = []
    for part in (*_walk(network), network.optimizer, network.loss):
        if isinstance(part, str) or inspect.isfunction(part):
            parts.append([str(part), "" if isinstance(part, str) else source_of(part)])
            continue
        parts.append(source_of(type(part)))
        with contextlib.suppress(NotImplementedError, AttributeError):
            parts.append(part.get_config())
    # Keras numbers its layers' names afresh for every model.
    text = re.sub(r"_[0-9]+(?=')|(, )?'shared_object_id': [0-9]+|0x[0-9a-f]+", "", repr(parts))
    digest = hashlib.sha256(text.encode())
    for weights in network.get_weights():
        digest.update(np.ascontiguousarray(weights).tobytes())
    return digest.hexdigest()[:16]
