"""Makes the augmented copies of clips and recordings, for `augment`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.layers import AudioLayer, Compose
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.compiling import bucket
from fracaug_tf.layers.core.recordings import BankLayer
from fracaug_tf.layers.core.runner import CLIP_IDS, COPY_NUMBERS
from fracaug_tf.ops.splice import FADE_SECONDS

PIECE_SECONDS = 60
_BATCH_SAMPLES = 4_000_000
_UNREPORTED = ("applied", "noise_key")


def drawn_parameters(
    layer: AudioLayer, log: dict[str, np.ndarray], path: str = ""
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row that a layer was applied to, with its draws. Positions are in samples."""
    if isinstance(layer, Composer):
        for name, inner in layer.named_layers():
            yield from drawn_parameters(inner, log, f"{path}{name}.")
    elif layer.is_random:
        own = {key[len(path) :]: rows for key, rows in log.items() if key.startswith(path)}
        used = own.get("sizes", own.get("width_hz"))
        shown = {
            name: rows.astype(float).round(6) if rows.dtype.kind == "f" else rows
            for name, rows in own.items()
            if name not in _UNREPORTED
        }
        for row in np.flatnonzero(own["applied"]).tolist():
            report: dict[str, Any] = {"layer": layer.recipe_name}
            for name, rows in shown.items():
                value = rows[row]
                if used is not None and rows.shape == used.shape:
                    value = value[used[row] > 0]
                report[name] = value.tolist()
                if name == "recording" and isinstance(layer, BankLayer):
                    report[name] = [layer.recordings.names[n] for n in np.atleast_1d(value)]
            yield row, report


def augment_copies(
    layer: Compose, fields: dict[str, Any], numbers: np.ndarray, seed: int
) -> Iterator[tuple[np.ndarray, int, list[dict[str, Any]]]]:
    """Each copy in `numbers` of each row in `fields`: its values, length and parameters."""
    rows = np.repeat(np.arange(len(fields["audio"])), len(numbers))
    batch = {key: tf.gather(part, rows) for key, part in fields.items()}
    batch[COPY_NUMBERS] = np.tile(numbers, len(fields["audio"]))
    result, drawn = layer.augment_and_report(batch, seed)
    reports: list[list[dict[str, Any]]] = [[] for _ in rows]
    for row, report in drawn_parameters(layer, {key: x.numpy() for key, x in drawn.items()}):
        reports[row].append(report)
    return zip(np.asarray(result["audio"]), np.asarray(result["lengths"]), reports, strict=True)


def _overlapping(pieces: Iterable[np.ndarray], overlap: int) -> Iterator[np.ndarray]:
    """Each piece with the start of the next. A last piece under half full joins the one before."""
    held = None
    for piece in pieces:
        if held is not None and len(piece) >= len(held) / 2:
            yield np.concatenate([held, piece[:overlap]])
            held = None
        held = piece if held is None else np.concatenate([held, piece])
    if held is not None:
        yield held


def augment_recording(
    layer: Compose,
    pieces: Iterable[np.ndarray],
    known: dict[str, int],
    sinks: Sequence[Callable[[np.ndarray], None]],
    sample_rate: int,
    seed: int,
) -> list[list[dict[str, Any]]]:
    """Streams one copy of a recording into each sink, and returns each copy's parameters.

    Pieces are augmented separately and crossfaded. Each is padded first, so that a slowed one
    keeps its end. `known` holds the recording's label, speaker, source and `clip_ids`.
    """
    fade = round(FADE_SECONDS * sample_rate)
    growth = layer.max_growth
    tails = [np.zeros(0, np.float32) for _ in sinks]
    parameters: list[list[dict[str, Any]]] = [[] for _ in sinks]
    for index, piece in enumerate(_overlapping(pieces, fade)):
        if index and any(inner.fixed_samples for inner in layer.walk()):
            raise ValueError(
                "A recording this long is augmented in pieces, so it cannot be cropped."
            )
        room = int(bucket(math.ceil(len(piece) * growth) + 1))
        fields = {key: np.array([value]) for key, value in known.items()}
        fields[CLIP_IDS] += index
        fields |= {
            "audio": np.pad(piece, (0, room - len(piece)))[None],
            "lengths": np.array([len(piece)]),
        }
        groups = np.array_split(
            range(len(sinks)), min(math.ceil(len(sinks) * room / _BATCH_SAMPLES), len(sinks))
        )
        results = itertools.chain.from_iterable(
            augment_copies(layer, fields, g, seed) for g in groups
        )
        for copy, (audio, length, drawn) in enumerate(results):
            audio, tail = audio[:length].copy(), tails[copy]
            shared = min(len(tail), len(audio))
            audio[:shared] += (tail[:shared] - audio[:shared]) * np.linspace(1, 0, shared)
            sinks[copy](audio[:-fade])
            tails[copy] = audio[-fade:]
            parameters[copy] += [one | {"piece": index} if index else one for one in drawn]
    for sink, tail in zip(sinks, tails, strict=True):
        sink(tail)
    return parameters
