"""Before the first step, fits second-order pooling's statistics and the heads to the training crops, in closed form.

A few epochs then suffice, and a rare species is known before selection could drop its crops as too hard.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.console import progress
from pipeline.training.classifier import Classifier
from pipeline.training.sampling import Rows, rare_first
from pipeline.training.second_order import SecondOrder
from pipeline.training.speed import precision
from pipeline.training.supply import SCORING_BATCH, Samples, Supply
from pipeline.training.team import Team

MOST_CROPS = 8192  # the solution's time grows with the cube of this, and its memory with the square
CENTRING_BATCHES = 8
RIDGE = 0.2  # of a vector's mean squared length


@torch.no_grad()
def warm_start(classifier: Classifier, supply: Supply, train: Samples, seed: int, team: Team) -> None:
    method = classifier.method.eval()
    below = set(method.shared.modules())  # the lower part of a cut pools nothing
    poolers = [module for module in method.modules() if isinstance(module, SecondOrder) and module not in below]
    if not poolers:
        return
    rows = rare_first(train.classes, np.random.default_rng(seed))[:MOST_CROPS]
    store, pooler = supply.store([train.paths[row] for row in rows]), poolers[0]

    def batches() -> Iterator[Tensor]:
        return (method.shared(inputs) for inputs, _ in supply.questions(store, train.classes[rows]))

    vectors = torch.empty(len(rows), pooler.head_hidden_size)
    with precision(method, team.device), progress("Fitting the heads", len(rows)) as advance:
        pooler.centre_channels(islice(batches(), CENTRING_BATCHES))
        for inputs, part in zip(batches(), vectors.split(SCORING_BATCH), strict=True):
            part.copy_(pooler(inputs))
            advance(len(part))
    pooler.standardise(vectors)
    for other in poolers[1:]:
        other.load_state_dict(pooler.state_dict())
    method.to(team.device)
    weights, biases = balanced_ridge(vectors, train.classes[rows], len(classifier.species))
    for head in method.modules():
        if isinstance(head, nn.Linear) and head.weight.shape == weights.shape:
            head.weight.add_(weights.to(team.device))  # its own random draw stays, and sets the peers apart
            head.bias.add_(biases.to(team.device))
    team.average(value for value in method.state_dict().values() if value.is_floating_point())


def balanced_ridge(vectors: Tensor, classes: Rows, species: int) -> tuple[Tensor, Tensor]:
    """A linear head by least squares, in which each species weighs alike. Its outputs have the scale of logits."""
    labels = torch.from_numpy(classes)
    weights = 1 / labels.bincount()[labels]
    kernel = vectors @ vectors.T
    offset = kernel.diagonal().mean().clamp(min=1e-6)  # the square of a constant feature, which gives the biases
    kernel.add_(offset).diagonal().add_(RIDGE * offset * weights.mean() / weights)
    targets = torch.zeros(len(labels), species).scatter_(1, labels[:, None], math.log(10 * species) / 0.8)
    shares = torch.cholesky_solve(targets, torch.linalg.cholesky(kernel))
    return shares.T @ vectors, offset * shares.sum(0)
