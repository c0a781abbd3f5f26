"""Exports a trained model for serving and for devices."""

import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.serving import converters
from fracaug_tf.serving.listening import load_for
from fracaug_tf.serving.trained import ModelInfo, load_model

_GRAPH = "saved_model.pb"
_CALIBRATION_CLIPS = 200


def _facts(model: keras.Model) -> dict[str, Any]:
    if not isinstance(info := model.layers[-1], ModelInfo):
        return {}
    return {
        "class_names": list(info.class_names),
        "sample_rate": info.sample_rate,
        "samples": model.input_shape[1],
        "multi_label": info.multi_label,
    }


def _calibration_clips(model: keras.Model, data: Corpus | storage.PathLike) -> np.ndarray:
    """Spread over the classes. They need no labels."""
    if len(model.input_shape) != 2:
        raise ValueError(f"int8 needs a model on waveforms. Its input is {model.input_shape}.")
    corpus = data if isinstance(data, Corpus) else load_for(model, data, require_labels=False)
    corpus = corpus.originals().at_rate(_facts(model).get("sample_rate", corpus.sample_rate))
    order, count = np.argsort(corpus.labels, kind="stable"), min(len(corpus), _CALIBRATION_CLIPS)
    picked = corpus.subset(np.sort(order[np.arange(count) * len(corpus) // count]))
    clips = np.zeros((count, model.input_shape[1] or corpus.samples), np.float32)
    for row, clip in zip(clips, picked.clips.read(picked.rows), strict=True):
        row[: len(clip)] = clip[: len(row)]
    if not clips.any():
        raise ValueError("The clips for int8 are silent. Give recordings like the training ones.")
    return clips


def _write_saved_model(model: keras.Model, folder: Path) -> None:
    if not (facts := _facts(model)):
        model.export(str(folder), verbose=False)
        return
    archive, spec = keras.export.ExportArchive(), [converters.input_spec(model, None)]
    archive.track(model)
    # The first endpoint becomes the default signature.
    archive.add_endpoint("classify", lambda audio: {converters.OUTPUT: model(audio)}, spec)
    archive.add_endpoint("serve", lambda audio: model(audio), spec)
    archive.write_out(str(folder), verbose=False)
    for name, text in converters.side_files(facts).items():
        storage.write_text(folder / "assets.extra" / name, text)


def export(
    model: keras.Model | storage.PathLike,
    out: storage.PathLike,
    *,
    int8: Corpus | storage.PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Writes a model with augmentation off, and a trained one's class names and sample rate.

    Args:
        model: A model or its `.keras` file.
        out: A name ending in `.tflite` gives a LiteRT file, of built-in ops, for one clip at a
            time, and `.onnx` an ONNX file. Any other gives a SavedModel folder with the endpoint
            `serve`.
        int8: Recordings like those that the model will hear, to calibrate a LiteRT file whose
            network is int8. Its features, input and output stay float.
        overwrite: Replaces an earlier export's own files. Others in its folder stay.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    is_file = suffix in (".tflite", ".onnx")
    if int8 is not None and suffix != ".tflite":
        raise ValueError(f"int8 is for LiteRT, so the output must end in .tflite. Received {out}.")
    signs = out / _GRAPH, out / "variables" / "variables.index"
    if out.exists() and not (out.is_file() if is_file else any(map(Path.is_file, signs))):
        raise FileExistsError(f"{out} exists and is not an export. Choose another name.")
    if out.exists() and not overwrite:
        raise storage.refuse_overwrite(out, "an export")
    model = load_model(model)
    if is_file:
        if suffix == ".onnx":
            content = converters.to_onnx(model, _facts(model))
        else:
            clips = None if int8 is None else _calibration_clips(model, int8)
            content = converters.to_litert(model, _facts(model), clips)
        with storage.atomic(out) as partial:
            partial.write_bytes(content)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as scratch:
        new = Path(scratch)
        _write_saved_model(model, new)
        # The graph goes first and comes last, so a kill never leaves it with other weights.
        (out / _GRAPH).unlink(missing_ok=True)
        for path in sorted(new.rglob("*"), key=lambda path: (path.name == _GRAPH, path)):
            target = out / path.relative_to(new)
            if path.is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                path.replace(target)
