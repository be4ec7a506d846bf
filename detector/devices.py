"""Choosing the device, and using it well."""

import os
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import torch

from taxonomy.errors import UserError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def pick_device() -> torch.device:
    """CUDA or MPS when present, else the CPU, unless PIPELINE_DEVICE names one."""
    if not (name := os.environ.get("PIPELINE_DEVICE")):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        raise UserError(f"PIPELINE_DEVICE={name} cannot be used ({error}). Unset it, or set it to cpu.") from error


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Without waiting for queued work, but only on CUDA, which takes its copy of the source before it returns."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def training_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on the cards that have it, since it needs no loss scaling. Float32 elsewhere."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def inference_precision(device: torch.device) -> torch.autocast:
    """Float16 on CUDA: bfloat16's eight bits would move a box by whole pixels."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


class Batcher(Generic[Item, Answer]):
    """Calls a function on batches, which are halved for good whenever the device runs out of memory."""

    def __init__(self, function: Callable[[Sequence[Item]], list[Answer]], size: int) -> None:
        self._function = function
        self.size = size

    def __call__(self, items: Sequence[Item]) -> list[Answer]:
        answers: list[Answer] = []
        while batch := items[len(answers) : len(answers) + self.size]:
            try:
                answers += self._function(batch)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise UserError(
                        "The GPU has too little free memory for one photo. Free some, or set PIPELINE_DEVICE=cpu."
                    ) from error
                self.size = len(batch) // 2
        return answers
