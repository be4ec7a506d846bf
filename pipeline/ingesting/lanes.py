"""Runs jobs on threads, in lanes: a slow or waiting lane holds up no other."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

J = TypeVar("J")
R = TypeVar("R")


def in_lanes(
    lanes: Sequence[tuple[deque[J], int]],
    work: Callable[[J], R],
    threads: int,
    interrupt: Callable[[], None] = lambda: None,
) -> Generator[R, None, None]:
    """Each lane is its jobs, in order, and how many of them may run at once. Results come as they are ready.

    Close the generator to stop early: `interrupt` is then called, and the jobs under way get a moment to end.
    """
    # A turn is the right to run one job of a lane. Used turns go to the back, so that all lanes advance.
    widest = max((width for _, width in lanes), default=0)
    turns = deque(jobs for turn in range(widest) for jobs, width in lanes if turn < min(width, len(jobs)))
    results: queue.SimpleQueue[tuple[R] | BaseException] = queue.SimpleQueue()
    total, stopping = sum(len(jobs) for jobs, _ in lanes), threading.Event()

    def run() -> None:
        while not stopping.is_set():
            try:
                jobs = turns.popleft()
            except IndexError:
                return
            try:
                job = jobs.popleft()
            except IndexError:
                continue
            try:
                results.put((work(job),))
            except BaseException as error:  # noqa: BLE001 (raised again in the caller's thread)
                results.put(error)
            turns.append(jobs)

    workers = [threading.Thread(target=run, daemon=True) for _ in range(min(threads, len(turns)))]
    for worker in workers:
        worker.start()
    try:
        for _ in range(total):
            result = results.get()
            if isinstance(result, BaseException):
                raise result
            yield result[0]
    except BaseException:
        stopping.set()
        interrupt()
        for worker in workers:
            worker.join(timeout=2 / len(workers))
        raise
