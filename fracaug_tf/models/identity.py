"""Tells networks apart by what they are, so that a stored score is never misapplied."""

import contextlib
import functools
import hashlib
import inspect
import numbers
import re
import types
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_LIBRARIES = ("keras.", "tensorflow.", "numpy", "fracaug_tf.")


def source_of(code: Any, depth: int = 3) -> str:
    """A user's class or function, with the values that it reads from around it.

    The code of libraries follows from their versions.
    """
    if isinstance(code, functools.partial):
        return repr([source_of(code.func, depth), code.args, code.keywords])
    if not (isinstance(code, type) or inspect.isfunction(code)):
        plain = isinstance(code, numbers.Number | str | tuple | list | np.ndarray | tf.Tensor)
        return repr(code.tolist() if isinstance(code, np.ndarray) else code) if plain else ""
    if not depth or code.__module__.startswith(_LIBRARIES):
        return code.__qualname__
    if isinstance(code, type):
        methods = filter(inspect.isfunction, vars(code).values())
        return repr([source_of(method, depth) for method in methods])
    read = inspect.getclosurevars(code)
    values = [*read.nonlocals.values(), *read.globals.values(), *(code.__defaults__ or ())]
    values += (code.__kwdefaults__ or {}).values()
    return repr([_instructions(code.__code__), *(source_of(value, depth - 1) for value in values)])


def _instructions(code: types.CodeType) -> list[Any]:
    constants = (_instructions(x) if inspect.iscode(x) else x for x in code.co_consts)
    return [
        code.co_code,
        code.co_names,
        *(sorted(map(repr, x)) if isinstance(x, frozenset) else x for x in constants),
    ]


def layers_in(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from layers_in(inner)


def describe_network(network: keras.Model, with_weights: bool = True) -> str:
    """Changes with the layers, the initial weights, the optimiser or the loss."""
    parts: list[Any] = []
    for part in (*layers_in(network), network.optimizer, network.loss):
        functions = filter(inspect.isfunction, getattr(part, "__dict__", {}).values())
        own = (x for x in functions if not x.__module__.startswith(_LIBRARIES))
        parts += map(source_of, (part, type(part), *own))
        with contextlib.suppress(NotImplementedError, AttributeError):
            parts.append(part.get_config())
    # Keras numbers its layers' names afresh for every model.
    text = re.sub(r"_[0-9]+(?=')|(, )?'shared_object_id': [0-9]+|0x[0-9a-f]+", "", repr(parts))
    digest = hashlib.sha256(text.encode())
    for weights in network.get_weights() if with_weights else ():
        digest.update(np.ascontiguousarray(weights).tobytes())
    return digest.hexdigest()[:16]
