"""Batches for training and scoring, with a recipe's fixed layers already applied.

Each batch is a dict of `audio`, `lengths`, `rows` and `passes`. A clip's row and pass number
decide its augmentation, so it is the same on any machine and in any batch.
"""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
import tensorflow as tf

from fracaug_tf import progress
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.shards import ShardClips
from fracaug_tf.data.threads import WORKERS
from fracaug_tf.layers import AudioLayer
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.ops.tensors import aligned_array

Clip = tuple[np.ndarray, int]

_FOREVER = 2**62
_BUFFER_BYTES = 64 << 20
_SHARDS_AT_ONCE = 8


class Feed(Protocol):
    def in_order(self, rows: np.ndarray, batch_size: int) -> tf.data.Dataset: ...

    def shuffled(self, rows: np.ndarray, batch_size: int, seed: int, skip: int) -> tf.data.Dataset:
        """Full batches without end, reshuffled on every pass, after the first `skip`."""


def _shuffle(values: tf.Tensor, seed: int, turn: tf.Tensor) -> tf.Tensor:
    seeds = tf.stack([tf.constant(seed, tf.int64), turn])
    return tf.random.experimental.stateless_shuffle(values, seeds)


def transformed(clips: Iterable[Clip], layer: AudioLayer, batch_size: int = 16) -> Iterator[Clip]:
    """Each clip through `layer`, with augmentation off."""
    for group in itertools.batched(clips, batch_size, strict=False):
        # Filling the last batch saves a compilation.
        audio, lengths = zip(*group, *group[:1] * (batch_size - len(group)), strict=True)
        result = layer.infer({"audio": np.stack(audio), "lengths": np.array(lengths, np.int32)})
        yield from zip(
            result["audio"].numpy()[: len(group)], result["lengths"].numpy(), strict=False
        )


class CachedFeed:
    """Keeps every clip in a nameless temporary file.

    The system holds that in memory while there is room and on disk otherwise. It ends with the
    process, so it can never be stale or half-written. With `versions`, `clips` goes through the
    rows that many times, and passes take the versions in turn.
    """

    def __init__(
        self,
        rows: np.ndarray,
        clips: Iterable[Clip],
        versions: int = 1,
        title: str = "Reading clips",
    ) -> None:
        self._rows, self._lengths = rows, np.zeros(len(rows) * versions, np.int32)
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._shape: tuple[int, ...] = ()
        with progress.bar(title, len(self._lengths)) as advance:
            for index, (values, length) in enumerate(clips):
                if index and values.shape != self._shape:
                    raise ValueError(
                        f"Stored spectrograms must have the shape {self._shape}. One has "
                        f"{values.shape}. Run augment again."
                    )
                self._shape, self._lengths[index] = values.shape, length
                self._file.write(np.ascontiguousarray(values, np.float32).data)
                advance(1)
        self._file.flush()

    def clips(self) -> Iterator[Clip]:
        for row in self._rows:
            values, lengths = self._read(row[None], 0)
            yield values[0], lengths[0]

    def in_order(self, rows: np.ndarray, batch_size: int) -> tf.data.Dataset:
        numbers = tf.data.Dataset.from_tensor_slices((rows, np.zeros_like(rows)))
        return numbers.batch(batch_size).map(self._fetch)

    def shuffled(self, rows: np.ndarray, batch_size: int, seed: int, skip: int) -> tf.data.Dataset:
        def one_pass(turn: tf.Tensor) -> tf.data.Dataset:
            order = _shuffle(tf.constant(rows), seed, turn)
            return tf.data.Dataset.from_tensor_slices((order, tf.fill([len(rows)], turn)))

        numbers = tf.data.Dataset.range(_FOREVER).flat_map(one_pass)
        return numbers.batch(batch_size, drop_remainder=True).skip(skip).map(self._fetch)

    def _read(self, rows: np.ndarray, passes: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        places = (np.searchsorted(self._rows, rows) + passes * len(self._rows)) % len(self._lengths)
        batch = aligned_array((len(rows), *self._shape), np.float32)
        with self._lock:
            for place, values in zip(places, batch, strict=True):
                self._file.seek(int(place) * values.nbytes)
                self._file.readinto(values.data.cast("B"))
        return batch, self._lengths[places]

    def _fetch(self, rows: tf.Tensor, passes: tf.Tensor) -> Batch:
        audio, lengths = tf.numpy_function(
            self._read, [rows, passes], [tf.float32, tf.int32], False
        )
        audio.set_shape([rows.shape[0], *self._shape])
        lengths.set_shape(rows.shape)
        return {"audio": audio, "lengths": lengths, "rows": rows, "passes": passes}


def cached_feed(corpus: Corpus, fixed: AudioLayer) -> CachedFeed:
    if not corpus.stored_features:
        return CachedFeed(corpus.rows, transformed(corpus.waveforms(), fixed))
    originals = transformed(corpus.subset(~corpus.is_copy).waveforms(), fixed)
    arrays = ((array, len(array)) for array in corpus.clips.read(corpus.rows[corpus.is_copy]))
    return CachedFeed(corpus.rows, (next(arrays if copy else originals) for copy in corpus.is_copy))


class ShardFeed:
    """Streams shards with TensorFlow ops alone, so that tf.data service workers can run it."""

    def __init__(self, shards: ShardClips, fixed: AudioLayer) -> None:
        self._shards, self._fixed = shards, fixed

    def in_order(self, rows: np.ndarray, batch_size: int) -> tf.data.Dataset:
        records = self._shards.in_order(rows).map(lambda row, record: (row, record, row * 0))
        return self._batched(records, batch_size, drop_remainder=False)

    def shuffled(self, rows: np.ndarray, batch_size: int, seed: int, skip: int) -> tf.data.Dataset:
        shards = self._shards
        wanted, used = shards.mask(rows), np.unique(rows // shards.per_shard).astype(np.int64)

        def one_shard(number: tf.Tensor) -> tf.data.Dataset:
            turn = number // len(used)
            shard = tf.gather(_shuffle(tf.constant(used), seed, turn), number % len(used))
            return shards.records(shard, wanted).map(lambda row, record: (row, record, turn))

        # Workers share out these numbers, so each shard of each pass is read by one of them.
        records = tf.data.Dataset.range(_FOREVER).interleave(
            one_shard, min(_SHARDS_AT_ONCE, len(used))
        )
        buffer = min(max(_BUFFER_BYTES // (4 * shards.samples), batch_size), len(rows))
        records = records.shuffle(buffer, seed).skip(skip * batch_size)
        return self._batched(records, batch_size, drop_remainder=True)

    def _batched(
        self, records: tf.data.Dataset, batch_size: int, drop_remainder: bool
    ) -> tf.data.Dataset:
        def decode(row: tf.Tensor, record: tf.Tensor, turn: tf.Tensor) -> Batch:
            audio, length = self._shards.decode(record)
            return {"audio": audio, "lengths": length, "rows": row, "passes": turn}

        return records.map(decode).batch(batch_size, drop_remainder).map(self._fixed.infer, WORKERS)
