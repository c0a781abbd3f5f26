"""Exports a trained model for serving and for devices."""

import tempfile
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from fracaug_tf import storage
from fracaug_tf.experiments.serving import load_model


def _to_litert(model: keras.Model) -> bytes:
    if None in model.input_shape[1:]:
        raise ValueError(
            f"LiteRT needs a fixed clip length. Received the input shape {model.input_shape}. "
            "Build the model on keras.Input((samples,))."
        )
    one_clip = tf.TensorSpec((1, *model.input_shape[1:]), tf.float32, name="audio")

    traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(one_clip)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [convert_variables_to_constants_v2(traced)]
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter.convert()


def export(
    model: keras.Model | storage.PathLike, out: storage.PathLike, *, overwrite: bool = False
) -> None:
    """Writes a model with augmentation off.

    Args:
        model: A model or its `.keras` file.
        out: A name ending in `.tflite` gives a LiteRT file, of built-in ops, for one clip at a
            time. Any other gives a SavedModel folder with the endpoint `serve`.
    """
    out = Path(out)
    litert = out.suffix == ".tflite"
    if out.exists() and not (out.is_file() if litert else (out / "saved_model.pb").is_file()):
        raise FileExistsError(f"{out} exists and is not an export. Choose another name.")
    if out.exists() and not overwrite:
        raise storage.refuse_overwrite(out, "an export")
    model = load_model(model)
    if litert:
        content = _to_litert(model)
        with storage.atomic(out) as partial:
            partial.write_bytes(content)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as scratch:
        model.export(str(Path(scratch, "new")))
        if out.exists():
            out.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(out)
