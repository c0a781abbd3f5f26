"""The encoder of Whisper (Radford and others, 2022), run on a clip's own length."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.storage import file_fingerprint

NAMES = ("whisper-tiny", "whisper-base", "whisper-small")
FILES = ("config.json", "model.safetensors")
_POSITIONS, _RANGE_DB = 1500, 80.0
# Every clip's peak is moved here, about where that of close speech lies.
_PEAK_DB = 10.0
# A frame counts by its height above this depth under the peak, so padding does not.
_HEARD_DB = 50.0


def _shapes(size: int, depth: int, num_mels: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each weight's published name and its shape here, where a kernel's axes are reversed."""
    kernels = {"conv1": (3, num_mels, size), "conv2": (3, size, size), "layer_norm": (size,)}
    for block in (f"layers.{number}" for number in range(depth)):
        kernels |= {f"{block}.self_attn.{x}_proj": (size, size) for x in ("q", "k", "v", "out")}
        kernels |= {f"{block}.{x}_layer_norm": (size,) for x in ("self_attn", "final")}
        kernels |= {f"{block}.fc1": (size, 4 * size), f"{block}.fc2": (4 * size, size)}
    yield "embed_positions.weight", (size, _POSITIONS)
    for name, shape in kernels.items():
        yield f"{name}.weight", shape
        if not name.endswith("k_proj"):
            yield f"{name}.bias", shape[-1:]


def _gelu(x: Any) -> Any:
    # LiteRT and ONNX both know this form.
    return 0.5 * x * (1 + ops.erf(x / math.sqrt(2)))


def _summary(state: Any, weights: Any) -> Any:
    """The mean and deviation of `(batch, frames, size)`, under `(batch, 1, frames)` weights."""
    mean = ops.matmul(weights, state)
    deviation = ops.sqrt(ops.matmul(weights, ops.square(state - mean)) + 1e-4)
    return ops.concatenate([mean, deviation], axis=-1)[:, 0]


@keras.saving.register_keras_serializable("fracaug_tf")
class WhisperEncoder(Encoder):
    """Log-Mel in decibels to the mean and deviation over the sound of every stage's output."""

    sample_rate, longest_seconds = 16000, 30.0

    def __init__(self, size: int, depth: int, heads: int, num_mels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.depth, self.heads, self.num_mels = size, depth, heads, num_mels
        self.width, self.cost = 2 * (depth + 1) * size, depth * size**2 / (4 * 384**2)
        self.parts = {
            name: self.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)
            for name, shape in _shapes(size, depth, num_mels)
        }

    @property
    def features(self) -> dict[str, Any]:  # type: ignore[override]
        framing = {"fft_length": 400, "hop_length": 160, "num_frames": None, "padding": "reflect"}
        return framing | {"num_mels": self.num_mels, "mel_scale": "slaney", "norm": "slaney"}

    def _dense(self, x: Any, name: str) -> Any:
        x = ops.matmul(x, self.parts[f"{name}.weight"])
        return x if name.endswith("k_proj") else x + self.parts[f"{name}.bias"]

    def _normalised(self, x: Any, name: str) -> Any:
        x = x - ops.mean(x, axis=-1, keepdims=True)
        x = x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + 1e-5)
        return x * self.parts[f"{name}.weight"] + self.parts[f"{name}.bias"]

    def _attended(self, x: Any, name: str, frames: Any) -> Any:
        each = self.size // self.heads
        query, key, value = (
            ops.transpose(
                ops.reshape(self._dense(x, f"{name}.{part}_proj"), (-1, frames, self.heads, each)),
                (0, 2, 1, 3),
            )
            for part in "qkv"
        )
        weights = ops.softmax(ops.matmul(query * each**-0.5, ops.transpose(key, (0, 1, 3, 2))))
        mixed = ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3))
        return self._dense(ops.reshape(mixed, (-1, self.size)), f"{name}.out_proj")

    def states(self, features: Any) -> list[Any]:
        """The convolutions' and each block's `(batch, frames / 2, size)`, from Whisper's input."""
        x = features
        for name, stride in (("conv1", 1), ("conv2", 2)):
            padded = ops.pad(x, ((0, 0), (1, 1), (0, 0)))
            x = ops.conv(padded, self.parts[f"{name}.weight"], stride, data_format="channels_last")
            x = _gelu(x + self.parts[f"{name}.bias"])
        frames, states = ops.shape(x)[1], [x]
        x = x + ops.transpose(self.parts["embed_positions.weight"][:, :frames])
        # One tall product is quicker than one for each clip.
        x = ops.reshape(x, (-1, self.size))
        for block in (f"layers.{number}" for number in range(self.depth)):
            heard = self._normalised(x, f"{block}.self_attn_layer_norm")
            x = x + self._attended(heard, f"{block}.self_attn", frames)
            inner = self._dense(self._normalised(x, f"{block}.final_layer_norm"), f"{block}.fc1")
            x = x + self._dense(_gelu(inner), f"{block}.fc2")
            states.append(x)
        states[-1] = self._normalised(x, "layer_norm")
        return [ops.reshape(state, (-1, frames, self.size)) for state in states]

    def call(self, mel: Any) -> Any:
        # Whisper drops the last frame, which is half padding.
        mel = mel[:, :-1]
        below = ops.maximum(mel - ops.max(mel, axis=(1, 2), keepdims=True), -_RANGE_DB)
        states = self.states((below + _PEAK_DB) / 40 + 1)
        weights = ops.relu(ops.max(below[:, ::2], axis=2) + _HEARD_DB)[:, None] + 1e-6
        weights = weights / ops.sum(weights, axis=2, keepdims=True)
        return ops.concatenate([_summary(state, weights) for state in states], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "size", "depth", "heads", "num_mels")}


def _lacks(cause: ImportError) -> ValueError:
    return ValueError(f"Whisper needs {cause.name}. Install the extra named whisper.")


def download(name: str) -> Path:
    """The folder of the makers' files on the Hugging Face hub, which keeps them in its cache."""
    try:
        import huggingface_hub
    except ImportError as cause:
        raise _lacks(cause) from None
    try:
        paths = [huggingface_hub.hf_hub_download(f"openai/{name}", file) for file in FILES]
    except Exception as cause:  # Each HTTP library that the hub's client has used raises its own.
        raise OSError(
            f"Cannot download {name} ({type(cause).__name__}). Fetch {' and '.join(FILES)} from "
            f"https://huggingface.co/openai/{name}, put them in a folder, and give that as the "
            "embedding."
        ) from None
    return Path(paths[-1]).parent


def load_whisper(folder: Path) -> WhisperEncoder:
    try:
        import safetensors
    except ImportError as cause:
        raise _lacks(cause) from None
    try:
        config = json.loads((folder / FILES[0]).read_text(encoding="utf-8"))
        keys = ("d_model", "encoder_layers", "encoder_attention_heads", "num_mel_bins")
        encoder = WhisperEncoder(*(config[key] for key in keys))
        with safetensors.safe_open(folder / FILES[1], "np") as stored:
            names = {name.removeprefix("model."): name for name in stored.keys()}  # noqa: SIM118
            for name, weight in encoder.parts.items():
                weight.assign(np.float32(stored.get_tensor(names[f"encoder.{name}"]).T))
    except (KeyError, TypeError, ValueError, OSError, safetensors.SafetensorError) as cause:
        raise ValueError(
            f"{folder} does not hold a whole Whisper checkpoint, of {' and '.join(FILES)}: "
            f"{type(cause).__name__} {str(cause).splitlines()[0]}"
        ) from None
    encoder.fingerprint = file_fingerprint([folder / FILES[1]])
    return encoder
