"""Turns a model into LiteRT's and ONNX's formats."""

import io
import json
import re
import warnings
import zipfile
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf.layers import AudioLayer
from fracaug_tf.layers.core import tracing
from fracaug_tf.models.compact import MeanAndDeviation, RelativeLevels
from fracaug_tf.models.encoders.whisper import WhisperEncoder
from fracaug_tf.models.identity import layers_in

INPUT, OUTPUT = "audio", "probabilities"
_OPSET = 17
_LEAST_AGREEMENT = 0.9
# Their values span too wide a range for 8 bits.
_FLOAT_LAYERS = (AudioLayer, RelativeLevels, MeanAndDeviation, keras.layers.Normalization)
# Probabilities would be rounded to 256ths, and an op with several outputs escapes a list of names.
_FLOAT_OPS = ["SOFTMAX", "UNPACK"]


def side_files(facts: dict[str, Any]) -> dict[str, str]:
    """What travels with an export, by file name."""
    if not facts:
        return {}
    labels = "".join(" ".join(name.split()) + "\n" for name in facts["class_names"])
    return {"labels.txt": labels, "info.json": json.dumps(facts, ensure_ascii=False) + "\n"}


def input_spec(model: keras.Model, batch: int | None) -> tf.TensorSpec:
    return tf.TensorSpec((batch, *model.input_shape[1:]), tf.float32, name=INPUT)


def _frozen(model: keras.Model, batch: int | None) -> Any:
    plain = tf.function(lambda x: model(x, training=False), autograph=False)
    return tracing.frozen(plain.get_concrete_function(input_spec(model, batch)))


def _guesses(content: bytes, clips: np.ndarray) -> np.ndarray:
    run = tf.lite.Interpreter(model_content=content).get_signature_runner()
    return np.array([run(**{INPUT: clip[None]})[OUTPUT].argmax() for clip in clips])


def _float_names(model: keras.Model) -> re.Pattern:
    names = [re.escape(x.name) for x in layers_in(model) if isinstance(x, _FLOAT_LAYERS)]
    # Some Keras releases add a number to each layer's scope.
    return re.compile(f"([^;]*/)?({'|'.join(names)})(_[0-9]+)?/")


def _calibrated(
    converter: Any, floats: bytes, in_float: re.Pattern, ops: list[str], clips: np.ndarray
) -> bytes:
    """Weights and activations in int8, each activation over the range that `clips` give it."""
    # An op goes by its own name, or by those of the ops that were fused into it.
    fused = (x["name"] for x in tf.lite.Interpreter(model_content=floats).get_tensor_details())
    kept = list(filter(in_float.match, (*ops, *fused)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ({INPUT: clip[None]} for clip in clips)
    # Only the debugger can leave some ops in float.
    options = tf.lite.experimental.QuantizationDebugOptions(
        denylisted_nodes=kept, denylisted_ops=_FLOAT_OPS
    )
    return tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    ).get_nondebug_quantized_model()


def _with_int8_products(floats: bytes, in_float: re.Pattern) -> bytes:
    """Dense weights in int8. LiteRT then scales each row of their inputs to int8 as it runs.

    The converter can do this only to every product at once, and so to the features too.
    """
    from tensorflow.lite.python import schema_py_generated as schema
    from tensorflow.lite.tools import flatbuffer_utils

    model = flatbuffer_utils.read_model_from_bytearray(floats)
    tensors = model.subgraphs[0].tensors
    for op in model.subgraphs[0].operators:
        if op.builtinOptionsType != schema.BuiltinOptions.FullyConnectedOptions:
            continue
        weights, buffer = tensors[op.inputs[1]], model.buffers[tensors[op.inputs[1]].buffer]
        is_float = weights.type == schema.TensorType.FLOAT32 and buffer.data is not None
        if is_float and not in_float.match(tensors[op.outputs[0]].name.decode()):
            values = np.frombuffer(buffer.data, np.float32).reshape(weights.shape)
            scale = np.maximum(np.abs(values).max(axis=1), 1e-12) / 127
            buffer.data = np.round(values / scale[:, None]).astype(np.int8).ravel().view(np.uint8)
            weights.type = schema.TensorType.INT8
            weights.quantization = schema.QuantizationParametersT()
            weights.quantization.scale = scale
            weights.quantization.zeroPoint = np.zeros(len(scale), np.int64)
            op.builtinOptions.asymmetricQuantizeInputs = True
    return flatbuffer_utils.convert_object_to_bytearray(model)


def _with_int8_network(
    converter: Any, model: keras.Model, ops: list[str], clips: np.ndarray
) -> bytes:
    floats, in_float = converter.convert(), _float_names(model)
    # A transformer's few huge activations leave the others no room in one range.
    if any(isinstance(layer, WhisperEncoder) for layer in layers_in(model)):
        content = _with_int8_products(floats, in_float)
    else:
        content = _calibrated(converter, floats, in_float, ops, clips)
    if (same := np.mean(_guesses(content, clips) == _guesses(floats, clips))) < _LEAST_AGREEMENT:
        raise ValueError(
            f"In int8 this model keeps its answer for only {same:.0%} of the given clips. Give "
            "recordings like the training ones, or export it in float."
        )
    return content


def to_litert(model: keras.Model, facts: dict[str, Any], clips: np.ndarray | None) -> bytes:
    """With `clips` to calibrate on, the network is int8."""
    if None in model.input_shape[1:]:
        raise ValueError(
            f"LiteRT needs a fixed clip length. Received the input shape {model.input_shape}. "
            "Build the model on keras.Input((samples,))."
        )
    frozen, holder = _frozen(model, 1), tf.Module()
    holder.serve = tf.function(lambda audio: {OUTPUT: frozen(audio)[0]}, autograph=False)
    traced = holder.serve.get_concrete_function(input_spec(model, 1))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], holder)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    ops = [op.name for op in frozen.graph.get_operations()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*tf.lite.Interpreter is deprecated")
        file = io.BytesIO(
            converter.convert()
            if clips is None
            else _with_int8_network(converter, model, ops, clips)
        )
    # LiteRT's convention for labels is a zip archive after the model.
    with zipfile.ZipFile(file, "a") as archive:
        for name, text in side_files(facts).items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def to_onnx(model: keras.Model, facts: dict[str, Any]) -> bytes:
    try:
        import tf2onnx
    except ImportError:
        raise ValueError("ONNX export needs tf2onnx. Install the extra named onnx.") from None
    frozen = _frozen(model, None)
    (given,), (result,) = ([x.name for x in own] for own in (frozen.inputs, frozen.outputs))
    proto, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(),
        input_names=[given],
        output_names=[result],
        opset=_OPSET,
        tensors_to_rename={given: INPUT, result: OUTPUT},
    )
    for key, value in facts.items():
        proto.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False))
    return proto.SerializeToString()
