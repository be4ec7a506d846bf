"""Getting the most from the device: precision and compilation."""

from importlib.util import find_spec

import torch
from torch import nn

from detector.devices import training_precision

COMPILE_FROM_STEPS = 3000  # compiling takes minutes, which a shorter run would not win back


def precision(module: nn.Module, device: torch.device) -> torch.autocast:
    """bfloat16 where the device computes it natively."""
    if device.type != "cpu":
        return training_precision(device)
    # On a CPU, the small depthwise kernels of MobileNets and EfficientNets learn more slowly in bfloat16.
    slower = any(
        isinstance(layer, nn.Conv2d) and layer.weight.requires_grad and layer.weight.shape[1:] == (1, 3, 3)
        for layer in module.modules()
    )
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported() and not slower)


def tune_for_card(method: nn.Module, device: torch.device, steps: int) -> None:
    """A small batch leaves a card waiting for launches. CUDA graphs replay a whole pass as one."""
    if device.type != "cuda":
        return
    torch.backends.cudnn.benchmark = True
    if steps >= COMPILE_FROM_STEPS and find_spec("triton") and torch.cuda.get_device_capability(device) >= (7, 0):
        torch._dynamo.config.suppress_errors = True  # with no C compiler, say, it goes on uncompiled
        method.compile(mode="reduce-overhead", dynamic=False)
