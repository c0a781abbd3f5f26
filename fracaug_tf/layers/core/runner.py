"""Carries a user's input through a layer: conversion, seeds, padding and compilation."""

import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from fracaug_tf.layers.core import compiling, following, tracing
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.shapes import (
    FOLLOWERS,
    FRAME_FIELDS,
    TARGETS,
    Batch,
    Layout,
    as_fields,
    with_channels_first,
)
from fracaug_tf.ops.tensors import Size, dim

# Given these fields, a clip's draws no longer depend on its place in the batch.
CLIP_IDS, COPY_NUMBERS = "clip_ids", "copy_numbers"
_SEED_FIELDS = ("seeds", CLIP_IDS, COPY_NUMBERS, "strengths")
_DRAWN = "drawn/"
_tracing = threading.RLock()


class _Call(NamedTuple):
    """What is known of a call while it is traced."""

    layout: Layout
    # Of the shared sizes that the length is padded to. With 0 it is compiled as it is.
    spacing: int
    may_be_empty: bool
    record: bool


def _has_parts(value: Any) -> bool:
    return isinstance(value, Mapping) or (
        isinstance(value, tuple) and any(map(tf.is_tensor, value))
    )


def _with_sizes(tensor: tf.Tensor, *sizes: Size) -> tf.Tensor:
    """`tensor`, with those of its leading `sizes` that are known while tracing."""
    known = [size if isinstance(size, int) else None for size in sizes]
    return tf.ensure_shape(tensor, [*known, *tensor.shape[len(sizes) :]])


