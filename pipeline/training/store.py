"""Holds a split's inputs as near to the device as they fit, so that each is read and decoded once."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from detector.devices import to_device
from pipeline.console import progress
from pipeline.threads import WORKERS, ahead
from pipeline.training.sampling import Rows
from pipeline.training.team import Team

CARD_SHARE = 0.3  # of a card's free memory
MOST_MEMORY = 2 << 30  # a larger store is a file, and the system keeps of it in memory what it can
DISK_SHARE = 0.5


def fits_on_disk(size: int, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    return size <= DISK_SHARE * shutil.disk_usage(folder).free


class Store:
    """On the card, else in memory, else in a temporary file in `scratch`. Failing all, it reads for each batch.

    So it does for inputs that are needed only `once`.
    """

    def __init__(
        self, read: Callable[[str], Tensor], paths: Sequence[str], team: Team, scratch: Path | None, once: bool = False
    ) -> None:
        self._read, self._paths, self._device = read, paths, team.device
        self._held = _room(read(paths[0]), len(paths), team, scratch) if paths and not once else None
        if self._held is not None:
            with progress("Reading crops", len(paths)) as advance:
                for row, sample in enumerate(ahead(read, paths)):
                    self._held[row] = sample
                    advance(1)

    def batches(self, batches: Sequence[Rows]) -> Iterator[Tensor]:
        if self._held is not None and self._held.device.type == self._device.type and batches:
            rows = to_device(torch.from_numpy(np.concatenate(batches)), self._device)
            return (self._held[part] for part in rows.split([len(batch) for batch in batches]))
        return (to_device(batch, self._device) for batch in ahead(self._gather, batches, depth=WORKERS))

    def _gather(self, rows: Rows) -> Tensor:
        if self._held is None:
            batch = torch.stack([self._read(self._paths[row]) for row in rows])
        else:
            batch = self._held[torch.from_numpy(rows)]
        if self._device.type != "cuda":
            return batch
        with torch.cuda.device(self._device):  # a new thread would start on the first card
            return batch.pin_memory()


def _room(sample: Tensor, count: int, team: Team, scratch: Path | None) -> Tensor | None:
    shape, size = (count, *sample.shape), count * sample.nbytes
    if team.device.type == "cuda" and size <= CARD_SHARE * torch.cuda.mem_get_info(team.device)[0]:
        return sample.new_empty(shape, device=team.device)
    if size <= min(MOST_MEMORY, psutil.virtual_memory().available / 4 / team.size):
        return sample.new_empty(shape)
    if scratch and fits_on_disk(size * team.size, scratch):
        with tempfile.TemporaryFile(dir=scratch) as file:  # it has no name, so a kill leaves nothing behind
            return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size)).view(sample.dtype).view(shape)
    return None
