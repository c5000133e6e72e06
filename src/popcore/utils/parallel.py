"""Batching of iterables, and ordered parallel maps."""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_worker_state = threading.local()


def resolve_thread_count(threads: int | None) -> int:
    """Validate and return `threads`. For `None`, return the number of CPUs of this process."""
    if threads is None:
        get_affinity = getattr(os, "sched_getaffinity", None)
        return len(get_affinity(0)) if get_affinity else os.cpu_count() or 1
    if operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1 or None, got {threads}")
    return threads


def batch_by_size(
    items: Iterable[T], batch_size: int, get_size: Callable[[Any], int] = len
) -> Iterator[list[T]]:
    """Yield consecutive lists of `items`, each ending when its total size reaches `batch_size`.

    The size of an item is `get_size(item) + 1`, so that empty items also fill a batch.
    """
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += get_size(item) + 1
        if size >= batch_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_with_executor(
    executor: "Executor", worker_count: int, function: Callable[[T], R], items: Iterable[T]
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order, computed by `executor`.

    At most `2 * worker_count + 1` tasks are pending, which bounds the memory use.
    """
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            # `partial` prevents Dask from searching `item` for task keys.
            pending.append(executor.submit(partial(function, item)))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def check_cancelled() -> None:
    """Raise `KeyboardInterrupt` on a worker of `map_in_threads` whose caller has stopped.

    Worker threads receive no signals, so a long kernel calls this.
    """
    cancellation = getattr(_worker_state, "cancellation", None)
    if cancellation is not None and cancellation.is_set():
        raise KeyboardInterrupt


def map_in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order, computed on `threads` threads."""
    if threads == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    cancellation = threading.Event()
    # The pool is shut down on return, so a later fork happens with no threads running.
    with ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker_state, "cancellation", cancellation)
    ) as pool:
        try:
            yield from map_with_executor(pool, threads, function, items)
        finally:
            cancellation.set()
