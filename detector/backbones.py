"""Pretrained timm networks, for the detector and the classifier alike."""

import logging
from itertools import pairwise
from typing import Any

import timm
import torch
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from detector.devices import to_device
from taxonomy.errors import UserError

# timm warns that it left out the ImageNet head, which is what was asked for.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def load_backbone(name: str, remedy: str = "", **options: Any) -> Any:
    """Never a silent random start: weights that cannot be had are an error, which ends with the remedy."""
    if not timm.is_model(name):
        raise UserError(f"timm has no network named '{name}'. {remedy}".strip())
    try:
        return timm.create_model(name, pretrained=True, **options)
    except (OSError, RuntimeError, HfHubHTTPError, LocalEntryNotFoundError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(
            f"The pretrained weights of {name} could not be loaded ({cause}). "
            f"The first use downloads them from huggingface.co, so check the connection. {remedy}".strip()
        ) from error


def fold_batch_norms(network: nn.Module) -> None:
    """Merges each batch norm into the convolution before it: the same answers, sooner. Not for further training."""
    for parent in list(network.eval().modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity())


def normalised(pixels: torch.Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> torch.Tensor:
    """[batch, height, width, 3] of 0 to 255, to float [batch, 3, height, width], laid out channels last."""
    shift, scale = to_device(torch.tensor([mean, std]) * 255, pixels.device)
    return pixels.sub(shift).div_(scale).permute(0, 3, 1, 2)
