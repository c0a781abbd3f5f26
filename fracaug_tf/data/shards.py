"""A corpus as TFRecord shards, which tf.data streams on this machine or on workers."""

import functools
import itertools
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf import progress, storage
from fracaug_tf.data.corpus import COLUMNS, Corpus
from fracaug_tf.data.files import FileClips
from fracaug_tf.data.labels import numbered
from fracaug_tf.data.threads import untuned
from fracaug_tf.ops.tensors import ceil_div, fit_last

_SHARD_BYTES = 64 << 20
_MIN_SHARDS = 16
_INDEX = "clips.npz"
_DESCRIBED = ("class_names", "speaker_names", "fold_names", "sample_rate", "samples", "segment")


def _shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05d}.tfrecord"


@dataclass(frozen=True)
class ShardClips:
    """Row `r` is record `r % per_shard` of shard `r // per_shard`."""

    folder: Path
    fingerprint: str
    count: int
    per_shard: int
    samples: int

    @property
    def paths(self) -> list[str]:
        shards = range(ceil_div(self.count, self.per_shard))
        return [str(_shard_path(self.folder, number)) for number in shards]

    @functools.cached_property
    def _names(self) -> list[str]:
        with np.load(self.folder / _INDEX) as index:
            return index["names"].tobytes().decode(errors="surrogateescape").split("\0")

    def name(self, row: int) -> str:
        return self._names[row]

    def records(self, shard: tf.Tensor, wanted: tf.Tensor) -> tf.data.Dataset:
        """`(row, record)` for one shard's rows where `wanted`, a mask over all rows, is true."""
        indexed = tf.data.TFRecordDataset(tf.gather(self.paths, shard)).enumerate()
        indexed = indexed.map(lambda index, record: (shard * self.per_shard + index, record))
        return indexed.filter(lambda row, _: tf.gather(wanted, row))

    def mask(self, rows: np.ndarray) -> tf.Tensor:
        return tf.constant(np.isin(np.arange(self.count), rows))

    def in_order(self, rows: np.ndarray) -> tf.data.Dataset:
        wanted = self.mask(rows)
        shards = tf.data.Dataset.from_tensor_slices(
            np.unique(rows // self.per_shard).astype(np.int64)
        )
        return shards.flat_map(lambda shard: self.records(shard, wanted))

    def decode(self, record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A record's padded samples, and its length."""
        parsed = tf.io.parse_single_example(record, {"audio": tf.io.FixedLenFeature([], tf.string)})
        audio = tf.io.decode_raw(parsed["audio"], tf.float32)
        return tf.ensure_shape(fit_last(audio, self.samples), [self.samples]), tf.size(audio)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        decoded = untuned(self.in_order(rows).map(lambda _, record: self.decode(record)))
        return (audio[:length] for audio, length in decoded.as_numpy_iterator())


def _record(audio: np.ndarray, flags: np.ndarray) -> bytes:
    example = tf.train.Example()
    example.features.feature["audio"].bytes_list.value.append(audio.astype("<f4").tobytes())
    example.features.feature["label"].int64_list.value.extend(np.flatnonzero(flags))
    return example.SerializeToString()


def prepare(corpus: Corpus, out: storage.PathLike, *, overwrite: bool = False) -> Corpus:
    """Decodes a corpus into TFRecord shards, and returns them as a corpus.

    A killed run resumes, and shards that are missing or damaged are written again.
    """
    out = Path(out)
    if isinstance(corpus.clips, ShardClips) or corpus.stored_features:
        raise ValueError("prepare takes audio files. Received shards or spectrograms.")
    with storage.occupied(out, "prepare") as marker:
        _write_shards(corpus, out, marker, overwrite)
    return load_shards(out)


def _write_shards(corpus: Corpus, out: Path, marker: dict, overwrite: bool) -> None:
    if marker and marker["fingerprint"] != corpus.fingerprint:
        if not overwrite:
            raise storage.refuse_overwrite(out, "shards of other audio or settings")
        for stale in [out / _INDEX, *out.glob("shard-*.tfrecord")]:
            stale.unlink(missing_ok=True)

    per_shard = max(min(_SHARD_BYTES // (4 * corpus.samples), len(corpus) // _MIN_SHARDS), 1)
    described: dict[str, Any] = {name: getattr(corpus, name) for name in _DESCRIBED}
    storage.claim(
        out, "prepare", fingerprint=corpus.fingerprint, per_shard=per_shard, corpus=described
    )
    # Files are shuffled, so that a small buffer mixes the classes. Each is still read once.
    if isinstance(clips := corpus.clips, FileClips):
        files = numbered([entry.path for entry in clips.entries])[clips.files[corpus.rows]]
    else:
        files = corpus.sources
    order = np.argsort(np.random.RandomState(0).permutation(files.max() + 1)[files], kind="stable")
    shards = np.split(order, range(per_shard, len(order), per_shard))
    missing = {n: x for n, x in enumerate(shards) if _count_records(_shard_path(out, n)) != len(x)}
    audio = corpus.clips.read(corpus.rows[np.concatenate([order[:0], *missing.values()])])
    flags = corpus.label_flags

    with progress.bar("Writing shards", len(missing)) as advance:
        for number, shard in missing.items():
            with storage.atomic(_shard_path(out, number)) as partial:
                _write_shard(partial, itertools.islice(audio, len(shard)), flags[shard])
            advance(1)
    names = "\0".join(corpus.clips.name(row) for row in corpus.rows[order])
    columns: dict[str, Any] = {name: column[order] for name, column in corpus.columns.items()}
    with storage.atomic(out / _INDEX) as partial:
        np.savez_compressed(
            partial,
            names=np.frombuffer(names.encode(errors="surrogateescape"), np.uint8),
            sizes=[_shard_path(out, number).stat().st_size for number in range(len(shards))],
            **columns,
        )


def _count_records(path: Path) -> int | None:
    """None if the shard is missing, or fails its checksums."""
    if not path.is_file():
        return None
    try:
        return sum(1 for _ in tf.data.TFRecordDataset(str(path)))
    except tf.errors.DataLossError:
        return None


def _write_shard(path: Path, clips: Iterator[np.ndarray], labels: np.ndarray) -> None:
    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for clip, label in zip(clips, labels, strict=True):
                writer.write(_record(clip, label))
    except tf.errors.OpError as cause:
        raise OSError(f"Cannot write a shard in {path.parent}: {cause.message}") from None


def holds_shards(path: Path) -> bool:
    return path.is_dir() and storage.read_marker(path).get("kind") == "prepare"


def load_shards(folder: Path) -> Corpus:
    marker = storage.read_marker(folder)
    unfinished = "Run the same prepare command again."
    if not (folder / _INDEX).is_file():
        raise ValueError(f"{folder} is unfinished. {unfinished}")
    try:
        with np.load(folder / _INDEX) as index:
            columns = {name: index[name] for name in COLUMNS if name in index}
            sizes, count = index["sizes"], len(columns["labels"])
    except ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error:
        raise ValueError(f"{folder / _INDEX} is damaged. {unfinished}") from None
    for number, size in enumerate(sizes):
        path = _shard_path(folder, number)
        if not (size and path.is_file() and path.stat().st_size == size):
            raise ValueError(f"{path} is missing or cut short. {unfinished}")
    described = {k: tuple(v) if isinstance(v, list) else v for k, v in marker["corpus"].items()}
    samples = marker["corpus"]["samples"]
    clips = ShardClips(
        folder.absolute(), marker["fingerprint"], count, marker["per_shard"], samples
    )
    return Corpus(clips=clips, rows=np.arange(count), **columns, **described)  # type: ignore[arg-type]
