"""ViTAEv2-B (Zhang et al., IJCV 2023). Attribute names are those of the authors' checkpoint.

Maps pass between cells as [batch, channels, height, width]; attention and MLPs see them channels last.
"""

from collections import OrderedDict
from typing import Any, NamedTuple

import torch
from timm.layers import Mlp
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn
from torch.nn.functional import pad

from pipeline.training.architectures.attention import Attention

WINDOW = 7
SIDE_STEP = 4  # otherwise the two branches of the first cell give maps of different sizes

_CONFIG = {
    "origin_url": "https://github.com/ViTAE-Transformer/ViTAE-Transformer/tree/main/Image-Classification",
    "crop_pct": 0.9,
    "classifier": "head",
}
default_cfgs = generate_default_cfgs({"vitaev2_b": _CONFIG})


class Stage(NamedTuple):
    inputs: int
    inner: int
    width: int
    kernel: int
    stride: int
    dilations: int  # 1 up to this
    reduction_heads: int
    reduction_groups: int
    cells: int
    heads: int
    groups: int
    windowed: bool


STAGES = (
    Stage(3, 96, 128, 7, 4, 4, 1, 1, 2, 1, 1, True),
    Stage(128, 96, 256, 3, 2, 3, 1, 16, 2, 4, 32, True),
    Stage(256, 256, 512, 3, 2, 2, 4, 32, 12, 8, 64, False),
    Stage(512, 512, 1024, 3, 2, 2, 8, 64, 2, 16, 128, False),
)


def _convolutions(widths: tuple[int, int, int, int], strides: tuple[int, int, int], groups: int) -> nn.Sequential:
    first, second, third = (nn.Conv2d(widths[n], widths[n + 1], 3, strides[n], 1, groups=groups) for n in range(3))
    return nn.Sequential(
        first, nn.BatchNorm2d(widths[1]), nn.SiLU(), second, nn.BatchNorm2d(widths[2]), nn.SiLU(), third
    )


class Cell(nn.Module):
    """What both kinds of cell share: attention, within windows or over the whole map, and an MLP."""

    def __init__(self, attention: Attention, hidden: int, windowed: bool, eps: float) -> None:
        super().__init__()
        inputs, width = attention.qkv.in_features, attention.proj.out_features
        self.windowed = windowed
        self.norm1 = nn.LayerNorm(inputs, eps)
        self.attn = attention
        self.norm2 = nn.LayerNorm(width, eps)
        self.mlp = Mlp(width, hidden)

    def forward(self, features: Tensor, beside: Tensor) -> Tensor:
        """Attends to `features`, adds the map `beside`, and applies the MLP."""
        mixed = self._attend(self.norm1(features.permute(0, 2, 3, 1))) + beside.permute(0, 2, 3, 1)
        output: Tensor = mixed + self.mlp(self.norm2(mixed))
        return output.permute(0, 3, 1, 2)

    def _attend(self, grid: Tensor) -> Tensor:
        height, width = grid.shape[1:3]
        if not self.windowed:
            attended: Tensor = self.attn(grid.flatten(1, 2))
            return attended.reshape(-1, height, width, attended.shape[-1])
        extra_rows, extra_columns = -height % WINDOW, -width % WINDOW
        top, left = extra_rows // 2, extra_columns // 2
        padded = pad(grid, (0, 0, left, extra_columns - left, top, extra_rows - top))
        windows = padded.unflatten(2, (-1, WINDOW)).unflatten(1, (-1, WINDOW)).transpose(2, 3)
        attended = self.attn(windows.flatten(3, 4).flatten(0, 2)).reshape(*windows.shape[:5], -1)
        joined: Tensor = attended.transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return joined[:, top : top + height, left : left + width]


class NormalCell(Cell):
    def __init__(self, stage: Stage) -> None:
        width = stage.width
        super().__init__(Attention(width, width, stage.heads, bias=True), 4 * width, stage.windowed, eps=1e-6)
        self.PCM = _convolutions((width, 4 * width, width, width), (1, 1, 1), stage.groups)

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(features, features + self.PCM(features))


class Pyramid(nn.Module):
    """Strided convolutions at several dilations, side by side."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        for dilation in range(1, stage.dilations + 1):
            padding = ((stage.kernel - 1) * dilation + 2 - stage.stride) // 2
            convolution = nn.Conv2d(stage.inputs, stage.inner, stage.kernel, stage.stride, padding, dilation)
            self.convs.append(nn.Sequential(convolution, nn.GELU()))

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([convolution(features) for convolution in self.convs], dim=1)


class ReductionCell(nn.Module):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        widths, windowed = (stage.inputs, stage.inner, stage.inner, stage.width), stage.windowed
        self.PCM = _convolutions(widths, (2, stage.stride // 2, 1), stage.reduction_groups)
        self.PRM = Pyramid(stage)
        attention = Attention(
            stage.dilations * stage.inner, stage.width, stage.reduction_heads, bias=windowed, add_values=not windowed
        )
        self.attn = Cell(attention, stage.width, windowed, eps=1e-5)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.attn(self.PRM(features), self.PCM(features))
        return output


class ViTAEv2(nn.Module):
    num_features = head_hidden_size = STAGES[-1].width

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.layers = nn.Sequential()
        for stage in STAGES:
            normal_cells = nn.Sequential(*(NormalCell(stage) for _ in range(stage.cells)))
            self.layers.append(nn.Sequential(OrderedDict[str, nn.Module](RC=ReductionCell(stage), NC=normal_cells)))
        self.head = nn.Linear(self.num_features, num_classes) if num_classes else nn.Identity()

    def forward_features(self, images: Tensor) -> Tensor:
        """[batch, 1024, side / 32, side / 32]."""
        features: Tensor = self.layers(images)
        return features

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        pooled = features.mean((2, 3))
        return pooled if pre_logits else self.head(pooled)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))


def checkpoint_filter_fn(state: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """The authors' windows store an index for a position bias that this model does not have. Named as in timm."""
    return {key: tensor for key, tensor in state.items() if not key.endswith("relative_position_index")}


@register_model
def vitaev2_b(pretrained: bool = False, **options: Any) -> ViTAEv2:
    return build_model_with_cfg(ViTAEv2, "vitaev2_b", pretrained, kwargs_filter=("in_chans",), **options)
