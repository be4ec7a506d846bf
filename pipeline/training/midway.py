"""Where an epoch stands. On a large dataset one can take hours, which a kill should not lose."""

import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.checkpoints import Bookmark
from pipeline.console import say


class Midway:
    def __init__(self, parts: dict[str, Any], bookmark: Bookmark | None) -> None:
        """`parts` are the method, its optimiser and its schedule. With no bookmark, nothing is saved."""
        self._parts, self._bookmark = parts, bookmark
        self._saved = bookmark.load() if bookmark else {}
        self.steps: int = self._saved.get("steps", 0)  # that an earlier command took
        self._started: float = time.perf_counter() - self._saved.get("seconds", 0)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def restore(self, rng: np.random.Generator) -> Tensor:
        """Puts everything as it was after those steps, and returns the sum of their losses."""
        saved, self._saved = self._saved, {}
        if not saved:
            return torch.zeros(())
        say(f"Resuming after step {self.steps:,} of this epoch.")
        for name, part in self._parts.items():
            part.load_state_dict(saved[name])
        for name, buffer in self._parts["method"].named_buffers():  # an epoch's tallies are in no state_dict
            buffer.copy_(saved["buffers"][name])
        rng.bit_generator.state = saved["numpy"]
        torch.set_rng_state(saved["torch"])
        total: Tensor = saved["total"]
        return total

    def passed(self, steps: int, total: Tensor, rng: np.random.Generator) -> None:
        if self._bookmark and self._bookmark.is_due:
            state = {name: part.state_dict() for name, part in self._parts.items()}
            state |= {"buffers": dict(self._parts["method"].named_buffers()), "total": total, "steps": steps}
            state |= {"numpy": rng.bit_generator.state, "torch": torch.get_rng_state(), "seconds": self.seconds}
            self._bookmark.save(state)
