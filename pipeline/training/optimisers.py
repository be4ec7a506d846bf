"""A recipe's optimiser and its schedule."""

from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler, MultiStepLR

from detector.schedule import warmup_cosine
from pipeline.training.classifier import Classifier
from pipeline.training.recipes import Recipe

SGD_DROP_EPOCH = 30
MOMENTUM = 0.9


def optimiser_for(
    classifier: Classifier, recipe: Recipe, steps_per_epoch: int, epochs: int
) -> tuple[torch.optim.Optimizer, LRScheduler]:
    learning = [weights for weights in classifier.method.parameters() if weights.requires_grad]
    groups: list[dict[str, Any]] = [{"params": learning}]
    if recipe.head_rate_factor != 1:
        pretrained = {weights for backbone in classifier.backbones() for weights in backbone.parameters()}
        groups = [
            {"params": [weights for weights in learning if weights in pretrained]},
            {
                "params": [weights for weights in learning if weights not in pretrained],
                "lr": recipe.head_rate_factor * recipe.learning_rate,
            },
        ]
    options: dict[str, Any] = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay, "fused": True}
    adamw = recipe.optimiser == "adamw-cosine"
    optimiser = torch.optim.AdamW(groups, **options) if adamw else torch.optim.SGD(groups, momentum=MOMENTUM, **options)
    if recipe.optimiser == "sgd-step":
        return optimiser, MultiStepLR(optimiser, [SGD_DROP_EPOCH * steps_per_epoch], 0.1)
    return optimiser, warmup_cosine(optimiser, steps_per_epoch * epochs, recipe.warmup_share, recipe.final_rate_share)
