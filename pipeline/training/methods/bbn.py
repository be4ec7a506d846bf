"""The bilateral-branch network (Zhou et al., 2020): one branch meets the species as they come, the other mostly rare
ones, and the weight moves from the first to the second."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Answers, Batch, Method, Task, linear_head
from pipeline.training.sampling import Rows, drawn_by_class


class Bbn(Method):
    title = "BBN"

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        self.shared, last_block = backbone.cut(backbone.blocks[-1] if backbone.blocks else 0)
        self.branches = nn.ModuleList([last_block.copy(), last_block.copy()])
        self.head = linear_head(2 * backbone.width, task.classes, xavier=True)

    def forward(self, inputs: Tensor) -> Answers:
        shared = self.shared(inputs)
        return self._mixed(shared, shared, 0.5)

    def order(self, classes: Rows, rng: np.random.Generator) -> Rows:
        return np.stack([rng.permutation(len(classes)), drawn_by_class(classes, rng, power=-1)], 1)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        weight = 1 - (batch.epoch / self.task.recipe.epochs) ** 2
        ordinary, reversed_ = self.shared(batch.inputs).chunk(2)
        ordinary_targets, reversed_targets = batch.targets.chunk(2)
        logits = self._mixed(ordinary, reversed_, weight).logits
        yield cross_entropy(logits, weight * ordinary_targets + (1 - weight) * reversed_targets)

    def _mixed(self, ordinary: Tensor, reversed_: Tensor, weight: float) -> Answers:
        features = 2 * torch.cat([weight * self.branches[0](ordinary), (1 - weight) * self.branches[1](reversed_)], 1)
        logits = self.head(features).float()
        return Answers(logits, logits[None], features)
