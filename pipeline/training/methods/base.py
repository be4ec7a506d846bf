"""What the training loop asks of a method: a model, its losses, and the order of the samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from pipeline.settings.train import TrainSettings
from pipeline.training.recipes import Recipe
from pipeline.training.sampling import Rows


@dataclass(frozen=True)
class Task:
    counts: Tensor  # [classes]: training crops, at least 1
    ancestors: list[list[int]]  # for each rank above species, from the top: each class's group at that rank
    shot_groups: dict[str, list[int]]  # the classes in each
    recipe: Recipe
    settings: TrainSettings

    @property
    def classes(self) -> int:
        return len(self.counts)

    @property
    def log_prior(self) -> Tensor:
        return (self.counts / self.counts.sum()).log()


@dataclass(frozen=True)
class Batch:
    inputs: Tensor  # images, or what the frozen layers made of them
    targets: Tensor  # [batch, classes]: one-hot, unless smoothed, mixed or shared with a teacher
    epoch: int  # from 0
    progress: float  # the share of this stage's steps that are done


class Answers(NamedTuple):
    logits: Tensor  # [batch, classes]: the model's answer
    members: Tensor  # [members, batch, classes]: each peer, expert or head on its own
    embeddings: Tensor  # [batch, width]: what the first member's head reads


class Method(nn.Module):
    """A subclass is made from a `Backbone` and a `Task`, and its `forward` gives `Answers`."""

    title: ClassVar[str]
    members: ClassVar[int] = 1

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.shared: nn.Module = nn.Identity()  # layers that learn, below all its branches

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        """The optimiser takes a step after each."""
        raise NotImplementedError

    def order(self, classes: Rows, rng: np.random.Generator) -> Rows:
        """The rows of one epoch: [samples], or [samples, 2] if each comes with a partner."""
        return rng.permutation(len(classes))

    def stages(self) -> list[int]:
        """The epochs of each. A stage starts from the best of the one before it, with a new optimiser."""
        return [self.task.recipe.epochs]

    def begin_stage(self, stage: int) -> None:
        pass

    def end_epoch(self) -> dict[str, Any]:
        """Figures for the log."""
        return {}

    def finish(self, validation: Iterable[tuple[Answers, Tensor]]) -> None:
        """Makes any last choice, from batches of answers and true classes."""


def linear_head(width: int, classes: int, *, xavier: bool = False) -> nn.Linear:
    head = nn.Linear(width, classes)
    (nn.init.xavier_normal_ if xavier else nn.init.kaiming_normal_)(head.weight)
    nn.init.zeros_(head.bias)
    return head
