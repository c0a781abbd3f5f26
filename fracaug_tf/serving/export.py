"""Exports a trained model for serving and for devices."""

import tempfile
from pathlib import Path

import keras
import tensorflow as tf

from fracaug_tf import storage
from fracaug_tf.layers.core import tracing
from fracaug_tf.serving.trained import load_model

_GRAPH = "saved_model.pb"


def _to_litert(model: keras.Model) -> bytes:
    if None in model.input_shape[1:]:
        raise ValueError(
            f"LiteRT needs a fixed clip length. Received the input shape {model.input_shape}. "
            "Build the model on keras.Input((samples,))."
        )
    one_clip = tf.TensorSpec((1, *model.input_shape[1:]), tf.float32, name="audio")
    traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(one_clip)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([tracing.frozen(traced)])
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
        overwrite: Replaces an earlier export's own files. Others in its folder stay.
    """
    out = Path(out)
    litert = out.suffix == ".tflite"
    signs = out / _GRAPH, out / "variables" / "variables.index"
    if out.exists() and not (out.is_file() if litert else any(map(Path.is_file, signs))):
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
        new = Path(scratch)
        model.export(str(new))
        # The graph goes first and comes last, so a kill never leaves it with other weights.
        (out / _GRAPH).unlink(missing_ok=True)
        for path in sorted(new.rglob("*"), key=lambda path: (path.name == _GRAPH, path)):
            target = out / path.relative_to(new)
            if path.is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                path.replace(target)
