"""Presets and recipe files, and the layers that they describe."""

from fracaug_tf.recipes.presets import PRESETS
from fracaug_tf.recipes.reading import RecipeLike, load_recipe
from fracaug_tf.recipes.recipe import Recipe, Stage

__all__ = ["PRESETS", "Recipe", "RecipeLike", "Stage", "load_recipe"]
