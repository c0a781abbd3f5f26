"""Every layer by its recipe name. Registering also lets Keras reload it."""

from collections.abc import Callable
from typing import Any

import keras

LAYERS: dict[str, Any] = {}


def register[Class: type](recipe_name: str) -> Callable[[Class], Class]:
    """A class decorator that makes a layer known to recipes, the tuner and the contract tests."""

    def add(layer_class: Any) -> Any:
        layer_class.recipe_name = recipe_name
        LAYERS[recipe_name] = layer_class
        return keras.saving.register_keras_serializable("fracaug_tf")(layer_class)

    return add
