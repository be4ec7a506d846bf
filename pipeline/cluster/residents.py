"""A worker process that stays for a whole job, for work that keeps something between calls, such as connections."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

RETRIES = 5  # of a task or a resident whose process or node died
STARTING_SECONDS = 60
MOST_CALLS = 64  # at once

Make = Callable[[], Callable[[Any], Any]]  # must pickle; the resident calls it once, and what it gives for each item


class WorkerLost(Exception):
    """Its process or node has died. The call may or may not have run, and is not run again."""


class Resident(Protocol):
    """Safe for threads. It dies with the process that started it."""

    def await_start(self) -> None: ...
    def call(self, item: Any) -> Any: ...
    def close(self) -> None: ...


class Post:
    """The place of one resident. It is started when first needed, and replaced a few times."""

    def __init__(self, start: Callable[[Make], Resident], *, elsewhere: bool = False) -> None:
        self.elsewhere = elsewhere  # on another machine
        self._start = start
        self._resident: Resident | None = None
        self._lives = 1 + RETRIES
        self._lock = threading.Lock()

    def resident(self, make: Make) -> Resident | None:
        """One that is ready, or None if this post has been given up."""
        with self._lock:
            if not self._resident and self._lives:
                self._resident, self._lives = self._start(make), self._lives - 1
            resident = self._resident
        try:
            if resident:
                resident.await_start()
        except WorkerLost:
            self.close()
            return None
        return resident

    def dismiss(self, resident: Resident) -> None:
        with self._lock:
            if resident is self._resident:
                self._resident = None
                resident.close()

    def close(self) -> None:
        with self._lock:
            self._lives, resident = 0, self._resident
        if resident:
            self.dismiss(resident)
