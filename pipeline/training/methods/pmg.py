"""Progressive multi-granularity training (Du et al., 2020): earlier stages learn from finer jigsaws of the image."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pipeline.training.layers import Backbone, Lower
from pipeline.training.methods.base import Answers, Batch, Method, Task
from taxonomy.errors import UserError

TILES = (8, 4, 2)  # a side, for the heads on the last three stages


class Pmg(Method):
    title = "PMG"
    members = 4  # the head on all three stages, and then each stage's own

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        if len(backbone.stages) < len(TILES) or task.recipe.side % TILES[0]:
            raise UserError(f"PMG needs a convolutional --backbone, and a --side that divides by {TILES[0]}.")
        first, middle = backbone.cut(backbone.stages[-2])
        second, last = middle.cut(middle.stages[-1])
        self.parts = nn.ModuleList([first, second, Lower(last.copy())])
        channels = middle.example.shape[1], last.example.shape[1], last.layers[-1].shape[0]
        hidden, width = channels[-1] // 4, channels[-1] // 2  # the published 512 and 1024 on a ResNet-50
        self.necks = nn.ModuleList(_neck(count, hidden, width) for count in channels)
        self.heads = nn.ModuleList(_head(width, hidden, task.classes) for _ in TILES)
        self.joint_head = _head(len(TILES) * width, hidden, task.classes)

    def forward(self, inputs: Tensor) -> Answers:
        vectors = self._vectors(inputs)
        joint = torch.cat(vectors, 1)
        own = [head(vector) for head, vector in zip(self.heads, vectors, strict=True)]
        members = torch.stack([self.joint_head(joint), *own]).float()
        return Answers(members.mean(0), members, joint)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        for stage, tiles in enumerate(TILES):
            maps = self._maps(jigsaw(batch.inputs, tiles), stage + 1)
            yield cross_entropy(self.heads[stage](self.necks[stage](maps[-1])).float(), batch.targets)
        yield 2 * cross_entropy(self.joint_head(torch.cat(self._vectors(batch.inputs), 1)).float(), batch.targets)

    def _maps(self, images: Tensor, stages: int) -> list[Tensor]:
        maps = [images]
        for part in list(self.parts)[:stages]:
            maps.append(part(maps[-1]))
        return maps[1:]

    def _vectors(self, images: Tensor) -> list[Tensor]:
        return [neck(one) for neck, one in zip(self.necks, self._maps(images, len(TILES)), strict=True)]


def jigsaw(images: Tensor, tiles: int) -> Tensor:
    """[batch, 3, side, side], with its tiles x tiles squares shuffled alike in the whole batch."""
    squares = images.unflatten(3, (tiles, -1)).unflatten(2, (tiles, -1)).transpose(3, 4).flatten(2, 3)
    shuffled = squares[:, :, torch.randperm(tiles * tiles, device=images.device)]
    whole: Tensor = shuffled.unflatten(2, (tiles, tiles)).transpose(3, 4).reshape(images.shape)
    return whole.contiguous(memory_format=torch.channels_last)


class _GlobalMax(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.amax((2, 3))


def _neck(channels: int, hidden: int, width: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(channels, hidden, 1, bias=False), nn.BatchNorm2d(hidden), nn.ReLU()),
        *(nn.Conv2d(hidden, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
        _GlobalMax(),
    )


def _head(width: int, hidden: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(width), nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ELU(), nn.Linear(hidden, classes)
    )
