"""Small networks and tasks, for testing a method without a workspace."""

from dataclasses import replace

import timm
import torch
from torch.nn.functional import one_hot

from pipeline.settings.train import TrainSettings
from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Batch, Task
from pipeline.training.recipes import PAPER

COUNTS = [120, 60, 20]
SIDE = 64


def backbone(name="test_resnet"):
    torch.manual_seed(0)
    options = {"img_size": SIDE} if "vit" in name else {}
    return Backbone(timm.create_model(name, num_classes=0, **options), torch.rand(1, 3, SIDE, SIDE))


def task(counts=COUNTS, recipe=None, **settings):
    ancestors = [[0, 0, 1], [0, 0, 1], [0, 1, 2]]
    groups = {"many": [0], "medium": [1], "few": [2]}
    chosen = replace(PAPER, side=SIDE, epochs=10, **recipe or {})
    return Task(torch.tensor(counts), ancestors, groups, chosen, TrainSettings(**settings))


def targets(labels):
    return one_hot(torch.tensor(labels), len(COUNTS)).float()


def batch(labels=(0, 1, 2, 0), epoch=0, progress=0.5):
    images = torch.rand(len(labels), 3, SIDE, SIDE, generator=torch.Generator().manual_seed(1))
    return Batch(images, targets(labels), epoch, progress)


def learning(module):
    return any(weights.grad is not None and weights.grad.any() for weights in module.parameters())
