"""The batches that runs train and are scored on."""

from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.shards import ShardClips
from fracaug_tf.data.threads import WORKERS, untuned
from fracaug_tf.layers import AudioLayer, Compose
from fracaug_tf.layers.core.runner import CLIP_IDS, COPY_NUMBERS
from fracaug_tf.layers.core.shapes import Batch, BatchFunction
from fracaug_tf.training.embeddings import Embedder
from fracaug_tf.training.feeds import CachedFeed, Feed, ShardFeed, cached_feed, transformed
from fracaug_tf.training.plan import Pipeline, Plan

_SCORING_BATCH = 32
# This many log-Mel copies take about twice the room of the cached spectra.
_MOST_STORED_COPIES = 8


def _key(layers: list[AudioLayer]) -> tuple[str, ...]:
    return tuple(layer.describe() for layer in layers)


class Batches:
    """Serves the runs on one corpus, which share its decoded clips, spectra and statistics."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._caches: dict[tuple[str, ...], CachedFeed] = {}
        self._moments: dict[tuple, tuple[Any, Any]] = {}
        self._embedders: dict[tuple, Embedder] = {}
        self._last_pipeline: tuple[tuple, Pipeline] | None = None

    def pipeline(self, plan: Plan) -> Pipeline:
        """The plan's. A run that repeats the last one's layers keeps what they compiled."""
        key = plan.recipe, plan.split.train, plan.schedule.model, plan.schedule.encoder
        if not self._last_pipeline or self._last_pipeline[0] != key:
            self._last_pipeline = key, plan.pipeline()
        return self._last_pipeline[1]

    def feed(self, fixed: list[AudioLayer]) -> Feed:
        """Every clip after `fixed`, made from the furthest-processed cache that leads there."""
        if isinstance(self.corpus.clips, ShardClips):
            return ShardFeed(self.corpus.clips, Compose(fixed))
        key = _key(fixed)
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
        if not pipeline.encoder:
            return self._features(pipeline, part.rows).prefetch(1)
        return untuned(self._embedder(pipeline, part).clean(part))

    def _features(self, pipeline: Pipeline, rows: np.ndarray) -> tf.data.Dataset:
        batches = self.feed(pipeline.fixed).in_order(rows, _SCORING_BATCH)
        return self._finished(batches, pipeline.rest.infer)

    def _embedder(self, pipeline: Pipeline, part: Corpus) -> Embedder:
        """The one for this pipeline, once it knows the clips of `part`."""
        assert pipeline.encoder
        key, corpus = (_key(pipeline.plain), pipeline.encoder.fingerprint), self.corpus
        if key not in self._embedders:
            self._embedders[key] = Embedder(pipeline.encoder, corpus.rows.max() + 1, corpus.seconds)
        embedder = self._embedders[key]
        embedder.learn(part, lambda rows: self._features(pipeline, rows))
        return embedder

    def moments(self, pipeline: Pipeline, part: Corpus) -> tuple[Any, Any]:
        """The mean and variance of the original clips' clean features, or of each embedded one."""
        originals = part.originals()
        key = (_key(pipeline.plain), originals.rows.tobytes())
        if key not in self._moments:
            count, total, squares, axis = 0, 0.0, 0.0, 0 if pipeline.encoder else None
            # Summing in float64 keeps plain Mel power exact.
            for batch, _ in self.clean(pipeline, originals).as_numpy_iterator():
                count += len(batch) if pipeline.encoder else batch.size
                total += batch.sum(axis, np.float64)
                squares += np.square(batch, dtype=np.float64).sum(axis)
            mean = np.asarray(total / count)
            variance = np.maximum(squares / count - mean**2, 1e-12)
            # A value that is constant on clean clips must not explode on augmented ones.
            variance = np.maximum(variance, 1e-3 * np.median(variance))
            self._moments[key] = mean.tolist(), variance.tolist()
        return self._moments[key]

    def augmented(self, plan: Plan, pipeline: Pipeline, steps_done: int = 0) -> tf.data.Dataset:
        """`(features, labels)` for the plan's remaining steps, and on without end."""
        part, schedule, copies = plan.split.train, plan.schedule, plan.recipe.copies or 0

        def augment(batch: Batch) -> Batch:
            rows, passes = batch["rows"], batch["passes"]
            if copies:
                numbers = {CLIP_IDS: rows, COPY_NUMBERS: passes % copies}
            else:
                numbers = {CLIP_IDS: rows + passes * 2**32}
            return pipeline.rest.augment(batch | numbers, schedule.seed)

        def endless(feed: Feed, process: BatchFunction, seed: int, skip: int) -> tf.data.Dataset:
            shuffled = feed.shuffled(part.rows, schedule.batch_size, seed, skip)
            dataset = self._finished(shuffled, process)
            if not schedule.data_service:
                return dataset
            if not isinstance(feed, ShardFeed):
                raise ValueError("The tf.data service reads shards. Run fracaug prepare first.")
            service = tf.data.experimental.service
            sharing = service.ShardingPolicy.DYNAMIC
            return dataset.apply(service.distribute(sharing, schedule.data_service))

        feed = self.feed(pipeline.fixed)
        reused = plan.steps * schedule.batch_size >= 2 * copies * len(part)
        storable = isinstance(feed, CachedFeed) and not pipeline.rest.mixes_examples
        if pipeline.encoder:
            dataset = self._embedded_copies(plan, pipeline, steps_done)
        elif 0 < copies <= _MOST_STORED_COPIES and reused and storable:
            stored = self._stored(feed, part, augment, copies)
            dataset = endless(stored, dict, schedule.seed, steps_done)
        else:
            dataset = endless(feed, augment, schedule.seed, steps_done)
        if plan.clean_steps:
            left = plan.steps - plan.clean_steps - steps_done
            finish = endless(feed, pipeline.rest.infer, schedule.seed + 2**31, max(-left, 0))
            dataset = dataset.take(max(left, 0)).concatenate(finish)
        if weights := plan.class_weights:
            dataset = dataset.map(
                lambda x, y: (x, y, tf.reduce_sum(y * weights, 1) / tf.reduce_sum(y, 1))
            )
        return untuned(dataset).prefetch(2)

    def _embedded_copies(self, plan: Plan, pipeline: Pipeline, steps_done: int) -> tf.data.Dataset:
        """Every seed of a split shares the copies, so they are drawn without the plan's."""

        def augment(batch: Batch) -> Batch:
            numbers = {CLIP_IDS: batch["rows"] + batch["passes"] * 2**32}
            return pipeline.rest.augment(batch | numbers, 0)

        def copies() -> tf.data.Dataset:
            rows = plan.split.train.rows
            return self._finished(
                self.feed(pipeline.fixed).shuffled(rows, _SCORING_BATCH, 0, 0), augment
            )

        embedder = self._embedder(pipeline, plan.split.train)
        return embedder.with_copies(plan, pipeline.rest.describe(), copies, steps_done)

    def _stored(self, feed: Feed, part: Corpus, augment: BatchFunction, copies: int) -> CachedFeed:
        """Every fixed copy of every clip, made once."""

        def made(copy: tf.Tensor) -> tf.data.Dataset:
            batches = feed.in_order(part.rows, _SCORING_BATCH)
            numbered = batches.map(lambda batch: batch | {"passes": batch["passes"] + copy})
            return self._finished(numbered, augment)

        batches = untuned(tf.data.Dataset.range(copies).flat_map(made)).as_numpy_iterator()
        return CachedFeed(part.rows, ((x, len(x)) for batch, _ in batches for x in batch), copies)

    def _finished(self, batches: tf.data.Dataset, process: BatchFunction) -> tf.data.Dataset:
        corpus = self.corpus
        tables = {}
        for name, column in corpus.identities.items():
            table = np.zeros((corpus.rows.max() + 1, *column.shape[1:]), column.dtype)
            table[corpus.rows] = column
            tables[name] = tf.constant(table)

        @tf.autograph.experimental.do_not_convert
        def finish(batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
            known = {name: tf.gather(table, batch["rows"]) for name, table in tables.items()}
            if not corpus.is_multi_label:
                known["labels"] = tf.one_hot(known["labels"], corpus.num_classes)
            result = process(batch | known)
            return result["audio"], result["labels"]

        return untuned(batches.map(finish, WORKERS))
