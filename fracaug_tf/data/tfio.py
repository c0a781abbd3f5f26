"""Decodes and resamples inside the graph with tensorflow-io."""

import importlib
import os
import warnings
from typing import Any

import numpy as np
import soundfile
import tensorflow as tf

from fracaug_tf.data.audio import OPPOSED
from fracaug_tf.data.files import FileClips
from fracaug_tf.layers.core.shapes import scaled_pcm
from fracaug_tf.ops.tensors import fit_last, pad_last

# The encodings that it reads correctly, with its decoder and sample type for each.
_DECODERS = {
    ("WAV", "PCM_16"): ("decode_wav", tf.int16),
    ("WAV", "PCM_24"): ("decode_wav", tf.int32),
    ("WAV", "PCM_U8"): ("decode_wav", tf.uint8),
    ("WAV", "FLOAT"): ("decode_wav", tf.float32),
    ("FLAC", "PCM_16"): ("decode_flac", tf.int16),
    ("FLAC", "PCM_24"): ("decode_flac", tf.int32),
    ("OGG", "VORBIS"): ("decode_vorbis", None),
}


# In samples at the lower of the two rates.
_RESAMPLER_DELAY = 32


def _import_tfio() -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tfio = importlib.import_module("tensorflow_io")
        tfio.audio.resample(tf.zeros([16]), 2, 1)
    except (ImportError, NotImplementedError):
        raise ImportError(
            "decoder='tfio' needs tensorflow-io, whose native ops load only on TensorFlow 2.16; "
            f"this is {tf.__version__}. In a new environment, run pip install '.[tfio]' in a "
            "clone of fracaug_tf."
        ) from None
    return tfio


def _encoding(path: Any) -> tuple[str, str] | str:
    """A key of `_DECODERS`, or a description of what tensorflow-io would misread."""
    try:
        info = soundfile.info(path)
    except soundfile.SoundFileError:
        return path.suffix
    encoding = ("WAV" if info.format == "WAVEX" else info.format, info.subtype)
    if encoding not in _DECODERS or info.endian == "BIG":
        return f"{info.format} {info.subtype}" + " (big-endian)" * (info.endian == "BIG")
    return (encoding[0] == "WAV" and _wav_quirk(path)) or encoding


def _wav_quirk(path: Any) -> str | None:
    end = path.stat().st_size
    with open(path, "rb") as file:
        if abs(int.from_bytes(file.read(12)[4:8], "little") + 8 - end) > 1:
            return "streamed WAV"
        while header := file.read(8):
            if (size := int.from_bytes(header[4:], "little")) % 2:
                return "WAV with a chunk of odd length"
            file.seek(size, os.SEEK_CUR)
    return None


def decode_in_graph(clips: Any, rows: np.ndarray) -> tf.data.Dataset:
    """`(audio, length)` for each row."""
    tfio = _import_tfio()
    if not isinstance(clips, FileClips):
        raise ValueError("decoder='tfio' reads audio files. Shards are already decoded.")
    paths = [clips.path(row) for row in rows]
    encodings = {path: _encoding(path) for path in dict.fromkeys(paths)}
    if refused := [
        f"\n  {path}: {kind}" for path, kind in encodings.items() if isinstance(kind, str)
    ]:
        raise ValueError(
            f"tensorflow-io cannot read these correctly. Use the default decoder:{''.join(refused)}"
        )
    kinds = [kind for kind in _DECODERS if kind in encodings.values()]

    def decode(path: tf.Tensor, kind: tf.Tensor, rate: tf.Tensor, span: tf.Tensor) -> Any:
        content = tf.io.read_file(path)

        def branch(name: str, dtype: tf.DType | None) -> Any:
            options = {"dtype": dtype} if dtype else {}
            return lambda: scaled_pcm(getattr(tfio.audio, name)(content, **options))

        audio = tf.switch_case(kind, [branch(*_DECODERS[key]) for key in kinds])
        mono = tf.debugging.check_numerics(_mono(audio), "audio is not finite")
        mono = _resample(tfio, tf.reshape(mono, [-1]), rate, clips.sample_rate)
        clip = mono[span[0] :][: span[1]]
        return tf.ensure_shape(fit_last(clip, clips.samples), [clips.samples]), tf.size(clip)

    columns = (
        [str(path) for path in paths],
        np.array([kinds.index(encodings[path]) for path in paths], np.int32),  # type: ignore[arg-type]
        np.array([clips.headers[file].sample_rate for file in clips.files[rows]], np.int64),
        np.stack([clips.starts[rows], clips.sizes[rows]], axis=1),
    )
    return tf.data.Dataset.from_tensor_slices(columns).map(decode, tf.data.AUTOTUNE)


def _mono(audio: tf.Tensor) -> tf.Tensor:
    moving = audio - tf.reduce_mean(audio, axis=0)
    energies = tf.reduce_sum(tf.square(moving), axis=0)
    loudest = tf.argmax(energies)
    products = tf.reduce_sum(moving * moving[:, loudest, None], axis=0)
    signs = tf.where(products < OPPOSED * tf.sqrt(energies * energies[loudest]), -1.0, 1.0)
    return tf.reduce_mean(audio * signs * signs[0], axis=1)


def _resample(tfio: Any, mono: tf.Tensor, rate: tf.Tensor, sample_rate: int) -> tf.Tensor:
    def convert() -> tf.Tensor:
        # Its resampler delays the sound, and would drop that much of the end.
        ratio = sample_rate / tf.cast(rate, tf.float64)
        delay = tf.cast(tf.round(_RESAMPLER_DELAY * tf.maximum(ratio, 1.0)), tf.int32)
        flush = tf.cast(2 * _RESAMPLER_DELAY * tf.maximum(1 / ratio, 1.0), tf.int32)
        size = tf.cast(tf.round(tf.cast(tf.size(mono), tf.float64) * ratio), tf.int32)
        resampled = tfio.audio.resample(pad_last(mono, 0, flush)[:, None], rate, sample_rate)
        return tf.reshape(resampled, [-1])[delay : delay + size]

    return tf.cond(tf.equal(rate, sample_rate), lambda: mono, convert)
