"""The end of a run: a temperature from the validation split, and the test split's answers.

Both go batch by batch, and never hold a samples x species array.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from pipeline.evaluation.predictions import Predictions
from pipeline.training.methods.base import Answers

TOP = 5
TEMPERATURES = torch.logspace(-1, 1, 81).tolist()


def fit_temperature(validation: Iterable[tuple[Answers, Tensor]]) -> float:
    """The one under which the true classes are likeliest (Guo et al., 2017). 1 if there is no validation.

    One imagined mistake is added, as in Platt's scaling, or a few right answers would make a model sure of anything.
    """
    true, rival, count = torch.zeros(len(TEMPERATURES)), torch.zeros(len(TEMPERATURES)), 0
    for answers, classes in validation:
        rivals = answers.logits.scatter(1, classes[:, None], -torch.inf).argmax(1)
        pairs = torch.stack([classes, rivals], 1)
        sums = [(answers.logits / value).log_softmax(1).gather(1, pairs).sum(0) for value in TEMPERATURES]
        batch_true, batch_rival = torch.stack(sums, 1).cpu()
        true, rival, count = true + batch_true, rival + batch_rival, count + len(classes)
    return float(TEMPERATURES[(true + rival / count).argmax()]) if count else 1.0


def predictions_of(batches: Iterable[Answers], temperature: float) -> Predictions:
    parts = []
    for answers in batches:
        top = (answers.logits / temperature).softmax(1).topk(min(TOP, answers.logits.shape[1]))
        parts.append((top.indices, top.values, answers.members.argmax(2).T))
    return Predictions(*(torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True)))
