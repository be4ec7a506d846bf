"""Peer learning (Sun et al., 2021): of the samples that two peers agree on, each learns those the other finds easy."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Batch, Task
from pipeline.training.methods.ensemble import Ensemble, entropies

FIXED_POINT = 2**32  # a quota is worked out in integers, on the device


class Pln(Ensemble):
    title = "PLN"
    first_head_xavier = False

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(backbone, task)
        self.keep_rate = 1.0
        self.tally = nn.Buffer(torch.zeros(2, task.classes), persistent=False)  # per class: samples used, and met

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        recipe = self.task.recipe
        self.keep_rate = keep_rate_in(batch.epoch, recipe.keep_rate, recipe.keep_warmup_epochs)
        losses, used = self.peer_losses(self(batch.inputs).members, batch.targets, self.keep_rate)
        weights = torch.stack([used.float().mean(0), torch.ones_like(used[0], dtype=torch.float)])
        self.tally.index_add_(1, batch.targets.argmax(1), weights)
        yield losses.sum()

    def peer_losses(self, logits: Tensor, targets: Tensor, keep_rate: float) -> tuple[Tensor, Tensor]:
        """From logits [2, batch, classes]: each peer's loss [2], and the samples that it learns from [2, batch].

        Masks stand in for index lists, so that a GPU never waits for the host.
        """
        agreed = logits[0].argmax(1) == logits[1].argmax(1)
        # Ranked without the adjustment, which would put the rare species last.
        selected = self._select(entropies(logits.detach(), targets).flip(0), agreed, keep_rate)
        used = selected | ~agreed
        total = entropies(logits + self.adjustment, targets) * used - self.reward(logits) * selected
        return total.sum(1) / used.sum(1).clamp(min=1), used

    def reward(self, logits: Tensor) -> Tensor | float:
        """What a peer gains on a selected sample by differing from the other."""
        return 0.0

    def end_epoch(self) -> dict[str, Any]:
        used, met = self.tally.cpu().clone()
        self.tally.zero_()
        return {"keep_rate": self.keep_rate, "used_share": float(used.sum() / met.sum())} | {
            f"used_share_{group}": float(used[classes].sum() / met[classes].sum())
            for group, classes in self.task.shot_groups.items()
            if met[classes].any()
        }

    def _select(self, other_entropy: Tensor, agreed: Tensor, keep_rate: float) -> Tensor:
        candidates = agreed if self.task.settings.selection_scope == "agreed" else torch.ones_like(agreed)
        ranks = other_entropy.masked_fill(~candidates, math.inf).argsort(dim=1, stable=True).argsort(dim=1)
        quota = candidates.sum() * (int(keep_rate * FIXED_POINT) + 1) // FIXED_POINT
        return agreed & (ranks < quota.clamp(min=1))


def keep_rate_in(epoch: int, final: float, warmup_epochs: int) -> float:
    """Falls from 1 in epoch 0 to `final` in the last epoch of the warm-up."""
    return 1 - (1 - final) * (min(epoch / (warmup_epochs - 1), 1) if warmup_epochs > 1 else 1)
