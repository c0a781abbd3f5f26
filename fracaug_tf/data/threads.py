"""Parallel file work with bounded memory. Decoders and writers release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

_WORKERS = min(os.process_cpu_count() or 1, 8)


def ordered_map[In, Out](function: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """Like `map`, on several threads, and never more than a few items ahead."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        yield from pool.map(function, items, buffersize=2 * _WORKERS)
