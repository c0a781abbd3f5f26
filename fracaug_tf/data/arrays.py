"""The clips of a corpus whose audio is already in memory."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.data import splits
from fracaug_tf.data.audio import LARGEST_SAMPLE, check_sample_rate
from fracaug_tf.data.defaults import check_seconds, seconds_for
from fracaug_tf.data.files import clip_starts
from fracaug_tf.data.labels import label_columns, numbered
from fracaug_tf.data.sources.entries import natural_order
from fracaug_tf.data.sources.spellings import usual_spellings
from fracaug_tf.layers.core.shapes import pcm_scale
from fracaug_tf.storage import fingerprint


@dataclass(frozen=True)
class ArrayClips:
    """Row `r` is `pieces[r]`. Its name holds the number of its array, and a hash of that."""

    pieces: list[np.ndarray]
    names: list[str]
    fingerprint: str

    def name(self, row: int) -> str:
        return self.names[row]

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (self.pieces[row] for row in rows)


def _waveform(values: Any, number: int) -> np.ndarray:
    """A copy, so that later changes to the user's array do not reach the corpus."""
    values = np.asarray(values)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "fiu":
        raise ValueError(
            f"audio[{number}] must be one channel of samples. Received {values.dtype} of shape "
            f"{values.shape}. Pass (clips, samples), or a list of 1-D arrays."
        )
    factor, offset = (1, 0) if values.dtype.kind == "f" else pcm_scale(tf.as_dtype(values.dtype))
    if not np.abs(values).max() < LARGEST_SAMPLE:
        raise ValueError(f"audio[{number}] holds samples that are NaN, infinite or absurdly large.")
    return values.astype(np.float32) * factor + offset


def _name(value: Any, what: str) -> str:
    if value is None or value != value or value == "":
        raise ValueError(f"{what} must not be missing. Received {value!r}.")
    if isinstance(value, float | np.floating):
        if not float(value).is_integer():
            raise ValueError(f"{what} must be names or whole numbers. Received {value}.")
        value = int(value)
    return value.decode() if isinstance(value, bytes) else str(value)


def _label_names(labels: list[Any], class_names: Sequence[str] | None) -> list[list[str]]:
    rows = [np.ravel(list(x) if isinstance(x, set) else x).tolist() for x in labels]
    is_table = len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    if is_table and {value for row in rows for value in row} <= {0, 1}:
        rows = [np.flatnonzero(row).tolist() for row in rows]
    if [] in rows:
        raise ValueError(
            f"labels[{rows.index([])}] holds no class. Give such clips one, as 'none'."
        )
    meant = {str(number): name for number, name in enumerate(class_names or ())}
    meant |= {name: name for name in class_names or ()}
    named = [[_name(value, "Labels") for value in row] for row in rows]
    every = [name for row in named for name in row]
    if meant and (unknown := set(every) - meant.keys()):
        raise ValueError(f"class_names lacks the label {min(unknown)!r}.")
    meant = meant or usual_spellings(every, "class")[0]
    return [[meant[name] for name in row] for row in named]


def array_fields(
    audio: Any,
    labels: Any,
    sample_rate: int,
    speakers: Any,
    class_names: Sequence[str] | None,
    seconds: float | None,
) -> dict[str, Any]:
    """The arguments of a `Corpus`."""
    check_sample_rate(sample_rate)
    check_seconds(seconds)
    waveforms = [_waveform(values, number) for number, values in enumerate(audio)]
    for what, values in (("labels", labels), ("speakers", speakers)):
        if not waveforms or (values is not None and len(values) != len(waveforms)):
            raise ValueError(
                f"{what} must have one entry for each of the {len(waveforms)} waveforms. "
                f"Received {len(values)}."
            )
    class_names = None if class_names is None else list(map(str, class_names))
    named = _label_names(list(labels), class_names)
    class_names = class_names or sorted({x for row in named for x in row}, key=natural_order)
    columns = label_columns(named, class_names, multi_label=max(map(len, named)) > 1)
    people = [""] * len(named) if speakers is None else [_name(x, "Speakers") for x in speakers]
    people = list(map(usual_spellings(people, "speaker")[0].get, people))  # type: ignore[arg-type]
    speaker_names = sorted(set(people) - {""}, key=natural_order)
    digests = [hashlib.sha256(waveform.data).hexdigest() for waveform in waveforms]
    columns["speakers"], columns["sources"] = numbered(people, speaker_names), numbered(digests)
    groups = splits.linked_groups(columns["speakers"], columns["sources"])
    columns["folds"] = splits.deal_groups(columns["labels"], groups)

    durations = [len(waveform) / sample_rate for waveform in waveforms]
    samples = round((seconds or seconds_for(durations)) * sample_rate)
    cuts = [
        (number, waveform[start : start + samples])
        for number, waveform in enumerate(waveforms)
        for start in clip_starts(len(waveform), samples, sample_rate)
    ]
    owners = np.array([number for number, _ in cuts])
    names = [f"{number}_{digests[number][:6]}" for number in owners]
    return {name: column[owners] for name, column in columns.items()} | {
        "clips": ArrayClips([piece for _, piece in cuts], names, fingerprint(digests)),
        "class_names": tuple(class_names),
        "speaker_names": tuple(speaker_names),
        "fold_names": tuple(str(number + 1) for number in range(columns["folds"].max() + 1)),
        "sample_rate": int(sample_rate),
        "samples": samples,
        "rows": np.arange(len(cuts)),
        "is_copy": np.zeros(len(cuts), bool),
    }
