"""Per-photo work on all cores. Threads serve, since decoding and resizing release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


_granted: int | None = None


def cores() -> int:
    return _granted or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def confine(count: int) -> None:
    """For a process that shares its machine with a cluster's other workers."""
    global _granted
    _granted = count


MOST_THREADS = 16
WORKERS = min(cores(), MOST_THREADS)


def ahead(
    function: Callable[[Item], Answer], items: Iterable[Item], depth: int = 2 * WORKERS
) -> Generator[Answer, None, None]:
    """`map`, in order, working at most `depth` items ahead of its reader."""
    pool = ThreadPoolExecutor(min(cores(), MOST_THREADS))
    waiting: deque[Future[Answer]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
