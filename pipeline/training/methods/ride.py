"""RIDE (Wang et al., 2021): three experts with cosine heads, wider margins for rare species, and a reward to differ.

The experts have the full width, so that pretrained weights fit, and all three always answer: there is no router.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div, linear, normalize

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Answers, Batch, Method, Task
from pipeline.training.methods.pln_dpm import class_temperatures

SCALE = 30
WIDEST_MARGIN = 0.5
DIVERSITY = 0.2
REWEIGHT_FROM = 0.8  # of the way through training
EFFECTIVE_NUMBER_BETA = 0.9999
TEMPERATURE_SPREAD = 0.02


class Ride(Method):
    title = "RIDE"
    members = 3

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        # An expert has the last two stages. Where there are not that many, it has the upper half of the blocks.
        stages, blocks = backbone.stages, backbone.blocks or [0]
        self.shared, expert = backbone.cut(stages[-2] if len(stages) > 1 else blocks[len(blocks) // 2])
        self.experts = nn.ModuleList(expert.copy() for _ in range(self.members))
        self.directions = nn.Parameter(normalize(torch.randn(self.members, task.classes, backbone.width), dim=2))
        counts = task.counts.double()
        weights = 1 / (1 - EFFECTIVE_NUMBER_BETA**counts)
        self.margins = nn.Buffer((WIDEST_MARGIN * (counts.min() / counts) ** 0.25).float(), persistent=False)
        self.class_weights = nn.Buffer((weights / weights.mean()).float(), persistent=False)
        self.temperatures = nn.Buffer(class_temperatures(counts, 1, TEMPERATURE_SPREAD, "ratio"), persistent=False)

    def forward(self, inputs: Tensor) -> Answers:
        shared = self.shared(inputs)
        features = [expert(shared) for expert in self.experts]
        cosines = [
            linear(normalize(features[index]), normalize(self.directions[index])) for index in range(self.members)
        ]
        experts = SCALE * torch.stack(cosines).float()
        return Answers(experts.mean(0), experts, features[0])

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        yield self.expert_losses(self(batch.inputs).members, batch.targets, batch.progress >= REWEIGHT_FROM).sum()

    def expert_losses(self, logits: Tensor, targets: Tensor, reweighted: bool) -> Tensor:
        """From logits [experts, batch, classes]: [experts]."""
        temperatures = self.temperatures if reweighted else torch.ones_like(self.temperatures)
        weighted = targets * self.class_weights if reweighted else targets
        entropy = -((logits - SCALE * self.margins * targets).log_softmax(2) * weighted).sum((1, 2)) / weighted.sum()
        own, joint = (logits / temperatures).log_softmax(2), (logits.detach().mean(0) / temperatures).log_softmax(1)
        divergence = kl_div(own, joint.expand_as(own), reduction="none", log_target=True).sum(2).mean(1)
        return entropy - DIVERSITY * temperatures.mean() ** 2 * divergence
