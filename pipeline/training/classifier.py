"""A whole model: the frozen layers that its branches share, and a method's networks above them."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from detector.backbones import normalised
from manifests.atomic import replacing
from pipeline.training.layers import Backbone
from pipeline.training.methods import METHODS
from pipeline.training.methods.base import Answers, Task
from pipeline.training.plan import Plan
from pipeline.training.preprocessing import Preprocessing
from pipeline.training.pretrained import blank_backbone
from pipeline.training.runs import Run
from pipeline.training.second_order import SecondOrder, with_second_order
from taxonomy.errors import UserError

__all__ = ["Answers", "Classifier", "load_classifier"]


class Trunk(nn.Module):
    """From pixels to what the method takes. It never learns."""

    def __init__(self, preprocessing: Preprocessing, layers: nn.Module) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.layers = layers.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Trunk":
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        """From [batch, side, side, 3], between 0 and 255."""
        features: Tensor = self.layers(normalised(pixels, self.preprocessing.mean, self.preprocessing.std))
        return features


class Classifier(nn.Module):
    def __init__(self, network: Any, plan: Plan) -> None:
        """`network` is a headless timm network, pretrained or blank."""
        super().__init__()
        self.species, self.preprocessing = plan.species, plan.preprocessing
        recipe = plan.recipe
        frozen, backbone = _divided(network, recipe.side, recipe.pooling, recipe.tuned_blocks)
        self.trunk = Trunk(plan.preprocessing, frozen)
        counts = torch.tensor(plan.train_counts).clamp(min=1)
        self.method = METHODS[plan.method](backbone, Task(counts, plan.ancestors, plan.shot_groups, recipe, plan.asked))
        self.member_names = [f"peer{number + 1}" for number in range(self.method.members)]
        self.temperature = 1.0  # softmax(logits / temperature) is calibrated
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Answers:
        """From uint8 [batch, side, side, 3], as `preprocessing.pixels` gives them."""
        answers: Answers = self.method(self.trunk(pixels))
        return answers

    def backbones(self) -> list[Any]:
        """The pretrained parts of the method's branches."""
        wrapped = {module.network for module in self.method.modules() if isinstance(module, SecondOrder)}
        return [
            module for module in self.method.modules() if hasattr(module, "forward_features") and module not in wrapped
        ]

    def weights(self) -> dict[str, Tensor]:
        return self.method.state_dict() | self.trunk.state_dict(prefix="trunk.")

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_bytes(save({key: value.contiguous() for key, value in self.weights().items()}))


def load_classifier(folder: Path) -> Classifier:
    """On the CPU, ready to answer. It reads a run's `MODEL_FILES`, downloads nothing, and runs no code of theirs."""
    run = Run(folder)
    plan = Plan.of(run)
    classifier = Classifier(blank_backbone(plan.recipe.backbone, plan.recipe.side), plan)
    try:
        stored = load_file(run.weights)
        classifier.load_state_dict(
            {key if key.startswith("trunk.") else f"method.{key}": stored[key] for key in stored}
        )
    except (FileNotFoundError, SafetensorError, RuntimeError) as error:
        raise UserError(f"{run.weights} is missing, damaged, or not this run's. Restore it, or train again.") from error
    classifier.temperature = run.read("calibration").get("temperature", 1.0)
    return classifier.eval()


def _divided(network: Any, side: int, pooling: str, tuned_blocks: int | None) -> tuple[nn.Module, Backbone]:
    """The frozen layers, and the rest."""
    backbone = Backbone(network, torch.rand(1, 3, side, side, generator=torch.Generator().manual_seed(0)))
    if pooling == "second-order":
        backbone = with_second_order(backbone)
    if tuned_blocks == 0:
        frozen, pooling_only = backbone.cut(len(backbone.layers))
        pooling_only.network.requires_grad_(False)
        return frozen, pooling_only
    if tuned_blocks is None or tuned_blocks >= len(backbone.blocks):
        return nn.Identity(), backbone
    return backbone.cut(backbone.blocks[-tuned_blocks])
