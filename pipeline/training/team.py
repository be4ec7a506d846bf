"""The processes that `torchrun` starts for one run. Without it, the team is this one process."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector

from detector.devices import pick_device

PATIENCE = timedelta(days=2)  # the others wait while the first process brings the dataset up to date


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the first process writes the run, and speaks."""
        return self.rank == 0

    def share(self, value: Any = None) -> Any:
        """The first process's value. The others wait for it."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def average(self, tensors: Iterable[Tensor]) -> None:
        """In place, in one exchange. Unlike DistributedDataParallel, it lets each step train other parameters."""
        if self.size > 1 and (parts := list(tensors)):
            means = self.total(parameters_to_vector([part.flatten() for part in parts])) / self.size
            split = means.split([part.numel() for part in parts])
            torch._foreach_copy_(parts, [mean.view(part.shape) for part, mean in zip(parts, split, strict=True)])


@contextmanager
def assembled() -> Iterator[Team]:
    """Joins the other processes that torchrun has started."""
    if pick_device().type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")  # gloo cannot exchange MPS tensors
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
