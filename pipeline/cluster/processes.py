"""A resident on this machine: a new interpreter, which answers over its standard streams.

Unlike one of multiprocessing's, it does not import the user's script again, so that needs no `__main__` guard.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from pipeline import threads
from pipeline.cluster.residents import MOST_CALLS, STARTING_SECONDS, Make, WorkerLost

ENDED = (EOFError, OSError, pickle.UnpicklingError)  # what reading from a dead process can raise


class Process:
    def __init__(self, make: Make) -> None:
        # In a session of its own, so that Ctrl-C reaches only the command, which then ends it.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._calls, self._answers = _Outbox(self._process.stdin), self._process.stdout
        self._inboxes = [SimpleQueue[tuple[Any, Exception | None]]() for _ in range(MOST_CALLS)]
        self._free = deque(range(MOST_CALLS))
        self._started = Future[None]()
        self._calls.send(make)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def await_start(self) -> None:
        try:
            self._started.result(STARTING_SECONDS)
        except TimeoutError:
            raise WorkerLost from None

    def call(self, item: Any) -> Any:
        inbox = self._free.pop()
        self._calls.send((inbox, item))
        answer, error = self._inboxes[inbox].get()
        if isinstance(error, WorkerLost):
            self._inboxes[inbox].put((None, WorkerLost()))  # for the next caller
        self._free.append(inbox)
        if error:
            raise error
        return answer

    def close(self) -> None:
        self._process.kill()
        self._listener.join()
        with suppress(BrokenPipeError), self._process:  # closes the pipes, and waits
            pass

    def _listen(self) -> None:
        try:
            with suppress(*ENDED):
                self._started.set_result(pickle.load(self._answers))
                while True:
                    inbox, outcome = pickle.load(self._answers)
                    self._inboxes[inbox].put(outcome)
        finally:
            if not self._started.done():
                self._started.set_exception(WorkerLost())
            for waiting in self._inboxes:
                waiting.put((None, WorkerLost()))


class _Outbox:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, threading.Lock()

    def send(self, message: Any) -> None:
        """That the other end has gone is found out by reading."""
        data = pickle.dumps(message)
        with suppress(OSError, ValueError), self._lock:
            self._pipe.write(data)
            self._pipe.flush()


def _serve(calls: IO[bytes], answers: _Outbox) -> None:
    threads.confine(1)
    function = pickle.load(calls)()
    answers.send(None)
    queues: dict[int, SimpleQueue[Any]] = {}

    def answer(inbox: int) -> None:
        while True:
            item = queues[inbox].get()
            try:
                answers.send((inbox, (function(item), None)))
            except Exception as error:  # noqa: BLE001 (raised again in the caller's process)
                answers.send((inbox, (None, error)))

    while True:
        inbox, item = pickle.load(calls)
        if inbox not in queues:
            queues[inbox] = SimpleQueue()
            threading.Thread(target=answer, args=[inbox]).start()
        queues[inbox].put(item)


if __name__ == "__main__":
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the answers
    threading.excepthook = lambda _: os._exit(1)  # a call that got no answer would wait for ever
    try:
        _serve(sys.stdin.buffer, _Outbox(pipe))
    finally:
        os._exit(0)  # its input ends when the command does, even by a kill
