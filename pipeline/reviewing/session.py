"""Starts the App's process, waits for the person, and stops it.

FiftyOne reads its configuration on import and keeps one database per process. In a process of its own it cannot
disturb a notebook that uses FiftyOne too, and when this process dies, however it dies, that one saves and ends.
"""

import json
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from pipeline.console import warn
from pipeline.reviewing.queue import Selection
from taxonomy.errors import UserError

TICK_SECONDS = 0.2


class App:
    """A running App."""

    def __init__(self, messages: IO[str], log: Path) -> None:
        self.url = ""
        self._log = log
        self._error: str | None = None
        self._alone_since: float | None = None  # None while a browser is connected
        self._started = threading.Event()
        self._listener = threading.Thread(target=self._listen, args=[messages], daemon=True)
        self._listener.start()

    def wait_until_ready(self) -> None:
        while not self._started.wait(TICK_SECONDS):
            self._check()

    def wait_for_enter(self) -> None:
        while not _enter_pressed():
            self._check()

    def wait_until_alone(self, seconds: float) -> None:
        """Returns once no browser has had the App open for that long."""
        while (since := self._alone_since) is None or time.monotonic() - since < seconds:
            time.sleep(TICK_SECONDS)
            self._check()

    def join(self) -> None:
        self._listener.join()

    def _check(self) -> None:
        if not self._listener.is_alive():
            raise UserError(self._error or f"The App stopped; {self._log} says why. What it had confirmed is saved.")

    def _listen(self, messages: IO[str]) -> None:
        for line in messages:
            match json.loads(line):
                case {"url": url}:
                    self.url, self._alone_since = url, time.monotonic()
                    self._started.set()
                case {"browser": connected}:
                    self._alone_since = None if connected else time.monotonic()
                case {"notice": notice}:
                    warn(notice)
                case {"error": error}:
                    self._error = error


@contextmanager
def running_app(root: Path, selection: Selection, reviewer: str, port: int | None) -> Iterator[App]:
    log = root / "cache" / "review" / "app.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    order = {"root": str(root), "selection": asdict(selection), "reviewer": reviewer, "port": port}
    with (
        log.open("w") as errors,
        # Its own session keeps Ctrl-C away from it. It ends when its standard input closes.
        subprocess.Popen(
            [sys.executable, "-P", "-m", "pipeline.reviewing.app"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdin and process.stdout
        app = App(process.stdout, log)
        try:
            print(json.dumps(order), file=process.stdin, flush=True)
            app.wait_until_ready()
            yield app
        finally:
            with suppress(BrokenPipeError):
                process.stdin.close()
            app.join()


def _enter_pressed() -> bool:
    if sys.platform == "win32":
        import msvcrt

        time.sleep(TICK_SECONDS)
        return msvcrt.kbhit() and msvcrt.getwch() == "\r"
    ready, _, _ = select.select([sys.stdin], [], [], TICK_SECONDS)
    if ready:
        sys.stdin.readline()
    return bool(ready)
