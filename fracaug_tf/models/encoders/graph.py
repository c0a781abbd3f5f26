"""A user's own encoder, kept as a TensorFlow graph so that the trained model can hold it."""

import hashlib
import itertools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf.layers import AudioLayer
from fracaug_tf.layers.core import backends, tracing
from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.models.identity import layers_in
from fracaug_tf.ops.tensors import dims, in_blocks

_FILE = "graph.pb"
_USUAL_RATE = 16000
# Perch takes five seconds at its own rate.
_PERCH_RATE, _PERCH_SAMPLES = 32000, 160000
_FEWEST_SAMPLES = 1000
# Opening a model must run nothing but arithmetic, so ops on files, Python or the network are out.
_REACHING_OUT = re.compile(
    "File|Reader|Save|Restore|Checkpoint|PyFunc|Dataset|Iterator|Rpc|Send|Recv|Print|Debug|Dump"
    "|Summary|ImmutableConst|LoadAndRemap|Vocab|Remote|Collective|Nccl|Abort|Host|Callback|^IO>"
)


def _require_plain(graph: Any) -> None:
    inner = (function.node_def for function in graph.library.function)
    for node in itertools.chain(graph.node, *inner):
        if _REACHING_OUT.search(node.op):
            raise ValueError(f"An encoder may only compute. This one holds the op {node.op}.")


@keras.saving.register_keras_serializable("fracaug_tf")
class GraphEncoder(Encoder):
    """Waveforms to the mean over time of a graph's embeddings.

    `shape` is that of the graph's input: `(samples,)` or `(batch, samples)`, with None where it is
    open. A clip is padded to whole windows of a fixed number of samples.
    """

    def __init__(
        self, sample_rate: int, width: int, shape: list[int | None], ends: list[str], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sample_rate, self.width = sample_rate, width
        self.shape, self.ends = tuple(shape), tuple(ends)

    def hold(self, content: bytes) -> None:
        graph = tf.compat.v1.GraphDef.FromString(content)
        _require_plain(graph)
        given, result = self.ends
        self._content, self.fingerprint = content, hashlib.sha256(content).hexdigest()[:16]
        self._run = tf.compat.v1.wrap_function(
            lambda audio: tf.graph_util.import_graph_def(graph, {given: audio}, [result])[0],
            [tf.TensorSpec(self.shape)],
        )

    def _embed(self, audio: tf.Tensor) -> tf.Tensor:
        window = self.shape[-1]
        rows = tf.reshape(in_blocks(audio, window), [-1, window]) if window else audio
        if self.shape[:-1] == (None,):
            found = self._run(rows)
        elif isinstance(count := dims(rows)[0], int) and count == 1:
            found = self._one(rows[0])
        else:
            found = tf.map_fn(self._one, rows)
        return tf.reduce_mean(tf.reshape(found, [dims(audio)[0], -1, self.width]), axis=1)

    def _one(self, row: tf.Tensor) -> tf.Tensor:
        return self._run(row if len(self.shape) == 1 else row[None])

    def call(self, audio: Any) -> Any:
        return backends.call(self._embed, audio) if backends.is_foreign() else self._embed(audio)

    def save_assets(self, dir_path: str) -> None:
        Path(dir_path, _FILE).write_bytes(self._content)

    def load_assets(self, dir_path: str) -> None:
        self.hold(Path(dir_path, _FILE).read_bytes())

    def get_config(self) -> dict[str, Any]:
        return {
            key: getattr(self, key) for key in ("name", "sample_rate", "width", "shape", "ends")
        }


def _embeddings_in(outputs: Any) -> tf.Tensor:
    """TRILLsson and Perch name theirs. YAMNet's, and the earlier Perch's, follow the scores."""
    if isinstance(outputs, Mapping):
        named = [outputs[key] for key in ("embedding", "embeddings", "output_1") if key in outputs]
        if not named and len(outputs) > 1:
            raise ValueError(f"none of its outputs is named embedding: {', '.join(outputs)}")
        outputs = named[:1] or list(outputs.values())
    parts = tf.nest.flatten(outputs)
    return tf.cast(parts[min(1, len(parts) - 1)], tf.float32)


def _from_function(
    function: Callable[[tf.Tensor], Any], shape: list[int | None], rate: int
) -> GraphEncoder:
    too_short = (shape[-1] or _FEWEST_SAMPLES) < _FEWEST_SAMPLES if shape else True
    if too_short or shape[:-1] not in ([], [None], [1]):
        raise ValueError(
            f"it must take (samples,) or (batch, samples). Its input is {tuple(shape)}"
        )
    picked = tf.function(lambda audio: _embeddings_in(function(audio)), autograph=False)
    frozen = tracing.frozen(picked.get_concrete_function(tf.TensorSpec(shape)))
    _require_plain(graph := frozen.graph.as_graph_def())
    noise = np.random.RandomState(0).randn(*[1] * len(shape[:-1]), shape[-1] or 2 * rate)
    (probe,) = frozen(tf.constant(0.1 * noise, tf.float32))
    if probe.shape.rank < len(shape) or probe.shape[-1] < 2 or not np.isfinite(probe).all():
        raise ValueError(f"it must give finite embeddings on a last axis. It gave {probe.shape}")
    ends = [frozen.inputs[0].name, frozen.outputs[0].name]
    encoder = GraphEncoder(rate, probe.shape[-1], shape, ends)
    encoder.hold(graph.SerializeToString(deterministic=True))
    return encoder


def from_keras(model: keras.Model, sample_rate: int | None) -> GraphEncoder:
    if not isinstance(shape := model.input_shape, tuple):
        raise ValueError("it must have one input")
    own = (x for layer in layers_in(model) if isinstance(layer, AudioLayer) for x in layer.walk())
    rate = next((x.sample_rate for x in own if "sample_rate" in x.settings), None)
    with_channel = len(shape) == 3 and shape[2] == 1

    def function(audio: tf.Tensor) -> Any:
        return model(audio[..., None] if with_channel else audio, training=False)

    return _from_function(
        function, list(shape[: -1 if with_channel else None]), rate or sample_rate or _USUAL_RATE
    )


def _entry_point(loaded: Any) -> tuple[Callable[[tf.Tensor], Any], tf.TensorShape]:
    """Perch's `infer_tf`, the call of YAMNet and TRILLsson, or else the default signature."""
    for name in ("infer_tf", "__call__"):
        if traces := getattr(function := getattr(loaded, name, None), "concrete_functions", None):
            specs = tf.nest.flatten(traces[0].structured_input_signature)
            if len(specs := [x for x in specs if isinstance(x, tf.TensorSpec)]) == 1:
                return function, specs[0].shape  # type: ignore[return-value]
    signature = loaded.signatures.get("serving_default")
    if signature is None or len(inputs := signature.structured_input_signature[1]) != 1:
        raise ValueError("it must have a call or a default signature with one input")
    ((key, spec),) = inputs.items()
    return (lambda audio: signature(**{key: audio})), spec.shape


def from_saved_model(folder: Path, sample_rate: int | None) -> GraphEncoder:
    loaded = tf.saved_model.load(str(folder))
    function, shape = _entry_point(loaded)
    sizes = [None, None] if shape.rank is None else shape.as_list()
    usual = _PERCH_RATE if sizes[-1:] == [_PERCH_SAMPLES] else _USUAL_RATE
    # YAMNet and Perch are known by what they hold. Other graphs do not say their rate.
    is_known = hasattr(loaded, "class_map_path") or hasattr(loaded, "infer_tf")
    return _from_function(function, sizes, usual if is_known else sample_rate or usual)
