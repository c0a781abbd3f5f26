"""The one training loop, behind `train`, `tune` and `compare`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf import progress
from fracaug_tf.data.corpus import Corpus, Split
from fracaug_tf.data.feeds import CachedFeed, Feed, ShardFeed, cached_feed, transformed
from fracaug_tf.data.shards import ShardClips
from fracaug_tf.experiments.networks import ModelLike, build_network, model_builder
from fracaug_tf.layers import AudioLayer, Compose
from fracaug_tf.layers.layout import Batch
from fracaug_tf.layers.runner import CLIP_IDS, COPY_NUMBERS
from fracaug_tf.recipes import Recipe, load_recipe

_SCORING_BATCH = 32
# This many log-Mel copies take about twice the room of the cached spectra.
_MOST_STORED_COPIES = 8


def require_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1. Received {count}.")


@dataclass(frozen=True)
class Schedule:
    """How a model is trained. `steps`, if given, overrides the total that `epochs` implies."""

    model: ModelLike = "paper_cnn"
    epochs: int = 30
    steps: int | None = None
    batch_size: int = 32
    seed: int = 0
    data_service: str | None = None

    def __post_init__(self) -> None:
        model_builder(self.model)
        require_positive(epochs=self.epochs, steps=self.steps, batch_size=self.batch_size)
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"seed must be 0 to {2**31 - 1}. Received {self.seed}.")

    def total_steps(self, clips: int) -> int:
        return self.steps or self.epochs * math.ceil(clips / self.batch_size)


@dataclass(frozen=True)
class Pipeline:
    """A recipe's layers, divided where the first random one begins."""

    fixed: list[AudioLayer]
    rest: Compose
    plain: list[AudioLayer]
    copies: int | None
    clean_steps: int


def _identity(layers: Sequence[AudioLayer]) -> tuple[str, ...]:
    return tuple(
        repr([(type(inner), inner.settings) for inner in layer.walk()]) for layer in layers
    )


