"""Two peers that learn every sample and ignore each other: the control for PLN and PLN-DPM."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Answers, Batch, Method, Task, linear_head


class Ensemble(Method):
    title = "an ensemble"
    members = 2
    first_head_xavier = True  # the heads' different starts are all that sets the peers apart

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        self.backbones = nn.ModuleList([backbone.copy(), backbone.copy()])
        self.heads = nn.ModuleList(
            linear_head(backbone.width, task.classes, xavier=xavier) for xavier in (self.first_head_xavier, False)
        )
        self.adjustment = nn.Buffer(task.recipe.balance * task.log_prior, persistent=False)

    def forward(self, inputs: Tensor) -> Answers:
        features = [backbone(inputs) for backbone in self.backbones]
        peers = torch.stack([head(vector) for head, vector in zip(self.heads, features, strict=True)]).float()
        return Answers(peers.mean(0), peers, features[0])

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        yield entropies(self(batch.inputs).members + self.adjustment, batch.targets).mean(1).sum()


def entropies(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy of each member on each sample: [members, batch]."""
    return -(logits.log_softmax(2) * targets).sum(2)
