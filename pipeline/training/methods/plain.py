"""One network, one linear head, and cross-entropy."""

from collections.abc import Iterator

from torch import Tensor
from torch.nn.functional import cross_entropy

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Answers, Batch, Method, Task, linear_head


class Plain(Method):
    title = "a plain classifier"

    def __init__(self, backbone: Backbone, task: Task) -> None:
        super().__init__(task)
        self.backbone = backbone.copy()
        self.head = linear_head(backbone.width, task.classes, xavier=True)

    def forward(self, inputs: Tensor) -> Answers:
        features = self.backbone(inputs)
        logits = self.classify(features).float()
        return Answers(logits, logits[None], features)

    def classify(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(features)
        return logits

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        yield cross_entropy(self(batch.inputs).logits, batch.targets)
