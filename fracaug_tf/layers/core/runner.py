"""Carries a user's input through a layer: conversion, seeds, padding and compilation."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from fracaug_tf.layers.core import compiling, tracing
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.shapes import Batch, Layout, as_fields
from fracaug_tf.ops.tensors import dim

# Eager calls compile this many lengths exactly; further ones share padded sizes.
_EXACT_LENGTHS = 4
# Given these fields, a clip's draws no longer depend on its place in the batch.
CLIP_IDS, COPY_NUMBERS = "clip_ids", "copy_numbers"
_SEED_FIELDS = ("seeds", CLIP_IDS, COPY_NUMBERS)
_DRAWN = "drawn/"
_tracing = threading.RLock()


class _Call(NamedTuple):
    """What is known of a call while it is traced."""

    layout: Layout
    # The length is compiled as it is, rather than padded to a shared size.
    exact: bool
    may_be_empty: bool
    record: bool


def _has_parts(value: Any) -> bool:
    return isinstance(value, Mapping) or (
        isinstance(value, tuple) and any(map(tf.is_tensor, value))
    )


class Runner:
    """Holds one layer's traced functions. It is no attribute container that Keras would track."""

    def __init__(self, layer: Any) -> None:
        self._layer = layer
        # The parts that are compiled separately.
        self.stages = [layer]
        self._programs: dict[tuple, compiling.Program] = {}
        self._eager: dict[tuple, Any] = {}
        self._exact_lengths: set[int] = set()

    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Any, seed: tf.Tensor | None, record: bool = False) -> Any:
        """Augments with `seed`, or only computes features without one."""
        tracing.refuse_forked_process()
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
        for key in (key for key in layer.extra_fields if _has_parts(fields.get(key))):
            raise layer.error(f"{key} must be one tensor. Received several. Keep the others apart.")
        given = {key: tf.convert_to_tensor(fields[key]) for key in wanted if key in fields}
        layout = layout or Layout.of(given["audio"].shape, layer.takes, layer.time_last, name)
        if layer.mixes_examples and seed is not None and not layout.batched:
            raise layer.error(
                f"it mixes the clips of a batch. Received one clip, of shape "
                f"{given['audio'].shape}. Batch first: call dataset.batch(...) ahead of it."
            )
        sizes = given["audio"].shape.as_list()
        may_be_empty = layout.batched and not sizes[0]
        call = _Call(layout, sizes[layout.time_axis] is not None, may_be_empty, record)
        result = (self._run_eagerly if tf.executing_eagerly() else self._run)(given, seed, call)

        drawn = {key[len(_DRAWN) :]: result.pop(key) for key in list(result) if _DRAWN in key}
        fields |= result
        if ragged:
            fields["audio"] = tf.RaggedTensor.from_tensor(fields["audio"], fields.pop("lengths"))
        output = fields if hasattr(inputs, "keys") else fields["audio"]
        return (output, drawn) if record else output

    def _run_eagerly(self, given: Batch, seed: tf.Tensor | None, call: _Call) -> Batch:
        layout = call.layout
        sizes = {key: part.shape.as_list() for key, part in given.items()}
        steps = sizes["audio"][layout.time_axis]
        if len(self._exact_lengths) < _EXACT_LENGTHS:
            self._exact_lengths.add(steps)
        call = call._replace(exact=steps in self._exact_lengths)

        if not call.exact:
            sizes["audio"][layout.time_axis] = None
        open_shapes = {
            key: (None, *s[1:]) if layout.batched and s else tuple(s) for key, s in sizes.items()
        }
        dtypes = tuple(part.dtype for part in given.values())
        signature = (*open_shapes.items(), dtypes, call, seed is None)

        def run(given: Batch, seed: tf.Tensor | None) -> Batch:
            return self._run(given, seed, call)

        with _tracing:
            if signature not in self._eager:
                layout.pack(given)  # Wrong row counts no longer show once the shapes are open.
                specs = {key: tf.TensorSpec(open_shapes[key], given[key].dtype) for key in given}
                self._eager[signature] = tf.function(run, autograph=False).get_concrete_function(
                    specs, None if seed is None else tf.TensorSpec([2], tf.int64)
                )
        return self._eager[signature](given, seed)

    def _run(self, given: Batch, seed: tf.Tensor | None, call: _Call) -> Batch:
        with tracing.where_xla_runs():
            batch = self._through_stages(call.layout.pack(given), seed, call)
            changed = {key: part for key, part in given.items() if key not in _SEED_FIELDS}
            logged = {key: part for key, part in batch.items() if key.startswith(_DRAWN)}
            return call.layout.unpack(batch, changed) | logged

    def _through_stages(self, batch: Batch, seed: tf.Tensor | None, call: _Call) -> Batch:
        layer, given = self._layer, set(batch)
        count, channels, steps = (dim(batch["audio"], axis) for axis in range(3))
        training = seed is not None
        layer.check(batch, training)
        if training:
            batch["seeds"] = tf.broadcast_to(seed, [count, 2])
            batch[CLIP_IDS] = tf.cast(batch.get(CLIP_IDS, tf.range(count)), tf.int64)
            batch[COPY_NUMBERS] = tf.cast(batch.get(COPY_NUMBERS, tf.zeros([count])), tf.int32)
        # Servers and converters may lack XLA, so an export holds the plain graph.
        plain = not training and tracing.inside_export()
        padded, filled = not (call.exact or plain), call.may_be_empty and not plain
        if padded:
            batch["audio"] = compiling.pad_steps(batch["audio"], compiling.bucket(steps))
        if filled:
            batch = compiling.with_empty_rows(batch, tf.maximum(1 - count, 0))

        for index, stage in enumerate(self.stages):
            if (training and stage.is_random) or stage.acts_when_off(batch):
                program = self._program(index, stage, training, call.record)
                whole = stage.mixes_examples or tracing.runs_on_gpu()
                chunk = None if whole else stage.chunk_values
                batch |= program.plain(batch) if plain else program(batch, chunk)

        batch = {key: part[:count] if filled else part for key, part in batch.items()}
        audio, kept = batch.pop("audio"), layer.output_steps(steps)
        audio = audio[:, :, :kept] if padded else audio
        if training and not layer.has_gradient:
            culprit = [inner for inner in layer.walk() if not inner.has_gradient][-1]
            reason = "it has no gradient. Put nothing trainable before it, or use tf.stop_gradient."
            audio = tf.raw_ops.PreventGradient(input=audio, message=str(culprit.error(reason)))
        known = [size if isinstance(size, int) else None for size in (count, channels, kept)]
        return {"audio": tf.ensure_shape(audio, [*known, *audio.shape[3:]])} | {
            key: tf.ensure_shape(part, [known[0], *part.shape[1:]]) if key in given else part
            for key, part in batch.items()
        }

    def _program(self, index: int, stage: Any, training: bool, record: bool) -> compiling.Program:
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
                own = stage is self._layer
                draws = stage.own_draws(draws) if own else draws.child(f"part{index}")
            result = stage.apply(fields, draws, None)
            log = draws.log if draws and draws.log else {}
            changed = {key: part for key, part in result.items() if part is not fields.get(key)}
            return changed | {_DRAWN + key: part for key, part in log.items()}

        key = (index, training, record)
        if key not in self._programs:
            self._programs[key] = compiling.Program(apply)
        return self._programs[key]
