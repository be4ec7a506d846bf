"""Grad-CAM (Selvaraju et al., 2017) for any network: the layer is found by what it puts out, not by its name.

It is the last layer that still has a grid of places through which the answer passes. In a CNN that is the last feature
map. In a transformer that reads its class token, the patches count for nothing after the last attention, so it is the
normalisation before that.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

# Attention weights pass through the first three, and look like a map. The last has its channels where tokens would be.
NOT_LAYERS = (nn.Identity, nn.Dropout, nn.Softmax, nn.BatchNorm1d)


def grad_cam(classifier: nn.Module, pixels: Tensor, classes: Tensor) -> Tensor:
    """For uint8 [batch, side, side, 3] and a class each: [batch, side, side] from 0 to 1, the mean of the members."""
    with _recording(classifier, len(pixels)) as outputs, torch.enable_grad():
        members = classifier(pixels).members
        scores = members[:, torch.arange(len(pixels)), classes].sum(1)
        maps = [one for score in scores if (one := _member_map(score, outputs)) is not None]
    resized = [interpolate(one[:, None], pixels.shape[1:3], mode="bicubic")[:, 0] for one in maps]
    return _stretched(torch.stack(resized).mean(0))


@contextmanager
def _recording(network: nn.Module, batch: int) -> Iterator[list[Tensor]]:
    """Collects the outputs that have a grid, in order. Frozen weights are thawed meanwhile, or there is no gradient."""
    outputs: list[Tensor] = []

    def record(module: nn.Module, _: object, output: object) -> None:
        if not isinstance(output, Tensor) or not output.requires_grad or output.ndim < 3 or len(output) != batch:
            return
        if (output.ndim == 4 or "Norm" in type(module).__name__) and _as_grid(output) is not None:
            outputs.append(output)

    with ExitStack() as undo:
        for weights in network.parameters():
            undo.callback(weights.requires_grad_, weights.requires_grad)
            weights.requires_grad_()
        for module in network.modules():
            if not isinstance(module, NOT_LAYERS):
                undo.enter_context(module.register_forward_hook(record))
        yield outputs


def _as_grid(output: Tensor) -> Tensor | None:
    """[batch, channels, rows, columns], from a square map with its channels first or last, or from tokens."""
    match output.shape:
        case (_, _, rows, columns) if rows == columns > 1:
            return output
        case (_, rows, columns, _) if rows == columns > 1:
            return output.permute(0, 3, 1, 2)
        case (_, tokens, _) if (rows := isqrt(tokens)) > 1:
            # Class, distillation and register tokens come before the patches.
            return output[:, -rows * rows :].reshape(len(output), rows, rows, -1).permute(0, 3, 1, 2)
    return None


def _member_map(score: Tensor, outputs: list[Tensor]) -> Tensor | None:
    gradients = torch.autograd.grad(score, outputs, retain_graph=True, allow_unused=True)
    for output, gradient in zip(reversed(outputs), reversed(gradients), strict=True):
        slopes, features = None if gradient is None else _as_grid(gradient), _as_grid(output.detach())
        if slopes is not None and features is not None and slopes.any():
            evidence = (slopes.mean((2, 3), keepdim=True) * features).sum(1).float().cpu()
            # Where no place speaks for the class, the map shows which speak least against it, instead of nothing.
            return _stretched(torch.where(evidence.amax((1, 2), keepdim=True) > 0, evidence.relu(), evidence))
    return None


def _stretched(maps: Tensor) -> Tensor:
    maps = maps - maps.amin((1, 2), keepdim=True)
    return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-30)
