"""Builds the network that is trained: standardisation, then one of our models or a user's."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from fracaug_tf.experiments.models import MODELS
from fracaug_tf.layers.settings import suggestion
from fracaug_tf.storage import fingerprint

ModelLike = str | Callable[..., keras.Model]


def model_builder(model: ModelLike) -> Callable[..., keras.Model]:
    if isinstance(model, keras.Model):
        raise TypeError(
            "model must be a name or a function that builds a new model, so that every run "
            "starts afresh. Received a model."
        )
    if not isinstance(model, str):
        return model
    if model not in MODELS:
        raise ValueError(f"Unknown model {model!r}. {suggestion(model, MODELS)}")
    return MODELS[model]


def model_name(model: ModelLike) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", "custom")


def _call_builder(model: ModelLike, offered: dict[str, Any]) -> keras.Model:
    builder = model_builder(model)
    parameters = inspect.signature(builder).parameters
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if name not in offered and parameter.default is parameter.empty and not variadic:
            raise TypeError(
                f"A model function may take {', '.join(offered)}. Received one that needs {name!r}."
            )
    if "hp" in parameters and offered["hp"] is None:
        from keras_tuner import HyperParameters

        offered = offered | {"hp": HyperParameters()}
    return builder(**{name: value for name, value in offered.items() if name in parameters})


def build_network(
    model: ModelLike,
    input_shape: tuple[int, ...],
    num_classes: int,
    moments: tuple[float, float],
    hp: Any = None,
) -> keras.Model:
    """A compiled model from features to probabilities. `moments` are their mean and variance."""
    body = _call_builder(model, {"num_classes": num_classes, "input_shape": input_shape, "hp": hp})
    inputs = keras.Input(input_shape)
    x = keras.layers.Normalization(None, *moments, dtype="float32")(inputs)
    if len(getattr(body, "input_shape", ())) == 4:
        x = keras.layers.Reshape((*input_shape, 1))(x)
    outputs = body(x)
    if tuple(outputs.shape[1:]) != (num_classes,):
        raise ValueError(
            f"The model must give one value for each of {num_classes} classes. "
            f"Received the output shape {outputs.shape}."
        )
    probe = np.asarray(body(np.random.RandomState(0).randn(2, *x.shape[1:]).astype("f")), float)
    if probe.min() < 0 or not np.allclose(probe.sum(axis=1), 1, atol=1e-2):
        outputs = keras.layers.Softmax(dtype="float32")(outputs)
    network = keras.Model(inputs, outputs, name="network")
    optimizer = getattr(body, "optimizer", None) or keras.optimizers.Adam(1e-3, epsilon=1e-7)
    network.compile(optimizer, "categorical_crossentropy", metrics=["accuracy"])
    return network


def describe_model(model: ModelLike, network: keras.Model) -> str:
    """Identifies an architecture and its optimiser, so that stored scores are not misapplied."""
    if isinstance(model, str):
        return model
    config = repr([network.get_config(), network.optimizer.get_config()])
    # Keras numbers its layers' names afresh for every model.
    config = re.sub(r"_[0-9]+(?=')|'shared_object_id': [0-9]+,? ?|0x[0-9a-f]+", "", config)
    return f"{model_name(model)}-{fingerprint(config)}"
