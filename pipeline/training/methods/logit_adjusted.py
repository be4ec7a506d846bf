"""Logit adjustment (Menon et al., 2021). The loss knows how common each species is, so the model need not learn it."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Batch, Task
from pipeline.training.methods.plain import Plain


class LogitAdjusted(Plain):
    title = "logit adjustment"

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(backbone, task)
        self.log_prior = nn.Buffer(task.log_prior, persistent=False)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        yield cross_entropy(self(batch.inputs).logits + self.log_prior, batch.targets)
