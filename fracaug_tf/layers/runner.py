"""Carries a user's input through a layer: conversion, seeds, padding and compilation."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from fracaug_tf.layers import context, execution
from fracaug_tf.layers.draws import Draws
from fracaug_tf.layers.layout import Batch, Layout, as_fields
from fracaug_tf.ops.tensors import dim

if TYPE_CHECKING:
    from fracaug_tf.layers.base import AudioLayer

# Eager calls compile this many lengths exactly; further ones share padded sizes.
_EXACT_LENGTHS = 4
# Given these fields, a clip's draws no longer depend on its place in the batch.
CLIP_IDS, COPY_NUMBERS = "clip_ids", "copy_numbers"
_SEED_FIELDS = ("seeds", CLIP_IDS, COPY_NUMBERS)
_DRAWN = "drawn/"
_tracing = threading.RLock()

# Each layer traces its own function once, which TensorFlow mistakes for retracing.
tf.get_logger().addFilter(
    lambda record: "retracing" not in str(record.msg) or "Runner." not in record.getMessage()
)


class Runner:
    """Holds one layer's traced functions. It is no attribute container that Keras would track."""

    def __init__(self, layer: AudioLayer) -> None:
        self._layer = layer
        # The parts that are compiled separately.
        self.stages = [layer]
        self._programs: dict[tuple, execution.Program] = {}
        self._eager: dict[tuple, Any] = {}
        self._exact_lengths: set[int] = set()

    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Any, seed: tf.Tensor | None, record: bool = False) -> Any:
        """Augments with `seed`, or only computes features without one."""
        layer = self._layer
        name = type(layer).__name__
        fields = as_fields(inputs, name)
        audio, layout = fields["audio"], None
        ragged = isinstance(audio, tf.RaggedTensor)
        if ragged:
            fields |= {"audio": audio.to_tensor(), "lengths": audio.row_lengths()}
        elif hasattr(audio, "to_tensor"):  # tensorflow-io's AudioIOTensor
            layer.require_sample_rate(int(audio.rate))
            fields["audio"] = audio.to_tensor()
            layout = Layout(spectral=False, batched=False, channels=True, time_last=False)

        wanted = ("audio", "lengths", CLIP_IDS, COPY_NUMBERS, *layer.extra_fields)
        given = {key: tf.convert_to_tensor(fields[key]) for key in wanted if key in fields}
        layout = layout or Layout.of(given["audio"].shape, layer.takes, layer.time_last, name)
        if tf.executing_eagerly():
            result = self._run_eagerly(given, seed, layout, record)
        else:
            exact = given["audio"].shape[layout.time_axis] is not None
            result = self._run(given, seed, exact, layout, record)

        drawn = {key[len(_DRAWN) :]: result.pop(key) for key in list(result) if _DRAWN in key}
        fields |= result
        if ragged:
            fields["audio"] = tf.RaggedTensor.from_tensor(fields["audio"], fields.pop("lengths"))
        output = fields if hasattr(inputs, "keys") else fields["audio"]
        return (output, drawn) if record else output

    def _run_eagerly(
        self, given: Batch, seed: tf.Tensor | None, layout: Layout, record: bool
    ) -> Batch:
        sizes = {key: part.shape.as_list() for key, part in given.items()}
        steps = sizes["audio"][layout.time_axis]
        if len(self._exact_lengths) < _EXACT_LENGTHS:
            self._exact_lengths.add(steps)
        exact = steps in self._exact_lengths

        if not exact:
            sizes["audio"][layout.time_axis] = None
        open_shapes = {
            key: (None, *s[1:]) if layout.batched else tuple(s) for key, s in sizes.items()
        }
        dtypes = tuple(part.dtype for part in given.values())
        signature = (*open_shapes.items(), dtypes, layout, exact, seed is None, record)

        def run(given: Batch, seed: tf.Tensor | None) -> Batch:
            return self._run(given, seed, exact, layout, record)

        with _tracing:
            if signature not in self._eager:
                specs = {key: tf.TensorSpec(open_shapes[key], given[key].dtype) for key in given}
                self._eager[signature] = tf.function(run, autograph=False).get_concrete_function(
                    specs, None if seed is None else tf.TensorSpec([2], tf.int64)
                )
        return self._eager[signature](given, seed)

    def _run(
        self, given: Batch, seed: tf.Tensor | None, exact: bool, layout: Layout, record: bool
    ) -> Batch:
        layer = self._layer
        batch = layout.pack(given)
        count, channels, steps = (dim(batch["audio"], axis) for axis in range(3))
        training = seed is not None
        layer.check(batch, training)
        if training:
            batch["seeds"] = tf.broadcast_to(seed, [count, 2])
            batch[CLIP_IDS] = tf.cast(batch.get(CLIP_IDS, tf.range(count)), tf.int64)
            batch[COPY_NUMBERS] = tf.cast(batch.get(COPY_NUMBERS, tf.zeros([count])), tf.int32)
        if not exact:
            padded = layer.padding_limit(steps, execution.bucket(steps))
            batch["audio"] = execution.pad_steps(batch["audio"], padded)

        for index, stage in enumerate(self.stages):
            if (training and stage.is_random) or stage.acts_when_off(batch):
                program = self._program(index, stage, training, record)
                whole = stage.mixes_examples or context.runs_on_gpu()
                batch |= program(batch, None if whole else stage.chunk_values)

        audio, kept = batch["audio"], layer.output_steps(steps)
        audio = audio if exact else audio[:, :, :kept]
        known = [size if isinstance(size, int) else None for size in (count, channels, kept)]
        batch["audio"] = tf.ensure_shape(audio, [*known, *audio.shape[3:]])
        for key in given.keys() - {"audio"}:
            batch[key] = tf.ensure_shape(batch[key], [known[0], *batch[key].shape[1:]])

        changed = {key: part for key, part in given.items() if key not in _SEED_FIELDS}
        logged = {key: part for key, part in batch.items() if key.startswith(_DRAWN)}
        return layout.unpack(batch, changed) | logged

    def _program(
        self, index: int, stage: AudioLayer, training: bool, record: bool
    ) -> execution.Program:
        def apply(batch: Batch) -> Batch:
            fields = {
                key: part
                for key, part in batch.items()
                if key not in _SEED_FIELDS and not key.startswith(_DRAWN)
            }
            draws = None
            if training:
                seeds, ids, copies = (batch[key] for key in _SEED_FIELDS)
                draws = Draws.from_seed(seeds, ids, copies, record)
                draws = draws if stage is self._layer else draws.child(f"part{index}")
            result = stage.apply(fields, draws, None)
            log = draws.log if draws and draws.log else {}
            changed = {key: part for key, part in result.items() if part is not fields.get(key)}
            return changed | {_DRAWN + key: part for key, part in log.items()}

        key = (index, training, record)
        if key not in self._programs:
            self._programs[key] = execution.Program(apply)
        return self._programs[key]
