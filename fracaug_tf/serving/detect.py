"""Finds events in a long recording with a model that labels clips."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import scipy.ndimage

from fracaug_tf import plots, progress, storage
from fracaug_tf.data.audio import read_spans
from fracaug_tf.data.loading import excluded_classes
from fracaug_tf.serving import pauses
from fracaug_tf.serving.listening import listen
from fracaug_tf.serving.trained import load_model, model_info

_SHORTEST_HOP_SECONDS = 0.01
# A shorter gap lies within a word or a call. For long clips it is this share of one.
_GAP_SECONDS, _GAP_SHARE = 0.15, 0.2


class Event(NamedTuple):
    """`start` and `end` are in seconds, and `probability` is the highest between them."""

    start: float
    end: float
    label: str
    probability: float


def _window_starts(start: int, end: int, samples: int, hop: int) -> np.ndarray:
    last = max(end - samples, start)
    return np.append(np.arange(start, last, hop), last)


def _events(
    edges: np.ndarray, probabilities: np.ndarray, names: Sequence[str], threshold: float
) -> Iterator[Event]:
    """Window `n` speaks for the seconds from `edges[n]` to `edges[n + 1]`."""
    for number in np.flatnonzero(probabilities.max(axis=0) >= threshold).tolist():
        own = probabilities[:, number]
        for first, after in pauses.runs(own >= threshold):
            start, end = edges[[first, after]].round(3).tolist()
            yield Event(start, end, names[number], round(float(own[first:after].max()), 4))


def _write(events: list[Event], out: Path) -> None:
    rows = [event._asdict() for event in events]
    if out.suffix.lower() == ".json":
        storage.write_json(out, {"events": rows})
    elif out.suffix.lower() == ".csv":
        storage.write_csv(out, Event._fields, rows)
    else:
        lines = (f"{e.start:.6f}\t{e.end:.6f}\t{' '.join(e.label.split())}\n" for e in events)
        storage.write_text(out, "".join(lines))


def detect(
    model: keras.Model | storage.PathLike,
    path: storage.PathLike,
    *,
    hop_seconds: float | None = None,
    threshold: float = 0.5,
    exclude: Sequence[str] = (),
    skip_pauses: bool = True,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
) -> list[Event]:
    """The events in a recording, in order of their start. The audio is never held whole.

    Each stretch of sound is labelled by itself. A window slides over one that is longer than the
    model's input.

    Args:
        hop_seconds: Between windows; a quarter of the model's input by default.
        threshold: The probability from which a class counts.
        exclude: Classes not to report, such as a model's own for the background.
        skip_pauses: False also labels what lies at the level of the recording's background.
        out: Writes a `.csv`, a `.json` or Audacity's labels as `.txt`, and a `.png` beside it.
    """
    if not 0 < threshold <= 1:
        raise ValueError(f"threshold must be above 0 and at most 1. Received {threshold}.")
    out = storage.new_file(out, (".csv", ".json", ".txt"), overwrite)
    picture = storage.new_file(out and out.with_suffix(".png"), (".png",), overwrite)
    model, path = load_model(model), Path(path).expanduser()
    info, samples = model_info(model), model.input_shape[1]
    rate, excluded = info.sample_rate, excluded_classes(exclude, info.class_names)
    if hop_seconds is not None and not _SHORTEST_HOP_SECONDS <= hop_seconds <= samples / rate:
        raise ValueError(
            f"The hop must be from {_SHORTEST_HOP_SECONDS} s to the model's {samples / rate:g} s. "
            f"Received {hop_seconds}."
        )
    hop = math.ceil(hop_seconds * rate if hop_seconds else samples / 4)

    levels, length = pauses.frame_levels(path, rate)
    stretches = [[0, length]]
    if skip_pauses:
        gap = round(max(_GAP_SECONDS, _GAP_SHARE * samples / rate) / pauses.FRAME_SECONDS)
        frames = pauses.sounds(levels, gap) + np.array([-1, 1])
        stretches = np.clip(frames * round(pauses.FRAME_SECONDS * rate), 0, length).tolist()
    starts = [_window_starts(first, end, samples, hop) for first, end in stretches]
    spans = (
        (int(start), min(samples, end - first))
        for (first, end), own in zip(stretches, starts, strict=True)
        for start in own
    )
    keys = (number for number, own in enumerate(starts) for _ in own)

    events: list[Event] = []
    with progress.bar("Listening", sum(map(len, starts))) as advance:
        counted = ((key, advance(1))[0] for key in keys)
        for heard in listen(model, zip(counted, read_spans(path, rate, spans), strict=False)):
            (first, end), own = stretches[heard.key], starts[heard.key]
            edges = np.r_[first, (own[1:] + own[:-1] + samples) / 2, end] / rate
            # Windows that share most of their audio vote together.
            width = 1 + 2 * round(samples / 4 / hop)
            smooth = scipy.ndimage.uniform_filter1d(heard.probabilities, width, 0, mode="nearest")
            events += _events(edges, smooth, info.class_names, threshold)
    events = sorted(event for event in events if event.label not in excluded)
    if out and picture:
        _write(events, out)
        plots.save(plots.timeline(events, levels, length / rate, path.name), picture)
    return events
