"""Runs a frozen encoder over each clip and its augmented copies once, for any number of steps."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from fracaug_tf import progress
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.ops.tensors import ceil_div
from fracaug_tf.training.feeds import CachedFeed
from fracaug_tf.training.plan import Plan

# Attention takes memory with the square of a clip's length, so batches are cut to this.
_SECONDS_AT_ONCE = 24
_BATCH = 256


class Embedder:
    """Keeps the embeddings of one corpus's clean clips, as they are needed."""

    def __init__(self, encoder: Encoder, rows: int, seconds: float) -> None:
        self._encode = tf.function(encoder, autograph=False, reduce_retracing=True)
        self._at_once = max(int(_SECONDS_AT_ONCE / seconds), 1)
        self._table = np.zeros((rows, encoder.width), np.float32)
        self._is_known = np.zeros(rows, bool)
        # The training sets of one split, by what augmented them.
        self._stored: dict[tuple, CachedFeed] = {}

    def _embedded(self, batches: tf.data.Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each clip's embedding and labels."""
        for features, labels in batches.prefetch(1).as_numpy_iterator():
            parts = np.array_split(features, -(-len(features) // self._at_once))
            found = itertools.chain.from_iterable(self._encode(part).numpy() for part in parts)
            for values, own in zip(found, labels, strict=True):
                if not np.isfinite(values).all():
                    raise ValueError(
                        "The encoder gave values that are not finite. The clips may be too short "
                        "for it; set --seconds."
                    )
                yield values, own

    def learn(self, part: Corpus, features: Callable[[np.ndarray], tf.data.Dataset]) -> None:
        """Embeds the clips that are new to it. `features` gives those of some rows."""
        if not len(rows := part.rows[~self._is_known[part.rows]]):
            return
        with progress.bar("Embedding clips", len(rows)) as advance:
            for row, (values, _) in zip(rows, self._embedded(features(rows)), strict=True):
                self._table[row], self._is_known[row] = values, True
                advance(1)

    def clean(self, part: Corpus) -> tf.data.Dataset:
        """`(embeddings, labels)` in order."""
        labels = part.label_flags.astype(np.float32)

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for at in range(0, len(part), _BATCH):
                yield self._table[part.rows[at : at + _BATCH]], labels[at : at + _BATCH]

        specs = tuple(tf.TensorSpec([None, own.shape[1]]) for own in (self._table, labels))
        dataset = tf.data.Dataset.from_generator(batches, output_signature=specs)
        return dataset.apply(tf.data.experimental.assert_cardinality(ceil_div(len(part), _BATCH)))

    def with_copies(
        self, plan: Plan, layers: str, copies: Callable[[], tf.data.Dataset], steps_done: int
    ) -> tf.data.Dataset:
        """Endless batches of the training clips, and of the plan's number of their `copies`."""
        part, schedule, width = plan.split.train, plan.schedule, self._table.shape[1]
        if schedule.data_service:
            raise ValueError(
                "Copies for an encoder are made once, so they need no tf.data service."
            )
        numbers = np.arange((1 + plan.embedded_copies) * len(part), dtype=np.int64)
        key = part.rows.tobytes(), layers, *plan.recipe.folder_fingerprints(), len(numbers)
        if key not in self._stored:
            self._stored = {old: feed for old, feed in self._stored.items() if old[0] == key[0]}
            clean = zip(map(self._table.__getitem__, part.rows), part.label_flags, strict=True)
            made = self._embedded(copies()) if plan.embedded_copies else ()
            pairs = itertools.islice(itertools.chain(clean, made), len(numbers))
            # Mixing gives each copy labels of its own, so they are stored behind it.
            rows = ((np.concatenate(pair), 0) for pair in pairs)
            self._stored[key] = CachedFeed(numbers, rows, title="Embedding copies")
        batches = self._stored[key].shuffled(
            numbers, schedule.batch_size, schedule.seed, steps_done
        )
        return batches.map(lambda batch: (batch["audio"][:, :width], batch["audio"][:, width:]))
