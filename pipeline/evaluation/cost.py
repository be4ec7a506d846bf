"""What a model costs to keep, to run and to train. All its members count."""

import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from pipeline.evaluation.forward import device_of
from pipeline.training.classifier import Classifier
from pipeline.training.speed import precision

# The paper's batch would take minutes and many gigabytes on a laptop.
TRAIN_BATCH, TRAIN_BATCH_WITHOUT_CUDA = 32, 2
REPEATS = 3  # as in the paper
MB = 1e6


def measure_cost(classifier: Classifier) -> dict[str, Any]:
    device, side = device_of(classifier), classifier.preprocessing.side
    batch = TRAIN_BATCH if device.type == "cuda" else TRAIN_BATCH_WITHOUT_CUDA
    pixels = torch.randint(256, (batch, side, side, 3), dtype=torch.uint8, generator=torch.Generator()).to(device)
    with torch.inference_mode():
        inference_ms = _milliseconds(lambda: classifier(pixels[:1]).logits)
    try:
        step_ms, memory_mb = _training_step(deepcopy(classifier).train(), pixels)
    except torch.OutOfMemoryError:  # a card that can run a model need not be able to train it
        step_ms = memory_mb = None
    return {
        "parameters": sum(weights.numel() for weights in classifier.parameters()),
        "trainable_parameters": sum(weights.numel() for weights in _trainable(classifier)),
        "flops": multiply_adds(classifier, pixels[:1]),
        "layers": sum(isinstance(module, nn.Conv1d | nn.Conv2d | nn.Linear) for module in classifier.modules()),
        "side": side,
        "inference_ms": inference_ms,
        "train_step_ms": step_ms,
        "train_batch": batch,
        "weights_mb": _megabytes([*classifier.parameters(), *classifier.buffers()]),
        "train_memory_mb": memory_mb,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": torch.get_num_threads(),
    }


def multiply_adds(network: nn.Module, inputs: Tensor) -> int:
    """What papers on vision call FLOPs: 4.1 G for ResNet-50."""
    # The counter cannot see into the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(inputs)
    return int(counter.get_total_flops() // 2)


def _training_step(classifier: Classifier, pixels: Tensor) -> tuple[float | None, float | None]:
    """The time and the memory of a forward pass, a backward pass and an AdamW update."""
    trainable = _trainable(classifier)
    optimiser = torch.optim.AdamW(trainable, lr=0)

    def loss() -> Tensor:
        with precision(classifier, pixels.device):
            return -classifier(pixels).members.float().log_softmax(2)[..., 0].mean()  # type: ignore[no-any-return]

    def step() -> Tensor:
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        return trainable[-1]

    # Counting what autograd keeps works on every device, whereas only CUDA reports its peak.
    kept: list[Tensor] = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.detach()), lambda _: pixels):
        loss()
    memory = _megabytes([*classifier.parameters(), *kept]) + 3 * _megabytes(trainable)  # a gradient and two moments
    kept.clear()
    return _milliseconds(step), memory


def _trainable(classifier: Classifier) -> list[nn.Parameter]:
    return [weights for weights in classifier.parameters() if weights.requires_grad]


def _milliseconds(work: Callable[[], Tensor]) -> float:
    def timed() -> float:
        start = time.perf_counter()
        work().sum().item()  # waits for the device
        return 1000 * (time.perf_counter() - start)

    warm_up = timed()
    return median(timed() for _ in range(REPEATS if warm_up < 3000 else 1))


def _megabytes(tensors: Iterable[Tensor]) -> float:
    storages = (tensor.untyped_storage() for tensor in tensors)
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values()) / MB
