"""A labelled set of equal-length clips, and its splits."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from fracaug_tf.data import splits
from fracaug_tf.data.sources.entries import some_of
from fracaug_tf.storage import fingerprint

COLUMNS = ("labels", "speakers", "sources", "folds", "is_copy")
_MOST_NAMED_CLASSES = 60


class Clips(Protocol):
    """Where the audio is: files or shards."""

    @property
    def fingerprint(self) -> str: ...

    def name(self, row: int) -> str: ...

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]: ...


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
    """Clips with their classes, speakers and folds. `load_corpus` makes one.

    `len(corpus)` is the number of clips. Audio is read on demand.

    Attributes:
        class_names: In the order of a model's outputs.
        sample_rate: Of every clip.
        samples: The length that clips are padded or cut to.
        labels: Each clip's index into `class_names`.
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
        columns = [getattr(self, name).tolist() for name in ("rows", *COLUMNS)]
        shape = [self.class_names, self.fold_names, self.sample_rate, self.samples]
        return fingerprint([self.clips.fingerprint, columns, shape])

    def describe(self) -> str:
        """A few lines on what was understood: the classes, the speakers and the `notes`."""
        counts = np.bincount(self.labels, minlength=self.num_classes)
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
        return replace(self, **{name: getattr(self, name)[keep] for name in ("rows", *COLUMNS)})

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
        if unseen := [self.class_names[n] for n in np.setdiff1d(test.labels, train.labels)]:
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

    def dataset(self, as_dict: bool = False, decoder: str = "default") -> tf.data.Dataset:
        """The clips in order, unbatched, as `(audio, label)`.

        Files are decoded on every pass, so add `.cache()` before shuffling.

        Args:
            as_dict: Gives `audio`, `lengths`, `labels`, `speakers` and `sources` instead.
            decoder: `"tfio"` decodes and resamples inside the graph, with tensorflow-io.
        """
        if decoder == "tfio":
            from fracaug_tf.data.tfio import decode_in_graph

            audio = decode_in_graph(self.clips, self.rows)
        elif decoder == "default":
            specs = (tf.TensorSpec([self.samples]), tf.TensorSpec([], tf.int32))
            audio = tf.data.Dataset.from_generator(self.waveforms, output_signature=specs)
        else:
            raise ValueError(f"decoder must be 'default' or 'tfio'. Received {decoder!r}.")
        columns = {name: getattr(self, name) for name in ("labels", "speakers", "sources")}

        def element(clip: tuple[tf.Tensor, tf.Tensor], known: dict[str, tf.Tensor]) -> Any:
            if as_dict:
                return {"audio": clip[0], "lengths": clip[1], **known}
            return clip[0], known["labels"]

        joined = tf.data.Dataset.zip(audio, tf.data.Dataset.from_tensor_slices(columns))
        return joined.map(element).apply(tf.data.experimental.assert_cardinality(len(self)))

    def _fold_number(self, name: str | int) -> int:
        if str(name) not in self.fold_names:
            raise ValueError(f"A fold must be one of {self.fold_names}. Received {name!r}.")
        return self.fold_names.index(str(name))
