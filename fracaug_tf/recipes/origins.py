"""Ties a recipe to data: what it was made on, and how other data is loaded for it."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import load_corpus, own_settings
from fracaug_tf.data.shards import holds_shards
from fracaug_tf.recipes.recipe import Origin, Recipe
from fracaug_tf.storage import PathLike, fingerprint

# Enough to meet every fold that the clips lie in, even if the folds are dealt again.
_NOTED_CLIPS = 32


def _marks(part: Corpus, depths: int = 1) -> set[str]:
    """Of each clip's class and name. Further `depths` leave out folders that wrap the data."""
    return {
        fingerprint([part.clips.name(row).split("/", depth)[-1], part.class_names[label]])[:10]
        for row, label in zip(part.rows, part.labels, strict=True)
        for depth in range(depths)
    }


def made_on(recipe: Recipe, corpus: Corpus, validation: Corpus | None = None) -> Recipe:
    """The recipe with the corpus's rate and length, and a note of the clips that chose it."""
    marks = set(recipe.made_on.clips.split() if recipe.made_on else ())
    marks.update(heapq.nsmallest(_NOTED_CLIPS, _marks(validation)) if validation else ())
    origin = Origin(*own_settings(corpus), " ".join(sorted(marks)))
    return replace(recipe, sample_rate=corpus.sample_rate, seconds=corpus.seconds, made_on=origin)


def was_chosen_on(recipe: Recipe, part: Corpus) -> bool:
    marks = recipe.made_on.clips.split() if recipe.made_on else ()
    return bool(marks) and not _marks(part, depths=4).isdisjoint(marks)


def corpus_for(
    data: Corpus | PathLike | None, recipes: Iterable[Recipe], encoder: Any = None, **options: Any
) -> Corpus:
    """Loads data as `options` ask, or else as the first recipe that states a rate or a length.

    What a recipe only took over from its data holds for such data alone. An `encoder` has the
    last word on the rate.
    """
    if encoder is not None:
        is_stored = data is not None and not isinstance(data, Corpus) and holds_shards(Path(data))
        rates = {"sample_rate": None if is_stored else encoder.sample_rate}
        unrated = (replace(recipe, sample_rate=None) for recipe in recipes)
        return corpus_for(data, unrated, **options | rates).at_rate(encoder.sample_rate)
    if isinstance(data, Corpus):
        return data
    recipes = list(recipes)

    def settings(own: tuple[int, float] | None) -> dict[str, Any]:
        holding = [r for r in recipes if not r.made_on or r.made_on[:2] == own]
        return {
            key: next((getattr(r, key) for r in holding if getattr(r, key)), None)
            for key in ("sample_rate", "seconds")
            if options.get(key) is None
        }

    corpus = load_corpus(data, **options | settings(None))
    if any(recipe.made_on for recipe in recipes):
        wanted = settings(own_settings(corpus))
        if any(value not in (None, getattr(corpus, key)) for key, value in wanted.items()):
            return load_corpus(data, **options | wanted)
    return corpus
