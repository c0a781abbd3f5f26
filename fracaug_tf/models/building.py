"""Builds and compiles the network that is trained, around one of our models or a user's."""

import contextlib
import functools
import inspect
import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf.layers.settings import suggestion
from fracaug_tf.models.compact import RelativeLevels, compact_cnn
from fracaug_tf.models.heads import OPTIMIZERS, edaudio_head, linear_head
from fracaug_tf.models.identity import layers_in
from fracaug_tf.models.muon import Muon
from fracaug_tf.models.papers import paper_cnn, resnet18

ModelLike = str | Callable[..., keras.Model]

MODELS: dict[str, Callable[..., keras.Model]] = {
    "compact_cnn": compact_cnn,
    "paper_cnn": paper_cnn,
    "paper_cnn_256": functools.partial(paper_cnn, dense_units=256),
    "resnet18": resnet18,
}
HEADS: dict[str, Callable[..., keras.Model]] = {
    "linear_head": linear_head,
    "edaudio_head": edaudio_head,
}
_LABEL_SMOOTHING = 0.1


def model_builder(model: ModelLike) -> Callable[..., keras.Model]:
    if isinstance(model, keras.Model):
        raise TypeError(
            "model must be a name or a function that builds a new model, so that every run "
            "starts afresh. Received a model."
        )
    if not isinstance(model, str):
        return model
    if model not in (known := MODELS | HEADS):
        raise ValueError(f"Unknown model {model!r}. {suggestion(model, known)}")
    return known[model]


def is_compact(model: ModelLike) -> bool:
    return model_builder(model) is compact_cnn


def model_name(model: ModelLike) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", "custom")


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras seeds new weights and dropout from Python's generator. The user gets theirs back."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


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


def _kind_of_outputs(model: keras.Model, shape: tuple[int, ...]) -> str:
    """`softmax`, `sigmoid` or `logits`, told from quiet and loud inputs."""
    noise = np.random.RandomState(0).randn(4, *shape).astype(np.float32)
    outputs = model(np.concatenate([noise, 30 * noise, -30 * noise]))
    outputs = keras.ops.convert_to_numpy(outputs).astype(float)
    if outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=1e-2):
        return "softmax"
    return "sigmoid" if 0 <= outputs.min() <= outputs.max() <= 1 and outputs[:4].all() else "logits"


def _own_loss(body: keras.Model, num_classes: int) -> Any:
    """The loss that a user compiled with. Labels come as rows, so a sparse one takes those."""
    for name in ("train_step", "compute_loss"):
        if not getattr(type(body), name, keras.Model.fit).__module__.startswith("keras."):
            raise ValueError(
                f"The model's own {name} would not be called, because it is trained inside "
                "another. Compile it with a loss, or fit it yourself over augment_dataset."
            )
    if not (losses := keras.tree.flatten(getattr(body, "loss", None))) or losses[0] is None:
        return None
    loss = keras.losses.get(losses[0])
    if loss is keras.losses.sparse_categorical_crossentropy:
        return keras.losses.categorical_crossentropy
    if isinstance(loss, keras.losses.SparseCategoricalCrossentropy):
        config = loss.get_config()
        return keras.losses.CategoricalCrossentropy(config["from_logits"], reduction=loss.reduction)
    rows = keras.ops.eye(2, num_classes)
    try:
        loss(rows, rows * 0 + 1 / num_classes)
    except (ValueError, tf.errors.OpError) as cause:
        raise ValueError(
            f"The model's loss must take labels as one-hot rows. With those it said: {cause}"
        ) from None
    return loss


def _without_softmax(body: keras.Model, ours: bool) -> keras.Model:
    """Our own networks end in a softmax, which clips with several labels cannot use."""
    last = body.layers[-1] if getattr(body, "inputs", None) else None
    if isinstance(last, keras.layers.Softmax) and not getattr(body, "loss", None):
        return keras.Model(body.inputs[0], last.input, name=body.name)
    if ours and last:
        last.activation = keras.activations.linear
    return body


def _likeliest_is_there(labels: Any, outputs: Any) -> Any:
    likeliest = keras.ops.argmax(outputs, axis=1)[:, None]
    return keras.ops.take_along_axis(labels, likeliest, axis=1)[:, 0]


def build_network(
    model: ModelLike,
    input_shape: tuple[int, ...],
    num_classes: int,
    moments: tuple[Any, Any],
    seed: int,
    *,
    log: bool = True,
    learning_rate: float | None = None,
    hp: Any = None,
    multi_label: bool = False,
) -> keras.Model:
    """A compiled model on features, whose mean and variance are `moments`."""
    x = inputs = keras.Input(input_shape)
    with _seeded(seed):
        offered = {"num_classes": num_classes, "input_shape": input_shape, "hp": hp}
        body = _call_builder(model, offered | ({"log": log} if is_compact(model) else {}))
        optimizer = getattr(body, "optimizer", None)
        body = _without_softmax(body, isinstance(model, str)) if multi_label else body
        # A user's function may hold `compact_cnn`, which needs its decibels as they are.
        compact = any(isinstance(layer, RelativeLevels) for layer in layers_in(body))
        if not compact:
            x = keras.layers.Normalization(
                -1 if np.ndim(moments[0]) else None, *moments, dtype="float32"
            )(x)
        if len(getattr(body, "input_shape", ())) == 4:
            x = keras.layers.Reshape((*input_shape, 1))(x)
        outputs = body(x)
    if tuple(outputs.shape[1:]) != (num_classes,):
        raise ValueError(
            f"The model must give one value for each of {num_classes} classes. "
            f"Received the output shape {outputs.shape}."
        )
    if (loss := _own_loss(body, num_classes)) is None:
        ours = isinstance(model, str) and not multi_label
        kind = "softmax" if ours else _kind_of_outputs(body, x.shape[1:])
        if multi_label and kind == "softmax":
            raise ValueError(
                "Clips have several labels, and the model's outputs add up to 1. End it with a "
                "sigmoid, or with no activation."
            )
        if multi_label and kind == "logits":
            outputs, kind = keras.layers.Activation("sigmoid", dtype="float32")(outputs), "sigmoid"
        loss = "binary_crossentropy" if kind == "sigmoid" else "categorical_crossentropy"
        outputs = keras.layers.Softmax(dtype="float32")(outputs) if kind == "logits" else outputs
        if compact and kind != "sigmoid":
            loss = keras.losses.CategoricalCrossentropy(label_smoothing=_LABEL_SMOOTHING)
    usual = Muon() if compact else keras.optimizers.Adam(1e-3, epsilon=1e-7)
    optimizer = optimizer or (
        OPTIMIZERS[model](x.shape[-1]) if isinstance(model, str) and model in HEADS else usual
    )
    config = optimizer.get_config() | ({"learning_rate": learning_rate} if learning_rate else {})
    network = keras.Model(inputs, outputs, name="network")
    # A new optimiser, in case the function hands out the same one twice.
    accuracy = keras.metrics.MeanMetricWrapper(_likeliest_is_there, name="accuracy")
    network.compile(
        type(optimizer).from_config(config), loss, metrics=[accuracy if multi_label else "accuracy"]
    )
    return network


def to_probabilities(network: keras.Model) -> list[keras.layers.Layer]:
    """What must follow a network that a user's own loss trained to give logits."""
    if (
        isinstance(network.loss, str)
        or _kind_of_outputs(network, network.input_shape[1:]) != "logits"
    ):
        return []
    name = getattr(network.loss, "__name__", type(network.loss).__name__)
    activation = "sigmoid" if "binary" in name.lower() else "softmax"
    return [keras.layers.Activation(activation, dtype="float32")]
