"""Two copies of a pretrained network that share no weights."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from detector.backbones import normalised


class Peers(nn.Module):
    def __init__(self, backbone: Any, classes: int) -> None:
        """`backbone` is a timm network made with num_classes=0."""
        super().__init__()
        self.mean, self.std = backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"]
        self.backbones = nn.ModuleList([backbone, deepcopy(backbone)])
        first, second = (nn.Linear(backbone.head_hidden_size, classes) for _ in range(2))
        # The heads' different starts are all that sets the peers apart.
        nn.init.xavier_normal_(first.weight)
        nn.init.kaiming_normal_(second.weight)
        nn.init.zeros_(first.bias)
        nn.init.zeros_(second.bias)
        self.heads = nn.ModuleList([first, second])

    def forward(self, pixels: Tensor) -> Tensor:
        """uint8 [batch, side, side, 3] to logits [2, batch, classes]."""
        images = normalised(pixels, self.mean, self.std)
        return torch.stack([head(backbone(images)) for backbone, head in zip(self.backbones, self.heads, strict=True)])
