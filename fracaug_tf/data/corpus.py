"""A labelled set of equal-length clips, and its splits."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import soxr
import tensorflow as tf

from fracaug_tf.data import splits
from fracaug_tf.data.arrays import array_fields
from fracaug_tf.data.labels import places_among, rarest
from fracaug_tf.data.sources.entries import some_of
from fracaug_tf.storage import fingerprint

COLUMNS = ("labels", "speakers", "sources", "folds", "is_copy", "label_sets")
_MOST_NAMED_CLASSES = 60


class Clips(Protocol):
    """Where the audio is: files, shards or arrays."""

    @property
    def fingerprint(self) -> str: ...

    def name(self, row: int) -> str: ...

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]: ...


@dataclass(frozen=True)
class _Resampled:
    clips: Clips
    rates: tuple[int, int]
    samples: int

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.clips.fingerprint, self.rates])

    def name(self, row: int) -> str:
        return self.clips.name(row)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (soxr.resample(clip, *self.rates)[: self.samples] for clip in self.clips.read(rows))


class Split(NamedTuple):
    """Three corpora that share no speaker or recording. Augmented copies are in `train` only."""

    train: Corpus
    validation: Corpus
    test: Corpus
    test_fold: str

    def with_few(self, clips_per_class: int | None, seed: int = 0) -> Split:
        """With at most so many training clips of each class, picked at random."""
        if clips_per_class is None:
            return self
        if clips_per_class < 1:
            raise ValueError(f"clips_per_class must be at least 1. Received {clips_per_class}.")
        labels = self.train.labels
        order = np.lexsort((np.random.RandomState(seed).rand(len(labels)), labels))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        return self._replace(train=self.train.subset(ranks < clips_per_class))


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Clips with their classes, speakers and folds. `load_corpus` and `from_arrays` make one.

    `len(corpus)` is the number of clips. Audio is read on demand.

    Attributes:
        class_names: In the order of a model's outputs.
        sample_rate: Of every clip.
        samples: The length that clips are padded or cut to.
        labels: Each clip's index into `class_names`. Of several, it is the rarest.
        label_sets: Where clips may have several labels, `(clips, classes)` flags. Otherwise None.
        speakers: Each clip's index into `speaker_names`, or -1.
        sources: Numbers the recording that each clip came from.
        folds: Each clip's index into `fold_names`.
        is_copy: Whether `fracaug augment` made the clip.
        skipped: Why files were left out, if that was asked for.
        notes: What was read to find the labels, how much audio is used, and what was not.
    """

    clips: Clips
    class_names: tuple[str, ...]
    speaker_names: tuple[str, ...]
    fold_names: tuple[str, ...]
    sample_rate: int
    samples: int
    rows: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray
    sources: np.ndarray
    folds: np.ndarray
    is_copy: np.ndarray
    segment: bool | None = None
    # The recipe stages that made the copies, where they are stored as spectrograms.
    stored_features: list[Any] | None = None
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Which part of a split this is, if any.
    part: str = ""
    label_sets: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        audio: Any,
        labels: Any,
        sample_rate: int,
        speakers: Any = None,
        *,
        class_names: Sequence[str] | None = None,
        seconds: float | None = None,
    ) -> Corpus:
        """A corpus of audio that you already hold. It is cut and dealt into folds as files are.

        Args:
            audio: `(clips, samples)`, or a list of 1-D arrays of any length. Integer PCM is scaled.
            labels: For each, a name or a number, a list of several, or a row of zeros and ones.
            speakers: For each, a name or a number. No split divides one.
            class_names: The classes in order, and what numbers or columns stand for.
        """
        return cls(**array_fields(audio, labels, sample_rate, speakers, class_names, seconds))

    def __post_init__(self) -> None:
        # NumPy 1 on Windows counts in 32 bits.
        object.__setattr__(self, "rows", self.rows.astype(np.int64, copy=False))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return (
            f"{len(self)} clips of {self.seconds:g} s at {self.sample_rate} Hz in "
            f"{self.num_classes} classes"
        )

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def is_multi_label(self) -> bool:
        return self.label_sets is not None

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """All that is known of each clip."""
        return {name: getattr(self, name) for name in COLUMNS if getattr(self, name) is not None}

    @property
    def identities(self) -> dict[str, np.ndarray]:
        """The fields that layers read beside the audio."""
        labels = self.labels if self.label_sets is None else self.label_sets.astype(np.float32)
        return {"labels": labels, "speakers": self.speakers, "sources": self.sources}

    @property
    def label_flags(self) -> np.ndarray:
        """`(clips, classes)`, true where a clip has a class."""
        if self.label_sets is not None:
            return self.label_sets
        return self.labels[:, None] == np.arange(self.num_classes)

    @property
    def class_counts(self) -> np.ndarray:
        if self.label_sets is not None:
            return self.label_sets.sum(axis=0)
        return np.bincount(self.labels, minlength=self.num_classes)

    @property
    def seconds(self) -> float:
        return round(self.samples / self.sample_rate, 6)

    @property
    def test_folds(self) -> tuple[str, ...]:
        """The folds that may be held out: all of them, unless one is named `test`."""
        present = tuple(self.fold_names[fold] for fold in np.unique(self.folds))
        return ("test",) if "test" in present else tuple(f for f in present if f != "train")

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the audio, the labels, the folds or the way clips are cut."""
        columns = [column.tolist() for column in (self.rows, *self.columns.values())]
        shape = [self.class_names, self.fold_names, self.sample_rate, self.samples]
        return fingerprint([self.clips.fingerprint, columns, shape])

    def describe(self) -> str:
        """A few lines on what was understood: the classes, the speakers and the `notes`."""
        counts = self.class_counts
        classes = (f"{name} ({n})" for name, n in zip(self.class_names, counts, strict=True))
        speakers = f"{len(self.speaker_names)} ({some_of(self.speaker_names)})"
        lines = [
            repr(self),
            f"Classes: {some_of(classes, _MOST_NAMED_CLASSES)}",
            f"Speakers: {speakers if self.speaker_names else 'none given'}",
            *self.notes,
            *(f"Skipped {problem}" for problem in self.skipped),
        ]
        return "\n".join(lines)

    def subset(self, keep: np.ndarray) -> Corpus:
        """The clips where the boolean `keep` is true."""
        columns: dict[str, Any] = {name: column[keep] for name, column in self.columns.items()}
        return replace(self, rows=self.rows[keep], **columns)

    def with_classes(self, names: Sequence[str]) -> Corpus:
        """The same clips with their classes numbered as in `names`, which may hold more."""
        if isinstance(names, str) or len(set(names)) < len(names):
            raise ValueError(f"The classes must be a list of different names. Received {names!r}.")
        places = places_among(self.class_names, names)
        if len(unknown := np.flatnonzero((places < 0) & (self.class_counts > 0))):
            raise ValueError(
                f"The data has classes that the model lacks: "
                f"{some_of(self.class_names[n] for n in unknown)}. The model's are "
                f"{some_of(names)}. Rename them, or leave them out with --exclude (exclude=)."
            )
        sets = None
        if self.label_sets is not None:
            sets = np.zeros((len(self), len(names)), bool)
            sets[:, places[places >= 0]] = self.label_sets[:, places >= 0]
        return replace(self, class_names=tuple(names), labels=places[self.labels], label_sets=sets)

    def without_classes(self, names: Sequence[str]) -> Corpus:
        """Without these classes, and the clips that have no other."""
        if not names:
            return self
        kept = ~np.isin(self.class_names, names)
        flags = self.label_flags & kept
        sets = flags if self.is_multi_label else None
        rest = replace(self, labels=rarest(flags), label_sets=sets).subset(flags.any(axis=1))
        return rest.with_classes([name for name in self.class_names if name not in names])

    def at_rate(self, sample_rate: int) -> Corpus:
        """The same clips, resampled as they are read."""
        if sample_rate == self.sample_rate:
            return self
        if self.stored_features:
            raise ValueError("This corpus holds spectrograms. Use the audio it was made from.")
        samples = round(self.seconds * sample_rate)
        clips = _Resampled(self.clips, (self.sample_rate, sample_rate), samples)
        return replace(self, clips=clips, sample_rate=sample_rate, samples=samples)

    def originals(self) -> Corpus:
        """Without the copies that `augment` made."""
        if not self.is_copy.any():
            return self
        return replace(self.subset(~self.is_copy), stored_features=None)

    def in_folds(self, *names: str | int) -> Corpus:
        """The clips of these folds."""
        return self.subset(np.isin(self.folds, [self._fold_number(name) for name in names]))

    def split(self, test_fold: str | int | None = None, validation: bool = True) -> Split:
        """Holds out one fold for testing, by default the last, and some clips for validation.

        Where given folds divide a speaker or a recording, the held-out clips stay as given and
        their relatives are left out of training.
        """
        if not self.test_folds:
            raise ValueError("Every clip is in the fold train, so none can be held out.")
        name = self.test_folds[-1] if test_fold is None else str(test_fold)
        if name not in self.test_folds:
            raise ValueError(f"The test fold must be one of {self.test_folds}. Received {name!r}.")
        parts = splits.split_clips(
            labels=self.labels,
            groups=splits.linked_groups(self.speakers, self.sources),
            folds=self.folds,
            is_copy=self.is_copy,
            fold_names=self.fold_names,
            test_fold=name,
            validation=validation and name != "validation",
        )
        if not parts.train.any():
            raise ValueError(
                f"Holding out fold {name} leaves no clips to train on, because every other clip "
                "shares a speaker or recording with a held-out one, or is a copy of it. Add "
                "speakers or recordings, or remove a fold column that divides them."
            )
        train, checked, test = (
            replace(self.subset(keep), part=part) for part, keep in parts._asdict().items()
        )
        lacking = np.flatnonzero((test.class_counts > 0) & (train.class_counts == 0))
        if unseen := [self.class_names[n] for n in lacking]:
            warnings.warn(
                f"With fold {name} held out, these classes have no training clips: "
                f"{', '.join(unseen)}. They need more speakers or recordings.",
                stacklevel=1,
            )
        return Split(train, checked, test, name)

    def waveforms(self) -> Iterator[tuple[np.ndarray, int]]:
        """Each clip padded to `samples`, and its length before padding."""
        if self.stored_features and self.is_copy.any():
            raise ValueError("This corpus holds spectrograms. Use the audio it was made from.")
        for clip in self.clips.read(self.rows):
            yield np.pad(clip, (0, self.samples - len(clip))), len(clip)

    def dataset(self, as_dict: bool = False) -> tf.data.Dataset:
        """The clips in order, unbatched, as `(audio, label)`. Several labels are a row of flags.

        Files are decoded on every pass, so add `.cache()` before shuffling.

        Args:
            as_dict: Gives `audio`, `lengths`, `labels`, `speakers` and `sources` instead.
        """
        specs = (tf.TensorSpec([self.samples]), tf.TensorSpec([], tf.int32))
        audio = tf.data.Dataset.from_generator(self.waveforms, output_signature=specs)

        def element(clip: tuple[tf.Tensor, tf.Tensor], known: dict[str, tf.Tensor]) -> Any:
            if as_dict:
                return {"audio": clip[0], "lengths": clip[1], **known}
            return clip[0], known["labels"]

        joined = tf.data.Dataset.zip(audio, tf.data.Dataset.from_tensor_slices(self.identities))
        return joined.map(element).apply(tf.data.experimental.assert_cardinality(len(self)))

    def _fold_number(self, name: str | int) -> int:
        if str(name) not in self.fold_names:
            raise ValueError(f"A fold must be one of {self.fold_names}. Received {name!r}.")
        return self.fold_names.index(str(name))
