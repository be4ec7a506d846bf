"""Per-photo work on all cores. Threads serve, since decoding and resizing release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


WORKERS = min(cores(), 16)


def ahead(function: Callable[[Item], Answer], items: Iterable[Item], depth: int = 2 * WORKERS) -> Iterator[Answer]:
    """`map`, in order, working at most `depth` items ahead of its reader."""
    pool = ThreadPoolExecutor(WORKERS)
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
