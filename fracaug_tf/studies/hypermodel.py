"""A recipe's ranges as keras-tuner hyperparameters."""

from dataclasses import replace
from typing import Any

import keras
import keras_tuner

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers.settings import Span
from fracaug_tf.models.building import ModelLike
from fracaug_tf.models.encoders.choosing import EncoderLike, load_encoder
from fracaug_tf.recipes import Recipe, RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for, made_on
from fracaug_tf.storage import PathLike
from fracaug_tf.studies.search_space import Space, find_knobs, with_values
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule, usual_recipe
from fracaug_tf.training.review import require_two_classes
from fracaug_tf.training.run import new_network, run
from fracaug_tf.training.weights import ClassWeight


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
        recipe: RecipeLike | None = None,
        *,
        model: ModelLike = "compact_cnn",
        embedding: EncoderLike | None = None,
        space: Space | None = None,
        paper_grid: bool = False,
        epochs: int | None = None,
        steps: int | None = None,
        batch_size: int = 32,
        learning_rate: float | None = None,
        class_weight: ClassWeight = None,
        clips_per_class: int | None = None,
        seed: int = 0,
        test_fold: str | int | None = None,
    ) -> None:
        super().__init__()
        self.schedule = Schedule(
            model,
            epochs=epochs,
            steps=steps,
            batch_size=batch_size,
            seed=seed,
            learning_rate=learning_rate,
            class_weight=class_weight,
            trial=True,
            encoder=None if embedding is None else load_encoder(embedding),
        )
        start = load_recipe(usual_recipe(self.schedule.encoder) if recipe is None else recipe)
        corpus = corpus_for(data, [start], self.schedule.encoder).originals()
        self.batches = Batches(corpus)
        self.split = corpus.split(test_fold).with_few(clips_per_class, seed)
        self.start = made_on(start, corpus, self.split.validation)
        built = self.plan(self.start).layers(banks=False)
        remedy = "Tuning needs validation clips. Add speakers or recordings."
        require_two_classes([self.split.validation], "The validation clips", remedy)
        self.knobs = find_knobs(self.start, built, space, paper_grid)

    def values(self, hp: keras_tuner.HyperParameters) -> dict[str, Span]:
        return {knob.name: knob.value(hp) for knob in self.knobs}

    def recipe(self, hp: keras_tuner.HyperParameters) -> Recipe:
        """The recipe that a trial's hyperparameters stand for."""
        values = self.values(hp)
        if not hp.Boolean("augment", default=True):
            return self.start.without_augmentation()
        return with_values(self.start, self.knobs, values)

    def plan(self, recipe: Recipe, hp: Any = None, **changes: Any) -> Plan:
        """Every candidate gets the same steps, even a recipe with fixed copies."""
        return Plan(self.split, recipe, replace(self.schedule, **changes), "validation", hp)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        return new_network(self.plan(self.recipe(hp), hp), self.batches)

    def fit(
        self, hp: keras_tuner.HyperParameters, model: keras.Model, **options: Any
    ) -> keras.callbacks.History:
        length = {"epochs": options.pop("epochs"), "steps": None} if "epochs" in options else {}
        plan = self.plan(self.recipe(hp), hp, **length)
        return run(plan, self.batches, model, curves=True, **options).history
