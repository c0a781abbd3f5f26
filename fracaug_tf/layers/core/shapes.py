"""Converts between the shapes that users hold and the one layout that layers work in.

Inside, a batch is a dict. `audio` is float32 `(batch, channels, samples)` or
`(batch, channels, frames, bins)`, and `lengths` counts each clip's steps ahead of its padding.
Between compiled programs the channels stay where the user has them, last or absent, because
TensorFlow takes longer to move them than most layers take for their work.
"""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from fracaug_tf.ops.tensors import as_float, dim

Batch = dict[str, tf.Tensor]
BatchFunction = Callable[[Batch], Batch]

TARGETS = "targets"
# `(batch, frames, ...)`, spread evenly over the row.
FRAME_FIELDS = ("frame_labels", "frame_weights")
FOLLOWERS = (TARGETS, *FRAME_FIELDS)

_USUAL_CHANNELS, _MOST_CHANNELS = 8, 64
_MAX_BINS = 8193


class Domain(enum.Enum):
    WAVEFORM = "a waveform"
    POWER = "a power spectrogram"
    MEL = "a Mel spectrogram"
    SPECTROGRAM = "a spectrogram"
    ANY = "a waveform or a spectrogram"

    def accepts(self, given: Domain) -> bool:
        if self == given or Domain.ANY in (self, given):
            return True
        return Domain.SPECTROGRAM in (self, given) and Domain.WAVEFORM not in (self, given)


def pcm_scale(dtype: tf.DType) -> tuple[float, float]:
    """The factor and the offset that take whole-number samples to ±1."""
    if dtype.size > 4:
        raise ValueError(
            f"Integer audio must have 8, 16 or 32 bits, which sets its scale. Received "
            f"{dtype.name}. Cast it to its true type, or scale it to floats."
        )
    return 2.0 ** (1 - 8 * dtype.size), -float(dtype.is_unsigned)


def scaled_pcm(audio: tf.Tensor) -> tf.Tensor:
    if not audio.dtype.is_integer:
        return as_float(audio)
    factor, offset = pcm_scale(audio.dtype)
    return as_float(audio) * factor + offset


def _moved(tensor: tf.Tensor, axis: int, place: int) -> tf.Tensor:
    order = list(range(tensor.shape.rank))
    order.insert(place % len(order), order.pop(axis))
    return tf.transpose(tensor, order)


