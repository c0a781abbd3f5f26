"""A recipe's ranges as keras-tuner hyperparameters."""

from dataclasses import replace
from typing import Any

import keras
import keras_tuner

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import as_corpus
from fracaug_tf.experiments.networks import ModelLike
from fracaug_tf.experiments.search_space import Space, find_knobs, with_values
from fracaug_tf.experiments.trainer import Schedule, Trainer
from fracaug_tf.layers.settings import Span
from fracaug_tf.recipes import Recipe, RecipeLike, Stage, load_recipe
from fracaug_tf.storage import PathLike


class HyperModel(keras_tuner.HyperModel):
    """For those who run their own tuner. Its objective is `"val_accuracy"`.

    It holds the data, so call `tuner.search(epochs=...)` without any. The arguments are those
    of `tune`. The hyperparameter `augment` is False in the candidate without augmentation.

    Example:
        >>> hypermodel = fa.HyperModel(fa.load_corpus(), "fractional")
        >>> hypermodel.recipe(keras_tuner.HyperParameters()).stages[0].name
        'one_of'
    """

    def __init__(
        self,
        data: Corpus | PathLike | None = None,
        recipe: RecipeLike = "fractional",
        *,
        model: ModelLike = "paper_cnn",
        space: Space | None = None,
        paper_grid: bool = False,
        epochs: int = 10,
        batch_size: int = 32,
        seed: int = 0,
        test_fold: str | int | None = None,
    ) -> None:
        super().__init__()
        self.schedule = Schedule(model, epochs, batch_size=batch_size, seed=seed)
        start = load_recipe(recipe)
        corpus = as_corpus(data, start.sample_rate, start.seconds)
        self.start = replace(start, sample_rate=corpus.sample_rate, seconds=corpus.seconds)
        self.trainer, self.split = Trainer(corpus), corpus.split(test_fold)
        if not self.split.validation:
            raise ValueError("Tuning needs validation clips. Add speakers or recordings.")
        self.plain = self.trainer.pipeline(self.start, self.split, banks=False).plain
        built = self.start.build(self.split.train, features=False, banks=False)
        self.knobs = find_knobs(self.start, built, space, paper_grid)

    @property
    def baseline(self) -> Recipe:
        """The same features with no augmentation."""
        stages = () if self.trainer.corpus.stored_features else map(Stage.from_layer, self.plain)
        return replace(self.start, stages=tuple(stages), copies=None, clean_steps=0, name="none")

    def values(self, hp: keras_tuner.HyperParameters) -> dict[str, Span]:
        return {knob.name: knob.value(hp) for knob in self.knobs}

    def recipe(self, hp: keras_tuner.HyperParameters) -> Recipe:
        """The recipe that a trial's hyperparameters stand for."""
        values = self.values(hp)
        if not hp.Boolean("augment", default=True):
            return self.baseline
        return with_values(self.start, self.knobs, values)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        pipeline = self.trainer.pipeline(self.recipe(hp), self.split, banks=False)
        return self.trainer.network(pipeline, self.split, self.schedule, hp)

    def fit(
        self, hp: keras_tuner.HyperParameters, model: keras.Model, **options: Any
    ) -> keras.callbacks.History:
        schedule = replace(self.schedule, epochs=options.pop("epochs", self.schedule.epochs))
        pipeline = self.trainer.pipeline(self.recipe(hp), self.split)
        return self.trainer.fit(model, pipeline, self.split, schedule, validate=True, **options)
