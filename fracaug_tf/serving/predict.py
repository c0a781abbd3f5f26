"""Labels files with a trained model."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras

from fracaug_tf import storage
from fracaug_tf.data.audio import Header, read_spans
from fracaug_tf.data.files import clip_spans, require_headers
from fracaug_tf.data.loading import within_file
from fracaug_tf.data.shards import holds_shards, load_shards
from fracaug_tf.data.sources.entries import Entry
from fracaug_tf.data.sources.listing import listed_files
from fracaug_tf.data.sources.tables import TABLE_SUFFIXES
from fracaug_tf.data.sources.walking import audio_files
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.serving.listening import BATCH, Piece, listen
from fracaug_tf.serving.scores import THRESHOLD
from fracaug_tf.serving.trained import ModelInfo, load_model, model_info


@dataclass(frozen=True)
class Prediction:
    """`probabilities` maps every class to its probability, and `label` is the likeliest.

    `labels` is that alone, or from a model of several labels, all from 0.5 up. `excerpt` is a
    table's start and end, in seconds.
    """

    path: str
    label: str
    probabilities: dict[str, float]
    labels: tuple[str, ...] = ()
    excerpt: tuple[float, float] | None = None


def _file_clips(entries: list[Entry], info: ModelInfo, samples: int) -> Iterator[Piece]:
    headers = require_headers([entry.path for entry in entries], "Cannot read ")

    def read(job: tuple[Entry, Header]) -> Iterable[Piece]:
        entry, rate = within_file(*job), info.sample_rate
        spans = clip_spans(entry, job[1], rate, samples, crop=info.segment is False)
        key = str(entry.path), job[0].excerpt
        named = ((key, piece) for piece in read_spans(entry.path, rate, spans))
        return list(named) if len(spans) <= BATCH else named

    return itertools.chain.from_iterable(ordered_map(read, zip(entries, headers, strict=True)))


def _shard_clips(folder: Path, info: ModelInfo, samples: int) -> Iterator[Piece]:
    corpus = load_shards(folder)
    if (corpus.sample_rate, corpus.samples) != (info.sample_rate, samples):
        raise ValueError(
            f"The model takes {samples} samples at {info.sample_rate} Hz. The shards hold "
            f"{corpus.samples} at {corpus.sample_rate} Hz. Prepare them again to match."
        )
    keys = ((corpus.clips.name(row), None) for row in corpus.rows)
    return zip(keys, corpus.clips.read(corpus.rows), strict=True)


def _write(predictions: list[Prediction], info: ModelInfo, out: Path) -> None:
    rows = [
        {"path": one.path}
        | dict(zip(("start", "end"), one.excerpt or (), strict=False))
        | {"label": one.label, "probability": one.probabilities[one.label]}
        | ({"labels": one.labels} if info.multi_label else {})
        for one in predictions
    ]
    if out.suffix.lower() == ".json":
        for row, one in zip(rows, predictions, strict=True):
            row["probabilities"] = one.probabilities
        return storage.write_json(out, {"predictions": rows})
    for row, one in zip(rows, predictions, strict=True):
        row |= {"labels": ";".join(one.labels)} if info.multi_label else {}
        row |= {f"p({name})": value for name, value in one.probabilities.items()}
    widest = max(rows, key=len)
    storage.write_csv(out, list(widest), rows)


def predict(
    model: keras.Model | storage.PathLike,
    paths: storage.PathLike | Sequence[storage.PathLike],
    *,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
) -> list[Prediction]:
    """Labels audio files, every file in a folder, the rows of a table, or shards.

    A file longer than the model's input is cut into clips as in training, and gets their mean, or
    for a model of several labels each one's highest. Clips more than 30 dB under its loudest are
    left out of that.

    Args:
        out: Also writes every probability to this `.csv` or `.json` file.
    """
    out = storage.new_file(out, (".csv", ".json"), overwrite)
    model = load_model(model)
    info, samples = model_info(model), model.input_shape[1]
    sources, entries = [], []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if holds_shards(path):
            sources.append(_shard_clips(path, info, samples))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            if out and out.exists() and out.samefile(path):
                raise ValueError(f"{out} lists the files, and would be lost. Choose another name.")
            entries += listed_files(path)
        else:
            entries += (
                Entry(file, "") for file in (audio_files(path) if path.is_dir() else [path])
            )
    clips = itertools.chain(_file_clips(list(dict.fromkeys(entries)), info, samples), *sources)

    predictions = []
    for heard in listen(model, clips):
        # Rounding keeps float32's noise out of the written files.
        values = heard.overall(info.multi_label).astype(float).round(7).tolist()
        named = dict(zip(info.class_names, values, strict=True))
        ranked = sorted(named, key=lambda name: -named[name])
        labels = [x for x in ranked if named[x] >= THRESHOLD] if info.multi_label else ranked[:1]
        predictions.append(Prediction(heard.key[0], ranked[0], named, tuple(labels), heard.key[1]))
    if out and predictions:
        _write(predictions, info, out)
    return predictions