@dataclass(frozen=True)
class Layout:
    """The axes of what a user passed."""

    spectral: bool
    batched: bool
    channels: bool
    time_last: bool

    @classmethod
    def of(cls, shape: tf.TensorShape, domain: Domain, time_last: bool, name: str) -> Layout:
        if shape.rank is None:
            raise ValueError(f"{name} needs to know its input's rank. Call tf.ensure_shape first.")
        sizes = tuple(shape.as_list())
        too_wide = shape.rank == 3 and (sizes[2] or 0) > _MOST_CHANNELS
        spectral = (
            shape.rank == 4 or too_wide if domain == Domain.ANY else domain != Domain.WAVEFORM
        )
        extra = shape.rank - 1 - spectral
        axes = "frames, bins" if spectral else "samples"
        if extra not in (0, 1, 2):
            raise ValueError(
                f"{name} takes {domain.value}: ({axes}), (batch, {axes}) or "
                f"(batch, {axes}, channels). Received shape {sizes}."
            )
        if domain == Domain.WAVEFORM and extra == 1 and sizes[1] == 1:
            return cls(False, batched=False, channels=True, time_last=False)
        inner = sizes[min(extra, 1) + spectral]
        if domain == Domain.WAVEFORM and inner is not None and inner <= _USUAL_CHANNELS:
            fix = "add a batch axis with audio[None]" if extra == 1 else "put the channels last"
            raise ValueError(
                f"{name} takes (samples,), (batch, samples) or (batch, samples, channels). "
                f"Received shape {sizes}, which would be {inner} samples per clip. "
                f"If those are channels, {fix}."
            )
        if domain == Domain.WAVEFORM and too_wide:
            raise ValueError(
                f"{name} takes a waveform of at most {_MOST_CHANNELS} channels. Received shape "
                f"{sizes}, which looks like a spectrogram. Put waveform layers ahead of "
                "Spectrogram."
            )
        if spectral and inner == 1 and not time_last:
            raise ValueError(
                f"{name} takes (frames, bins), (batch, frames, bins) or (batch, frames, bins, "
                f"channels). Received shape {sizes}, which would be 1 bin. If that is a channel, "
                "add a batch axis with spectrogram[None]."
            )
        if spectral and not time_last and (inner or 0) > _MAX_BINS:
            raise ValueError(
                f"{name} takes {domain.value} of at most {_MAX_BINS} bins. Received shape {sizes}, "
                "which looks like a waveform. Put Spectrogram first."
            )
        return cls(spectral, batched=extra > 0, channels=extra == 2, time_last=time_last)

    @property
    def time_axis(self) -> int:
        return self.batched + self.time_last

    def inward(self, audio: tf.Tensor) -> tf.Tensor:
        if not (audio.dtype.is_floating or audio.dtype.is_integer):
            remedy = " Pass the power, abs(x) ** 2." * audio.dtype.is_complex
            raise ValueError(f"audio must hold real numbers. Received {audio.dtype.name}.{remedy}")
        audio = as_float(audio) if self.spectral else scaled_pcm(audio)
        audio = audio if self.batched else audio[None]
        return _moved(audio, 1, 2) if self.time_last else audio

    def outward(self, audio: tf.Tensor) -> tf.Tensor:
        audio = _moved(audio, 1, 2) if self.time_last else audio
        # One mono spectrogram with a channel axis would read as a batch in the next layer.
        if not self.batched and audio.shape.rank == 4 and audio.shape[3] == 1:
            audio = tf.squeeze(audio, 3)
        return audio if self.batched else tf.squeeze(audio, 0)

    def pack(self, fields: Batch) -> Batch:
        batch = {"audio": self.inward(fields["audio"])}
        for key in fields.keys() - {"audio"}:
            batch[key] = fields[key] if self.batched else fields[key][None]
            if key == TARGETS:
                batch[key] = self._of_targets(fields).inward(fields[key])
            if key in FRAME_FIELDS and (
                batch[key].shape.rank < 2 or fields[key].dtype == tf.string
            ):
                raise ValueError(
                    f"{key} must hold numbers, as (batch, frames, classes) or (batch, frames). "
                    f"Received {fields[key].dtype.name} of shape {fields[key].shape}."
                )
            if not batch[key].shape[:1].is_compatible_with(batch["audio"].shape[:1]):
                raise ValueError(
                    f"{key} must have one row per clip. Received shape {fields[key].shape} with "
                    f"audio of shape {fields['audio'].shape}. If that is one clip, batch first."
                )
        count, steps = dim(batch["audio"], 0), dim(batch["audio"], 1)
        # How long a clip may grow, whatever padding is added on its way through.
        batch["capacity"] = tf.fill([count], steps)
        lengths = tf.cast(batch.get("lengths", batch["capacity"]), tf.int32)
        batch["lengths"] = tf.clip_by_value(tf.reshape(lengths, [count]), 0, steps)
        return batch

    def unpack(self, batch: Batch, given: Batch) -> Batch:
        fields = {key: batch[key] if self.batched else batch[key][0] for key in given}
        fields["audio"] = self.outward(batch["audio"])
        if TARGETS in given:
            fields[TARGETS] = self._of_targets(given).outward(batch[TARGETS])
        if "lengths" in given:
            fields["lengths"] = tf.cast(fields["lengths"], given["lengths"].dtype)
        return fields

    def has_channels(self, fields: Batch) -> dict[str, bool]:
        """For the audio, and for the targets if there are any."""
        targets = {TARGETS: self._of_targets(fields).channels} if TARGETS in fields else {}
        return {"audio": self.channels} | targets

    def _of_targets(self, fields: Batch) -> Layout:
        """The same axes, but for the channels, which may be other or none."""
        shape, shared = fields[TARGETS].shape, self.batched + 1 + self.spectral
        like = fields["audio"].shape[:shared]
        if shape.rank not in (shared, shared + 1) or not shape[:shared].is_compatible_with(like):
            raise ValueError(
                f"targets must have the audio's shape, {fields['audio'].shape}, but for its "
                f"channels. Received {shape}. What has a rate of its own goes in 'frame_labels'."
            )
        return replace(self, channels=shape.rank > shared)


def with_channels_first(function: BatchFunction, has_channels: dict[str, bool]) -> BatchFunction:
    """Lets `function`, which returns the fields that it changes, work in the inner layout."""

    def adapted(batch: Batch) -> Batch:
        inner = {
            key: _moved(batch[key], -1, 1) if has else batch[key][:, None]
            for key, has in has_channels.items()
        }
        changed = function(batch | inner)
        for key in changed.keys() & inner:
            part = changed[key]
            part = tf.ensure_shape(part, [None, inner[key].shape[1], *part.shape[2:]])
            changed[key] = _moved(part, 1, -1) if has_channels[key] else tf.squeeze(part, 1)
        return changed

    return adapted


def as_fields(inputs: Any, name: str) -> dict[str, Any]:
    """The input of a layer as a dict with `audio` in it."""
    if isinstance(inputs, tuple):
        raise TypeError(
            f"{name} takes a tensor or a dict. Received a tuple. Pass "
            "{'audio': x, 'labels': y}, or use dataset.map(fracaug_tf.map_fn(layer))."
        )
    if not isinstance(inputs, Mapping):
        return {"audio": inputs}
    if "audio" not in inputs:
        raise ValueError(f"{name} needs the key 'audio' in a dict. Received keys {list(inputs)}.")
    if isinstance(inputs["audio"], tuple):
        raise TypeError(
            f"{name} cannot tell which of {len(inputs['audio'])} inputs is the audio. Put them in "
            "a dict, such as {'audio': x, 'extra': z}; other keys pass through."
        )
    return dict(inputs)
