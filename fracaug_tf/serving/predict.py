"""Labels files with a trained model."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from fracaug_tf import storage
from fracaug_tf.data.audio import Header, read_spans
from fracaug_tf.data.files import clip_starts, require_headers
from fracaug_tf.data.shards import holds_shards, load_shards
from fracaug_tf.data.sources.walking import audio_files
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.serving.trained import ModelInfo, load_model, model_info

_BATCH = 16
# A clip 30 dB under a file's loudest is a pause, which a model would only guess at.
_QUIET_POWER = 1e-3


@dataclass(frozen=True)
class Prediction:
    """`probabilities` maps every class to its probability, and `label` is the likeliest."""

    path: str
    label: str
    probabilities: dict[str, float]


def _file_clips(
    paths: list[Path], info: ModelInfo, samples: int
) -> Iterator[tuple[str, np.ndarray]]:
    headers = require_headers(paths, "Cannot read ")

    def read(job: tuple[Path, Header]) -> Iterable[tuple[str, np.ndarray]]:
        path, header = job
        rate = info.sample_rate
        starts = clip_starts(round(header.seconds * rate), samples, rate)
        spans = [(start, samples) for start in (starts[:1] if info.segment is False else starts)]
        named = ((str(path), piece) for piece in read_spans(path, rate, spans))
        return list(named) if len(spans) <= _BATCH else named

    return itertools.chain.from_iterable(ordered_map(read, zip(paths, headers, strict=True)))


def _shard_clips(folder: Path, info: ModelInfo, samples: int) -> Iterator[tuple[str, np.ndarray]]:
    corpus = load_shards(folder)
    if (corpus.sample_rate, corpus.samples) != (info.sample_rate, samples):
        raise ValueError(
            f"The model takes {samples} samples at {info.sample_rate} Hz. The shards hold "
            f"{corpus.samples} at {corpus.sample_rate} Hz. Prepare them again to match."
        )
    return zip(map(corpus.clips.name, corpus.rows), corpus.clips.read(corpus.rows), strict=True)


def predict(
    model: keras.Model | storage.PathLike, paths: storage.PathLike | Sequence[storage.PathLike]
) -> list[Prediction]:
    """Labels audio files, every file in a folder, or shards.

    A file longer than the model's input is cut into clips as in training, and gets their mean.
    Clips more than 30 dB under its loudest are left out of that.
    """
    model = load_model(model)
    info, samples = model_info(model), model.input_shape[1]
    sources, files = [], []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if holds_shards(path):
            sources.append(_shard_clips(path, info, samples))
        else:
            files += audio_files(path) if path.is_dir() else [path]
    clips = itertools.chain(_file_clips(list(dict.fromkeys(files)), info, samples), *sources)

    def scored() -> Iterator[tuple[str, int, float, np.ndarray]]:
        size = None
        while group := list(itertools.islice(clips, _BATCH)):
            batch = np.zeros((size := size or len(group), samples), np.float32)
            for row, (_, piece) in zip(batch, group, strict=False):
                row[: len(piece)] = piece
            for (name, piece), row in zip(
                group, keras.ops.convert_to_numpy(model(batch)), strict=False
            ):
                yield name, len(piece), float(piece.var()), row

    predictions = []
    for name, rows in itertools.groupby(scored(), lambda clip: clip[0]):
        _, lengths, powers, outputs = map(np.array, zip(*rows, strict=True))
        mean = np.average(outputs, 0, lengths * (powers >= _QUIET_POWER * powers.max()))
        named = dict(zip(info.class_names, mean.tolist(), strict=True))
        predictions.append(Prediction(name, info.class_names[mean.argmax()], named))
    return predictions
