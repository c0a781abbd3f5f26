"""Finds the encoder that a name or a path means."""

import functools
from pathlib import Path

import keras
import tensorflow as tf

from fracaug_tf.layers.settings import suggestion
from fracaug_tf.models.encoders import graph, whisper
from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.models.files import open_keras
from fracaug_tf.storage import PathLike

type EncoderLike = Encoder | keras.Model | PathLike


@functools.lru_cache(maxsize=1)
def _published(name: str) -> Encoder:
    return whisper.load_whisper(whisper.download(name))


def _users_own(given: keras.Model | Path, title: str, sample_rate: int | None) -> Encoder:
    try:
        if isinstance(given, Path) and (given / "saved_model.pb").is_file():
            return graph.from_saved_model(given, sample_rate)
        model = open_keras(given) if isinstance(given, Path) else given
        if hasattr(model.layers[-1], "class_names"):
            raise ValueError("it gives class probabilities. End it at an earlier layer")
        return graph.from_keras(model, sample_rate)
    except (ValueError, TypeError, AttributeError, tf.errors.OpError) as cause:
        raise ValueError(
            f"{title} cannot be the encoder: {str(cause).strip().rstrip('.')}."
        ) from None


def _load(given: keras.Model | PathLike, sample_rate: int | None) -> Encoder:
    if isinstance(given, keras.Model):
        encoder, title = _users_own(given, given.name, sample_rate), given.name
    elif (title := str(given).removeprefix("openai/")) in whisper.NAMES and isinstance(given, str):
        encoder = _published(title)
    elif not (path := Path(given).expanduser()).exists():
        remedy = suggestion(title, whisper.NAMES)
        raise FileNotFoundError(f"There is no encoder at {path}, and none of that name. {remedy}")
    elif any((path / name).is_file() for name in whisper.FILES) and not any(path.glob("*.pb")):
        encoder, title = whisper.load_whisper(path), path.resolve().name
    else:
        encoder, title = _users_own(path, str(path), sample_rate), path.resolve().name
    encoder.title = title
    return encoder


def load_encoder(given: EncoderLike, *, sample_rate: int | None = None) -> Encoder:
    """A frozen encoder, for the `embedding` of `train`, `tune` and `compare`, or as a Keras layer.

    Args:
        given: `"whisper-tiny"`, `"whisper-base"` or `"whisper-small"`; a folder with such a
            checkpoint; or a Keras model, its `.keras` file or a SavedModel that maps waveforms to
            embeddings.
        sample_rate: Of your own encoder, if it does not say. By default it is 16,000 Hz, or 32,000
            for a SavedModel that takes 160,000 samples, as Perch does.
    """
    encoder = given if isinstance(given, Encoder) else _load(given, sample_rate)
    if sample_rate not in (None, encoder.sample_rate):
        raise ValueError(
            f"The encoder {encoder.title} takes audio at {encoder.sample_rate} Hz. Received "
            f"{sample_rate}. Leave the sample rate out, and the audio is resampled."
        )
    return encoder
