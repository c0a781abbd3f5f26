"""Applies layers over tf.data."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from fracaug_tf.data.elements import through
from fracaug_tf.layers import AudioLayer
from fracaug_tf.layers.core import streams
from fracaug_tf.layers.core.tracing import inside_dataset_map
from fracaug_tf.ops.xla import is_compiling

_HOME = "fracaug_tf_home"


def _home_handle() -> tf.Tensor:
    return tf.raw_ops.VarHandleOp(dtype=tf.bool, shape=[], shared_name=_HOME)


@functools.cache
def _mark_home() -> tf.Tensor:
    with tf.init_scope(), tf.device("CPU:0"):
        handle = _home_handle()
        tf.raw_ops.AssignVariableOp(resource=handle, value=True)
    return handle


def _fresh_on_workers(seed: tf.Tensor) -> tf.Tensor:
    """`seed` in this process, and the system's entropy on a tf.data service worker.

    Every worker would otherwise replay the same seeded stream, in every epoch. A named variable
    that exists only here tells the two apart.
    """
    _mark_home()
    entropy = tf.raw_ops.NonDeterministicInts(shape=[2], dtype=tf.int64)
    return tf.where(tf.raw_ops.VarIsInitializedOp(resource=_home_handle()), seed, entropy)


def _seeds_by_epoch(seed: int) -> tf.data.Dataset:
    """Endless seed pairs, new on every iteration. `Dataset.random` adds in the global seed."""
    numbers = tf.raw_ops.RandomDatasetV2(
        seed=seed,
        seed2=1,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        output_types=[tf.int64],
        output_shapes=[[]],
        rerandomize_each_iteration=True,
    )
    return tf.data.experimental.from_variant(numbers, tf.TensorSpec([], tf.int64)).batch(2, True)


def _new_counter() -> tf.random.Generator:
    with tf.init_scope(), tf.device("CPU:0"):
        return streams.new_counter()


def map_fn(
    layer: AudioLayer, training: bool = True, seed: int | None = None, *, y: str | None = None
) -> Callable[..., Any]:
    """A function for `Dataset.map` over `x`, `(x, y)`, `(x, y, weight)` or dicts.

    Every call draws afresh. In a parallel map, which element gets which draw can vary between
    runs; `augment_dataset` fixes that too.

    Args:
        layer: Any layer of this package.
        training: False only computes features, for validation and test data.
        seed: By default it follows the layer's.
        y: As in `augment_dataset`.
    """
    if not (training and layer.is_random):
        return tf.autograph.experimental.do_not_convert(
            lambda *parts: through(layer, layer.infer, parts, y, augments=False)
        )
    stream, counter = layer.stream_seed(seed), _new_counter()

    @tf.autograph.experimental.do_not_convert
    def augment(*element: Any) -> Any:
        step = streams.next_step(counter)
        drawn = streams.seed_at(stream, step)
        drawn = _fresh_on_workers(drawn) if inside_dataset_map() and not is_compiling() else drawn
        return through(layer, lambda inputs: layer.augment(inputs, drawn, step=step), element, y)

    return augment


def augment_dataset(
    dataset: tf.data.Dataset, layer: AudioLayer, seed: int | None = None, *, y: str | None = None
) -> tf.data.Dataset:
    """Augments in parallel, with fresh draws in every epoch that repeat from run to run.

    Batch first, for speed, and cache before this rather than after it. A schedule of strengths
    counts the elements, on from one epoch to the next.

    Args:
        dataset: Of `x`, `(x, y)`, `(x, y, weight)` or dicts.
        layer: Any layer of this package.
        seed: By default it follows the layer's.
        y: What the `y` of `(x, y)` is: `"targets"`, `"frame_labels"` or a clip's `"labels"`. One
            with a time axis must be named.
    """
    seeds = _seeds_by_epoch(layer.stream_seed(seed))

    @tf.autograph.experimental.do_not_convert
    def augment(element: Any, drawn: tf.Tensor, step: Any = 0) -> Any:
        drawn = _fresh_on_workers(drawn)
        parts = element if isinstance(element, tuple) else (element,)
        return through(layer, lambda inputs: layer.augment(inputs, drawn, step=step), parts, y)

    dataset = tf.data.Dataset.zip(dataset, seeds)
    if any(isinstance(inner.strength, tuple) for inner in layer.with_strength()):
        counter = _new_counter()
        dataset = dataset.map(lambda *parts: (*parts, streams.next_step(counter)))
    return dataset.map(augment, num_parallel_calls=tf.data.AUTOTUNE)