class Runner:
    """Holds one layer's traced functions. It is no attribute container that Keras would track."""

    def __init__(self, layer: Any) -> None:
        self._layer = layer
        # The parts that are compiled separately.
        self.stages = [layer]
        self._programs: dict[tuple, compiling.Program] = {}
        self._eager: dict[tuple, Any] = {}
        self._lengths = compiling.Lengths()

    def own(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that the layer reads. Others pass through."""
        keys = ("audio", "lengths", CLIP_IDS, COPY_NUMBERS, *FOLLOWERS, *self._layer.extra_fields)
        return {key: fields[key] for key in keys if key in fields}

    @tf.autograph.experimental.do_not_convert
    def __call__(
        self, inputs: Any, seed: tf.Tensor | None, strengths: tf.Tensor | None, record: bool = False
    ) -> Any:
        """Augments with `seed`, or only computes features without one."""
        tracing.refuse_forked_process()
        layer = self._layer
        name = type(layer).__name__
        fields = as_fields(inputs, name)
        audio = fields["audio"]
        ragged = isinstance(audio, tf.RaggedTensor)
        if ragged:
            fields |= {"audio": audio.to_tensor(), "lengths": audio.row_lengths()}
            if isinstance(targets := fields.get(TARGETS), tf.RaggedTensor):
                fields[TARGETS] = targets.to_tensor()

        given = self.own(fields)
        for key, part in given.items():
            if _has_parts(part):
                raise layer.error(
                    f"{key} must be one tensor. Received several. Keep the others apart."
                )
            if isinstance(part, tf.RaggedTensor):
                raise layer.error(f"{key} may not be ragged. Pad it, in proportion to the audio.")
            given[key] = tf.convert_to_tensor(part)
        layout = Layout.of(given["audio"].shape, layer.takes, layer.time_last, name)
        if layer.mixes_examples and seed is not None and not layout.batched:
            raise layer.error(
                f"it mixes the clips of a batch. Received one clip, of shape "
                f"{given['audio'].shape}. Batch first: call dataset.batch(...) ahead of it."
            )
        sizes = given["audio"].shape.as_list()
        may_be_empty = layout.batched and not sizes[0]
        shared = compiling.FINE if sizes[layout.time_axis] is None else 0
        call = _Call(layout, shared, may_be_empty, record)
        drawing = {"seeds": seed, "strengths": strengths}
        drawing = {key: part for key, part in drawing.items() if part is not None}
        result = (self._run_eagerly if tf.executing_eagerly() else self._run)(given, drawing, call)

        drawn = {key[len(_DRAWN) :]: result.pop(key) for key in list(result) if _DRAWN in key}
        fields |= result
        if ragged:
            lengths = fields.pop("lengths")
            for key in fields.keys() & {"audio", TARGETS}:
                fields[key] = tf.RaggedTensor.from_tensor(fields[key], lengths)
        output = fields if hasattr(inputs, "keys") else fields["audio"]
        return (output, drawn) if record else output

    def _run_eagerly(self, given: Batch, drawing: Batch, call: _Call) -> Batch:
        layout = call.layout
        sizes = {key: part.shape.as_list() for key, part in given.items()}
        steps = sizes["audio"][layout.time_axis]
        call = call._replace(spacing=self._lengths.spacing(steps, math.prod(sizes["audio"])))

        if call.spacing:
            for key in given.keys() & {"audio", *FOLLOWERS}:
                sizes[key][layout.batched if key in FRAME_FIELDS else layout.time_axis] = None
        open_shapes = {
            key: (None, *s[1:]) if layout.batched and s else tuple(s) for key, s in sizes.items()
        }
        dtypes = tuple(part.dtype for part in given.values())
        signature = (*open_shapes.items(), dtypes, call, *drawing)

        def run(tensors: list[tf.Tensor]) -> Batch:
            drawn = dict(zip(drawing, tensors[len(given) :], strict=True))
            return self._run(dict(zip(given, tensors, strict=False)), drawn, call)

        with _tracing:
            if signature not in self._eager:
                layout.pack(given)  # Wrong row counts no longer show once the shapes are open.
                specs = [tf.TensorSpec(open_shapes[key], given[key].dtype) for key in given]
                specs += [tf.TensorSpec(x.shape, x.dtype) for x in drawing.values()]
                traced = tf.function(run, autograph=False).get_concrete_function(specs)
                self._eager[signature] = traced
        return tracing.call_unchecked(self._eager[signature], [*given.values(), *drawing.values()])

    def _run(self, given: Batch, drawing: Batch, call: _Call) -> Batch:
        with tracing.where_xla_runs():
            batch = call.layout.pack(given)
            batch = self._through_stages(batch, call.layout.has_channels(given), drawing, call)
            changed = {key: part for key, part in given.items() if key not in _SEED_FIELDS}
            logged = {key: part for key, part in batch.items() if key.startswith(_DRAWN)}
            return call.layout.unpack(batch, changed) | logged

    def _through_stages(
        self, batch: Batch, sounds: dict[str, bool], drawing: Batch, call: _Call
    ) -> Batch:
        """`sounds` names the fields that hold audio, and says whether each has a channel axis."""
        layer, given = self._layer, set(batch)
        count, steps = dim(batch["audio"], 0), dim(batch["audio"], 1)
        training = bool(drawing)
        layer.check(batch, training)
        if training:
            batch |= {key: tf.broadcast_to(x, [count, *x.shape]) for key, x in drawing.items()}
            batch[CLIP_IDS] = tf.cast(batch.get(CLIP_IDS, tf.range(count)), tf.int64)
            batch[COPY_NUMBERS] = tf.cast(batch.get(COPY_NUMBERS, tf.zeros([count])), tf.int32)
        # Servers and converters may lack XLA, so an export holds the plain graph.
        plain = not training and tracing.inside_export()
        padded, filled = call.spacing > 0 and not plain, call.may_be_empty and not plain
        frames, parts = following.prepare(layer, batch, call.spacing * padded)
        if padded:
            room = compiling.bucket(steps, call.spacing)
            batch |= {key: compiling.pad_axis(batch[key], 1, room) for key in sounds}
        if filled:
            batch = compiling.with_empty_rows(batch, tf.maximum(1 - count, 0))

        for index, stage in enumerate(self.stages):
            if (training and stage.is_random) or stage.acts_when_off(batch):
                program = self._program(index, sounds, training, call.record)
                whole = stage.mixes_examples or tracing.runs_on_gpu()
                chunk = None if whole else stage.chunk_values
                batch |= program.plain(batch) if plain else program(batch, chunk)

        batch = {key: part[:count] if filled else part for key, part in batch.items()}
        kept = layer.output_steps(steps)
        for key in sounds:
            batch[key] = _with_sizes(batch[key][:, :kept] if padded else batch[key], count, kept)
        for key in batch.keys() & FRAME_FIELDS:
            batch[key] = _with_sizes(
                batch[key][:, parts // 2 : frames * parts : parts], count, frames
            )
        if training and not layer.has_gradient:
            culprit = [inner for inner in layer.walk() if not inner.has_gradient][-1]
            reason = "it has no gradient. Put nothing trainable before it, or use tf.stop_gradient."
            message = str(culprit.error(reason))
            batch["audio"] = tf.raw_ops.PreventGradient(input=batch["audio"], message=message)
        return {
            key: _with_sizes(part, count) if key in given else part for key, part in batch.items()
        }

    def _program(
        self, index: int, sounds: dict[str, bool], training: bool, record: bool
    ) -> compiling.Program:
        stage = self.stages[index]

        def apply(batch: Batch) -> Batch:
            fields = {
                key: part
                for key, part in batch.items()
                if key not in _SEED_FIELDS and not key.startswith(_DRAWN)
            }
            draws = None
            if training:
                seeds, ids, copies, strengths = map(batch.get, _SEED_FIELDS)
                layer, draws = self._layer, Draws.from_seed(seeds, ids, copies, record)
                if strengths is not None:
                    draws = draws.with_strengths(strengths, list(map(id, layer.with_strength())))
                own = stage is layer
                draws = layer.own_draws(draws) if own else layer.scaled(draws).child(f"part{index}")
            result = stage.apply(fields, draws, None)
            log = draws.log if draws and draws.log else {}
            changed = {key: part for key, part in result.items() if part is not fields.get(key)}
            return changed | {_DRAWN + key: part for key, part in log.items()}

        key = (index, *sounds.items(), training, record, tracing.runs_on_gpu())
        if key not in self._programs:
            self._programs[key] = compiling.Program(with_channels_first(apply, sounds))
        return self._programs[key]
