"""The scores of a set of predictions, as fractions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from manifests.shots import SHOT_GROUPS, shot_group

Classes = NDArray[np.int64]
METRICS = ("top1", "top5", "macro_f1", "macro_f1_squared", "weighted_f1", *SHOT_GROUPS, "top1_peer1", "top1_peer2")


def classification_metrics(
    truth: Classes, top_classes: Classes, member_classes: Classes, counts: Sequence[int]
) -> dict[str, float | None]:
    """`member_classes` is [samples, members], and `counts` are each class's crops in the whole dataset.

    A shot group with no sample scores None, as does the second peer of a model that has none.
    """
    right = top_classes[:, 0] == truth
    groups = np.array([shot_group(count) for count in counts])[truth]
    macro_f1, weighted_f1 = f1_scores(truth, top_classes[:, 0])
    return dict.fromkeys(METRICS) | {
        "top1": share(right),
        "top5": share(among_top5(truth, top_classes)),
        "macro_f1": macro_f1,
        "macro_f1_squared": macro_f1**2,  # the paper's Eq. 16
        "weighted_f1": weighted_f1,
        **{group: share(right[groups == group]) for group in SHOT_GROUPS},
        **{f"top1_peer{number}": share(answers == truth) for number, answers in enumerate(member_classes.T, 1)},
    }


def share(right: NDArray[np.bool]) -> float | None:
    return float(right.mean()) if len(right) else None


def among_top5(truth: Classes, top_classes: Classes) -> NDArray[np.bool]:
    return np.asarray((top_classes[:, :5] == truth[:, None]).any(1))


def f1_scores(truth: Classes, predicted: Classes, weights: NDArray[np.float64] | None = None) -> tuple[float, float]:
    """Macro and weighted F1. A class that is neither a label nor a prediction does not count."""
    weights = np.ones(len(truth)) if weights is None else weights
    size = max(truth.max(), predicted.max()) + 1
    support, named = np.bincount(truth, weights, size), np.bincount(predicted, weights, size)
    met = support + named > 0
    f1 = 2 * np.bincount(truth, weights * (truth == predicted), size)[met] / (support + named)[met]
    return float(f1.mean()), float(np.average(f1, weights=support[met]))
