"""Runs downloads on threads, in a lane for each host: a slow or waiting lane holds up no other."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

J = TypeVar("J")
R = TypeVar("R")

COLLECT_EVERY_SECONDS = 0.1  # waking for each result would take the interpreter from the threads that work


def in_lanes(
    lanes: Sequence[tuple[deque[J], int]],
    work: Callable[[J], R],
    threads: int,
    interrupt: Callable[[], None],
) -> Generator[R, None, None]:
    """Each lane is its jobs, in order, and how many of them may run at once. Results come in the order of their end.

    Close the generator to stop early: `interrupt` is then called, and the jobs under way get a moment to end.
    """
    # A turn is the right to run one job of a lane. Used turns go to the back, so that all lanes advance.
    widest = max((width for _, width in lanes), default=0)
    turns = deque(jobs for turn in range(widest) for jobs, width in lanes if turn < min(width, len(jobs)))
    results: deque[tuple[R] | BaseException] = deque()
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
                results.append((work(job),))
            except BaseException as error:  # noqa: BLE001 (raised again in the caller's thread)
                results.append(error)
            turns.append(jobs)

    workers = [threading.Thread(target=run, daemon=True) for _ in range(min(threads, len(turns)))]
    try:
        for worker in workers:
            worker.start()
        for _ in range(total):
            while not results:
                workers[-1].join(COLLECT_EVERY_SECONDS)
                if not workers[-1].is_alive():
                    workers.pop()
            result = results.popleft()
            if isinstance(result, BaseException):
                raise result
            yield result[0]
    except BaseException:
        stopping.set()
        interrupt()
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join(timeout=2 / len(workers))
        raise