class Trainer:
    """Trains on one corpus. Its runs share decoded clips, spectra and statistics."""

    def __init__(self, corpus: Corpus) -> None:
        if corpus.num_classes < 2:
            raise ValueError(
                f"Training needs at least two classes. Received only {corpus.class_names[0]!r}; "
                "name the folder that holds the class folders."
            )
        self.corpus = corpus
        self._caches: dict[tuple[str, ...], CachedFeed] = {}
        self._moments: dict[tuple, tuple[tuple[int, ...], tuple[float, float]]] = {}

    def pipeline(self, recipe: Recipe, split: Split, banks: bool = True) -> Pipeline:
        if self.corpus.stored_features:
            stored = load_recipe({"stages": self.corpus.stored_features}).stages
            try:
                recipe = replace(recipe, stages=stored + recipe.stages)
                recipe.build(split.train, banks=False)
            except ValueError:
                raise ValueError(
                    f"This corpus holds finished Mel spectrograms, and the recipe {recipe.name!r} "
                    "needs audio. Use --recipe none, or layers on Mel spectrograms."
                ) from None
        whole = recipe.build(split.train, banks=banks)
        fixed, rest = whole.divided()
        plain = whole.without_randomness()
        return Pipeline(list(fixed.layers), rest, plain, recipe.copies, recipe.clean_steps)

    def feed(self, fixed: list[AudioLayer]) -> Feed:
        """Every clip after `fixed`, made from the furthest-processed cache that leads there."""
        if isinstance(self.corpus.clips, ShardClips):
            return ShardFeed(self.corpus.clips, Compose(fixed))
        key = _identity(fixed)
        if key not in self._caches:
            done = max((n for n in range(len(key)) if key[:n] in self._caches), default=None)
            if done is None:
                self._caches[key] = cached_feed(self.corpus, Compose(fixed))
            else:
                clips = transformed(self._caches[key[:done]].clips(), Compose(fixed[done:]))
                self._caches[key] = CachedFeed(self.corpus.rows, clips)
        return self._caches[key]

    def clean(self, pipeline: Pipeline, part: Corpus) -> tf.data.Dataset:
        """`(features, one-hot labels)` in order, with augmentation off."""
        batches = self.feed(pipeline.fixed).in_order(part.rows, _SCORING_BATCH)
        return self._finished(batches, pipeline.rest.infer).prefetch(1)

    def augmented(self, pipeline: Pipeline, part: Corpus, schedule: Schedule) -> tf.data.Dataset:
        """`(features, labels)` without end."""

        def augment(batch: Batch) -> Batch:
            rows, passes = batch["rows"], batch["passes"]
            if pipeline.copies:
                numbers = {CLIP_IDS: rows, COPY_NUMBERS: passes % pipeline.copies}
            else:
                numbers = {CLIP_IDS: rows + passes * 2**32}
            return pipeline.rest.augment(batch | numbers, schedule.seed)

        def endless(feed: Feed, process: Any, seed: int) -> tf.data.Dataset:
            dataset = self._finished(feed.shuffled(part.rows, schedule.batch_size, seed), process)
            if not schedule.data_service:
                return dataset
            if not isinstance(feed, ShardFeed):
                raise ValueError("The tf.data service reads shards. Run fracaug prepare first.")
            service = tf.data.experimental.service
            sharing = service.ShardingPolicy.DYNAMIC
            return dataset.apply(service.distribute(sharing, schedule.data_service))

        feed, copies = self.feed(pipeline.fixed), pipeline.copies or 0
        steps = schedule.total_steps(len(part) * (copies or 1))
        reused = steps * schedule.batch_size >= 2 * copies * len(part)
        storable = isinstance(feed, CachedFeed) and not pipeline.rest.mixes_examples
        if 0 < copies <= _MOST_STORED_COPIES and reused and storable:
            dataset = endless(self._stored(feed, part, augment, copies), dict, schedule.seed)
        else:
            dataset = endless(feed, augment, schedule.seed)
        if clean_steps := min(pipeline.clean_steps, steps // 2):
            finish = endless(feed, pipeline.rest.infer, schedule.seed + 2**31)
            dataset = dataset.take(steps - clean_steps).concatenate(finish)
        return dataset.prefetch(2)

    def network(
        self, pipeline: Pipeline, split: Split, schedule: Schedule, hp: Any = None
    ) -> keras.Model:
        """A new model, standardised by the clean training features."""
        originals = split.train.subset(~split.train.is_copy)
        key = (_identity(pipeline.plain), originals.rows.tobytes())
        if key not in self._moments:
            features = self.clean(pipeline, originals).map(lambda x, _: x)
            self._moments[key] = tuple(features.element_spec.shape[1:]), _moments(features)
        shape, moments = self._moments[key]
        keras.utils.set_random_seed(schedule.seed)
        return build_network(schedule.model, shape, self.corpus.num_classes, moments, hp)

    def fit(
        self,
        network: keras.Model,
        pipeline: Pipeline,
        split: Split,
        schedule: Schedule,
        *,
        validate: bool,
        description: str = "Training",
        **fit_options: Any,
    ) -> keras.callbacks.History:
        """Trains for exactly the schedule's steps. The test clips play no part."""
        steps = schedule.total_steps(len(split.train) * (pipeline.copies or 1))
        epochs = max(count for count in range(1, schedule.epochs + 1) if steps % count == 0)
        callbacks = [keras.callbacks.TerminateOnNaN(), *(fit_options.pop("callbacks", None) or ())]
        checked = self.clean(pipeline, split.validation) if validate and split.validation else None
        # keras-tuner's Hyperband resumes part-way, and must still reach the clean steps.
        left = steps - fit_options.get("initial_epoch", 0) * (steps // epochs)
        batches = self.augmented(pipeline, split.train, replace(schedule, steps=max(left, 1)))
        with progress.bar(description, steps) as advance:
            step = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: advance(1))
            history = network.fit(
                batches,
                epochs=epochs,
                steps_per_epoch=steps // epochs,
                validation_data=checked,
                callbacks=[step, *callbacks],
                **{"verbose": 0, "shuffle": False} | fit_options,
            )
        if not np.isfinite(history.history.get("loss", 0)).all():
            raise ValueError("Training diverged: the loss is not finite. Weaken the recipe.")
        return history

    def score(self, network: keras.Model, pipeline: Pipeline, part: Corpus) -> dict[str, Any]:
        """Accuracy, weighted F1 and the confusion matrix, whose rows are the true classes."""
        from sklearn import metrics

        batches = self.clean(pipeline, part)
        guesses = np.concatenate([network.predict_on_batch(x).argmax(axis=1) for x, _ in batches])
        classes = range(self.corpus.num_classes)
        f1 = metrics.f1_score(part.labels, guesses, average="weighted", zero_division=0)
        return {
            "accuracy": float(metrics.accuracy_score(part.labels, guesses)),
            "weighted_f1": float(f1),
            "confusion": metrics.confusion_matrix(part.labels, guesses, labels=classes).tolist(),
        }

    def _stored(self, feed: Feed, part: Corpus, augment: Any, copies: int) -> CachedFeed:
        """Every fixed copy of every clip, made once."""

        def made(copy: tf.Tensor) -> tf.data.Dataset:
            batches = feed.in_order(part.rows, _SCORING_BATCH)
            numbered = batches.map(lambda batch: batch | {"passes": batch["passes"] + copy})
            return self._finished(numbered, augment)

        batches = tf.data.Dataset.range(copies).flat_map(made).as_numpy_iterator()
        return CachedFeed(part.rows, ((x, len(x)) for batch, _ in batches for x in batch), copies)

    def _finished(self, batches: tf.data.Dataset, process: Any) -> tf.data.Dataset:
        corpus = self.corpus
        tables = {}
        for name in ("labels", "speakers", "sources"):
            table = np.zeros(corpus.rows.max() + 1, np.int32)
            table[corpus.rows] = getattr(corpus, name)
            tables[name] = tf.constant(table)

        @tf.autograph.experimental.do_not_convert
        def finish(batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
            known = {name: tf.gather(table, batch["rows"]) for name, table in tables.items()}
            known["labels"] = tf.one_hot(known["labels"], corpus.num_classes)
            result = process(batch | known)
            return result["audio"], result["labels"]

        return batches.map(finish)


def _moments(features: tf.data.Dataset) -> tuple[float, float]:
    """The mean and variance of every value. Summing in float64 keeps plain Mel power exact."""
    count, total, squares = 0, 0.0, 0.0
    for batch in features.as_numpy_iterator():
        count += batch.size
        total += batch.sum(dtype=np.float64)
        squares += np.square(batch, dtype=np.float64).sum()
    mean = float(total / count)
    return mean, max(float(squares / count) - mean**2, 1e-12)
