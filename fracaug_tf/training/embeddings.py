"""Runs a frozen encoder over each clip and its augmented copies once, for any number of steps."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf

from fracaug_tf import progress
from fracaug_tf.models.encoders.base import Encoder

# Attention takes memory with the square of a clip's length, so batches are cut to this.
_SECONDS_AT_ONCE = 24


class Embedder:
    """Keeps the embeddings of one corpus's clean clips, as they are needed."""

    def __init__(self, encoder: Encoder, rows: int, seconds: float) -> None:
        self._encode = tf.function(encoder, autograph=False, reduce_retracing=True)
        self._at_once = max(int(_SECONDS_AT_ONCE / seconds), 1)
        self.clean = np.zeros((rows, encoder.width), np.float32)
        self.is_known = np.zeros(rows, bool)

    def embedded(self, batches: tf.data.Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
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

    def learn(self, rows: np.ndarray, embedded: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        with progress.bar("Embedding clips", len(rows)) as advance:
            for row, (values, _) in zip(rows, embedded, strict=True):
                self.clean[row], self.is_known[row] = values, True
                advance(1)
