"""What a run knows of one host: its pace, its pause after a 429, and whether it is down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue

from pipeline.web.errors import Unavailable
from pipeline.web.services import Quota
from pipeline.web.transport import Origin

SECONDS_DOWN = 120  # how long a host that was given up on is left alone


@dataclass(eq=False)
class Host:
    origin: Origin
    interval: float  # seconds between two requests
    connections: int
    account: str = ""  # its quotas' name in the ledger
    request_quotas: tuple[Quota, ...] = ()
    byte_quotas: tuple[Quota, ...] = ()
    paused_until: float = 0.0
    has_answered: bool = False
    _slots: SimpleQueue[int] = field(default_factory=SimpleQueue)
    _next_turn: float = 0.0
    _failures: int = 0
    _down: tuple[float, Unavailable] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        for slot in range(self.connections):
            self._slots.put(slot)

    @contextmanager
    def slot(self) -> Iterator[int]:
        """Waits for one of its connections to be free, and yields that one's number."""
        slot = self._slots.get()
        try:
            yield slot
        finally:
            self._slots.put(slot)

    def take_turn(self) -> float:
        """The seconds until this request may go."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn, self.paused_until)
            self._next_turn = turn + self.interval
            return turn - now

    def pause(self, seconds: float) -> None:
        with self._lock:
            self.paused_until = max(self.paused_until, time.monotonic() + seconds)

    def succeeded(self) -> None:
        self._failures, self.has_answered = 0, True

    def failed(self) -> int:
        """Counts a request that failed through all its retries. Returns how many have, in a row."""
        with self._lock:
            self._failures += 1
            return self._failures

    def give_up(self, error: Unavailable) -> Unavailable:
        """Makes the next requests fail at once with this error, which it returns for raising."""
        self._down = (time.monotonic() + SECONDS_DOWN, error)
        return error

    def check_up(self) -> None:
        if self._down and time.monotonic() < self._down[0]:
            error = self._down[1]
            raise type(error)(*error.args)
