"""Runs a trained model over audio of any length."""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import load_corpus
from fracaug_tf.data.shards import holds_shards
from fracaug_tf.serving.trained import model_info

BATCH = 16
# A clip 30 dB under a recording's loudest is a pause, which a model would only guess at.
_QUIET_POWER = 1e-3

# A clip no longer than the model's input, after a key that tells which recording it is from.
Piece = tuple[Hashable, np.ndarray]


class Heard(NamedTuple):
    """One recording's clips, a row each."""

    key: Any
    lengths: np.ndarray
    powers: np.ndarray
    probabilities: np.ndarray

    def overall(self, multi_label: bool) -> np.ndarray:
        """The mean over the clips that sound. Of several labels, each takes its highest."""
        sounding = self.powers >= _QUIET_POWER * self.powers.max()
        if multi_label:
            return self.probabilities[sounding].max(axis=0)
        return np.average(self.probabilities, 0, self.lengths * sounding)


def load_for(model: keras.Model, data: storage.PathLike, **options: Any) -> Corpus:
    """Cuts files as the model's training did. `options` go to `load_corpus`."""
    info = model_info(model)
    if not holds_shards(Path(data).expanduser()):
        seconds = model.input_shape[1] / info.sample_rate
        options |= {"sample_rate": info.sample_rate, "seconds": seconds, "segment": info.segment}
        options["multi_label"] = options.get("multi_label") or info.multi_label
    return load_corpus(data, **options)


def listen(model: keras.Model, pieces: Iterable[Piece]) -> Iterator[Heard]:
    """A recording's pieces must follow each other."""
    pieces = iter(pieces)

    def scored() -> Iterator[tuple[Hashable, int, float, np.ndarray]]:
        size = None
        for group in itertools.batched(pieces, BATCH, strict=False):
            # Filling the last batch saves a compilation.
            batch = np.zeros((size := size or len(group), model.input_shape[1]), np.float32)
            for row, (_, piece) in zip(batch, group, strict=False):
                row[: len(piece)] = piece
            for (key, piece), row in zip(group, model.predict_on_batch(batch), strict=False):
                yield key, len(piece), float(piece.var()), row

    for key, rows in itertools.groupby(scored(), lambda clip: clip[0]):
        yield Heard(key, *map(np.array, list(zip(*rows, strict=True))[1:]))
