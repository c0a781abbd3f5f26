"""Runs a layer's maths under XLA: in cache-sized chunks, on all cores, with few compilations."""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.layers.core.shapes import Batch, BatchFunction
from fracaug_tf.ops.tensors import Size, ceil_div, dim, dims, per_example

_BUCKETS = np.array([base << octave for octave in range(2, 28) for base in (4, 5, 6, 7)], np.int32)
# Spacings in that list: powers of four, powers of two, and four sizes per octave.
_WIDE, _OCTAVES, FINE = 8, 4, 1
# About as many values as a layer works through while XLA compiles it once.
_COMPILATION = 10**8
_POWERS_OF_TWO = 2 ** np.arange(31, dtype=np.int32)
_MOST_EXACT, _MOST_COUNTED = 4, 4096


def bucket(steps: Size, spacing: int = FINE) -> tf.Tensor:
    """`steps` rounded up to one of a few sizes, each of which compiles once."""
    sizes = _BUCKETS[::spacing]
    return tf.reduce_min(tf.where(steps <= sizes, sizes, np.iinfo(np.int32).max))


class Lengths:
    """Chooses how far eager calls are padded. Closer sizes are compiled once the work repays it."""

    def __init__(self) -> None:
        self._exact: set[int] = set()
        self._values: collections.Counter[int] = collections.Counter()
        self._total = 0

    def spacing(self, steps: int, values: int) -> int:
        """For a call on so many values. 0 compiles its own length."""
        if steps in self._values or len(self._values) < _MOST_COUNTED:
            self._values[steps] += values
        is_common = max(self._values[steps], values) > _COMPILATION // 10
        if not self._total or (is_common and len(self._exact) < _MOST_EXACT):
            self._exact.add(steps)
        self._total += values
        if steps in self._exact:
            return 0
        if is_common or self._total > 10 * _COMPILATION:
            return FINE
        return _WIDE if self._total + 30 * values < _COMPILATION // 3 else _OCTAVES


def pad_axis(tensor: tf.Tensor, axis: int, size: Size) -> tf.Tensor:
    paddings = [[0, 0]] * tensor.shape.rank
    paddings[axis] = [0, size - dim(tensor, axis)]
    return tf.pad(tensor, paddings)


def with_empty_rows(batch: Batch, rows: Size) -> Batch:
    return {
        key: tf.pad(part, [[0, rows]] + [[0, 0]] * (part.shape.rank - 1))
        for key, part in batch.items()
    }


def _any_batch_size(batch: Batch) -> dict[str, tf.TensorSpec]:
    return {key: tf.TensorSpec([None, *part.shape[1:]], part.dtype) for key, part in batch.items()}


def _rows(batch: Batch, index: tf.Tensor) -> Batch:
    return {key: tf.gather(part, index) for key, part in batch.items()}


def _map_chunks(function: Any, batch: Batch, rows: tf.Tensor) -> Batch:
    """Applies a concrete `function` to `rows` rows at a time, in parallel."""
    count = dim(batch["audio"], 0)
    chunks = ceil_div(count, rows)
    # Empty rows fill the last chunk, which saves compiling another shape.
    filled = with_empty_rows(batch, chunks * rows - count)

    def one_chunk(start: tf.Tensor) -> Batch:
        chunk = {}
        for key, part in filled.items():
            inner = part.shape.rank - 1
            cut = tf.slice(part, [start, *[0] * inner], [rows, *dims(part)[1:]])
            chunk[key] = tf.ensure_shape(cut, [None, *part.shape[1:]])
        return function(chunk)

    like = function.structured_outputs
    dtypes = {key: part.dtype for key, part in like.items()}
    starts = tf.range(chunks) * rows
    results = tf.map_fn(one_chunk, starts, fn_output_signature=dtypes, parallel_iterations=32)
    joined = {
        key: tf.reshape(part, [chunks * rows, *dims(part)[2:]]) for key, part in results.items()
    }
    return {
        key: tf.ensure_shape(part[:count], [None, *like[key].shape[1:]])
        for key, part in joined.items()
    }


class Program:
    """A function of a batch, compiled. Its rows must be independent if it is given a chunk."""

    def __init__(self, function: BatchFunction) -> None:
        self.plain = function
        self._compiled = tf.function(function, jit_compile=True, autograph=False)

    def __call__(self, batch: Batch, chunk_values: int | None) -> Batch:
        with tf.init_scope():
            compiled = self._compiled.get_concrete_function(_any_batch_size(batch))
        count = dim(batch["audio"], 0)
        if chunk_values is None or (isinstance(count, int) and count <= 1):
            return compiled(batch)
        per_row = tf.reduce_prod(tf.shape(batch["audio"])[1:])
        most = tf.maximum(chunk_values // tf.maximum(per_row, 1), 1)
        # The usual batch sizes then leave no empty rows in the last chunk.
        rows = tf.reduce_max(tf.where(most >= _POWERS_OF_TWO, _POWERS_OF_TWO, 1))
        return tf.cond(
            count <= most, lambda: compiled(batch), lambda: _map_chunks(compiled, batch, rows)
        )


def select(chosen: tf.Tensor, changed: Batch, unchanged: Batch) -> Batch:
    """Rows of `changed` where `chosen`, otherwise of `unchanged`."""
    picked = {
        key: tf.where(per_example(chosen, part), part, unchanged[key])
        for key, part in changed.items()
    }
    return unchanged | picked


def on_chosen_rows(
    chosen: tf.Tensor, function: Callable[[Batch, Batch], Batch], batch: Batch, parameters: Batch
) -> Batch:
    """Like `select` on `function(batch, parameters)`, without working on the other rows."""

    def one_row(index: tf.Tensor) -> Batch:
        row, own = _rows(batch, index[None]), _rows(parameters, index[None])
        result = tf.cond(tf.gather(chosen, index), lambda: row | function(row, own), lambda: row)
        return {key: part[0] for key, part in result.items()}

    dtypes = {key: part.dtype for key, part in batch.items()}
    rows = tf.map_fn(one_row, tf.range(dim(chosen, 0)), fn_output_signature=dtypes)
    return {key: tf.reshape(part, tf.shape(batch[key])) for key, part in rows.items()}
