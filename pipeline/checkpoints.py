"""A training's state on disk, from which it goes on after a kill."""

import time
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from manifests.atomic import replacing

State = dict[str, Any]


def save_state(state: State, path: Path) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch's clean-up fails in turn, and hides a full disk or a Ctrl-C
            raise error.__context__ or error from None


def load_state(path: Path) -> State:
    return dict(torch.load(path, map_location="cpu", weights_only=True))


class Bookmark:
    """Saved by the clock. It only spares work, so one that is damaged or of another `task` counts as none."""

    def __init__(self, path: Path, task: object, seconds: float) -> None:
        self._path, self._task, self._seconds, self._since = path, task, seconds, time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._since >= self._seconds

    def save(self, state: State) -> None:
        save_state({"task": self._task, "state": state}, self._path)
        self._since = time.monotonic()

    def load(self) -> State:
        try:
            saved = load_state(self._path)
        except (OSError, EOFError, RuntimeError, UnpicklingError):
            return {}
        return dict(saved["state"]) if saved["task"] == self._task else {}

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
