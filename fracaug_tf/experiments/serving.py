"""Trained models: what they carry, and labelling files with them."""

import itertools
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import storage
from fracaug_tf.data.audio import Header, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import count_clips, require_headers
from fracaug_tf.data.layouts import audio_files
from fracaug_tf.data.shards import holds_shards, load_shards
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.layers import AudioLayer, Compose

_BATCH = 16


@keras.saving.register_keras_serializable("fracaug_tf")
class ModelInfo(keras.layers.Layer):
    """The last layer of a trained model. It changes nothing, and carries what its user needs.

    Attributes:
        class_names: In the order of the outputs.
        sample_rate: Of the input waveform.
        segment: How training cut long recordings; see `load_corpus`.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        sample_rate: int,
        segment: bool | None = None,
        version: int = storage.FORMAT_VERSION,
        **kwargs: Any,
    ) -> None:
        storage.check_version(version, "The model")
        super().__init__(**kwargs | {"dtype": "float32"})
        self.class_names, self.sample_rate, self.segment = tuple(class_names), sample_rate, segment

    def call(self, inputs: Any) -> Any:
        return inputs

    def get_config(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("name", "sample_rate", "segment")}
        return own | {"class_names": list(self.class_names), "version": storage.FORMAT_VERSION}


def assemble(corpus: Corpus, features: list[AudioLayer], network: keras.Model) -> keras.Model:
    """Waveform in, probabilities out, with no random layer and no optimiser state."""
    x = inputs = keras.Input((corpus.samples,), name="audio")
    info = ModelInfo(corpus.class_names, corpus.sample_rate, corpus.segment, name="info")
    for layer in (Compose(features, name="features"), *network.layers[1:], info):
        x = layer(x)
    return keras.Model(inputs, x, name="classifier")


def load_model(model: keras.Model | storage.PathLike) -> keras.Model:
    """Opens a `.keras` file, or a result folder's, without running code from it."""
    if isinstance(model, keras.Model):
        return model
    path = Path(model).expanduser()
    path = path / "model.keras" if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(f"There is no model at {path}.")
    # Keras would also open HDF5 files, for which safe mode is not assured.
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole .keras file.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (KeyError, TypeError, OSError, zipfile.BadZipFile) as cause:
        raise ValueError(f"{path} cannot be loaded: {str(cause).splitlines()[-1]}") from None


def model_info(model: keras.Model) -> ModelInfo:
    """The class names and sample rate of a model that `train` made."""
    if not isinstance(model.layers[-1], ModelInfo):
        raise ValueError("The model carries no class names. Use one that fracaug train wrote.")
    return model.layers[-1]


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
        count = count_clips(header.seconds, samples / info.sample_rate, info.segment)
        pieces = itertools.islice(read_pieces(path, info.sample_rate, samples), count)
        named = ((str(path), piece) for piece in pieces)
        return list(named) if count == 1 else named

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

    Files are resampled and cut as in training. A segmented recording gets its segments' mean.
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

    def scored() -> Iterator[tuple[str, np.ndarray]]:
        size = None
        while group := list(itertools.islice(clips, _BATCH)):
            batch = np.zeros((size := size or len(group), samples), np.float32)
            for row, (_, piece) in zip(batch, group, strict=False):
                row[: len(piece)] = piece
            yield from zip((name for name, _ in group), np.asarray(model(batch)), strict=False)

    predictions = []
    for name, rows in itertools.groupby(scored(), lambda pair: pair[0]):
        mean = np.mean([row for _, row in rows], axis=0)
        named = dict(zip(info.class_names, mean.tolist(), strict=True))
        predictions.append(Prediction(name, info.class_names[mean.argmax()], named))
    return predictions
