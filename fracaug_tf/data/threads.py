"""Parallel file work with bounded memory. Decoders and writers release the GIL."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_WORKERS = min(os.cpu_count() or 1, 8)


def ordered_map(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """Like `map`, on several threads, and never more than a few items ahead."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: collections.deque[Future[_Out]] = collections.deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
