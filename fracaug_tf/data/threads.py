"""Parallel work with bounded memory, which ends when it is done."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

WORKERS = min(os.process_cpu_count() or 1, 8)


def ordered_map[In, Out](function: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """Like `map`, on several threads, and never more than a few items ahead. It suits file work."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from pool.map(function, items, buffersize=2 * WORKERS)


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Keeps tf.data's tuner out of every pipeline that holds `dataset`.

    Its thread can miss the end of an iteration, which then waits up to a minute for it to wake.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
