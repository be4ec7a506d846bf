"""Decoupling representation and classifier (Kang et al., 2020): plain training, and then only the head is balanced."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Answers, Task, linear_head
from pipeline.training.methods.plain import Plain
from pipeline.training.sampling import Rows, drawn_by_class

BALANCING_EPOCHS = {"crt": 10, "lws": 5, "tau-norm": 0}
TAUS = sorted((tenths / 10 for tenths in range(21)), key=lambda tau: abs(tau - 1))  # a tie goes to the nearest to 1


class Drc(Plain):
    title = "DRC"

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(backbone, task)
        self.variant = task.settings.drc_variant
        self.balanced = True  # as a finished model is
        if self.variant == "crt":
            self.balanced_head = linear_head(backbone.width, task.classes, xavier=True)
        else:
            self.scales = nn.Parameter(torch.ones(task.classes))

    def stages(self) -> list[int]:
        return [self.task.recipe.epochs, min(BALANCING_EPOCHS[self.variant], self.task.recipe.epochs)]

    def begin_stage(self, stage: int) -> None:
        self.balanced = stage == 1
        if self.balanced:
            self.backbone.requires_grad_(False)
            self.head.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Batch norm's statistics are frozen with the backbone."""
        return super().train(mode and not self.balanced)

    def order(self, classes: Rows, rng: np.random.Generator) -> Rows:
        return drawn_by_class(classes, rng, power=0) if self.balanced else super().order(classes, rng)

    def classify(self, features: Tensor) -> Tensor:
        if not self.balanced:
            return super().classify(features)
        if self.variant == "crt":
            return linear(features, self.balanced_head.weight, self.balanced_head.bias)
        return self.scales * linear(features, self.head.weight, self.head.bias if self.variant == "lws" else None)

    def finish(self, validation: Iterable[tuple[Answers, Tensor]]) -> None:
        if self.variant != "tau-norm":
            return
        norms = self.head.weight.norm(dim=1)
        choices = torch.stack([norms**-tau for tau in TAUS])
        right = norms.new_zeros(len(TAUS))
        for answers, classes in validation:
            right += ((answers.logits * choices[:, None]).argmax(2) == classes).sum(1)
        self.scales.data = choices[right.argmax()].clone()
