"""The scores of a set of predictions, as fractions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score

from manifests.shots import SHOT_GROUPS, shot_group

METRICS = ("top1", "top5", "macro_f1", "macro_f1_squared", *SHOT_GROUPS, "top1_peer1", "top1_peer2")


def classification_metrics(
    truth: NDArray[np.int64], top_classes: NDArray[np.int64], peer_classes: NDArray[np.int64], counts: Sequence[int]
) -> dict[str, float | None]:
    """`counts` are each class's crops in the whole dataset. A shot group with no sample scores None."""
    right = top_classes[:, 0] == truth
    groups = np.array([shot_group(count) for count in counts])[truth]
    macro_f1 = float(f1_score(truth, top_classes[:, 0], average="macro"))
    return {
        "top1": float(right.mean()),
        "top5": float((top_classes[:, :5] == truth[:, None]).any(1).mean()),
        "macro_f1": macro_f1,
        "macro_f1_squared": macro_f1**2,  # the paper's Eq. 16
        **{group: float(right[groups == group].mean()) if group in groups else None for group in SHOT_GROUPS},
        **{f"top1_peer{peer + 1}": float((peer_classes[:, peer] == truth).mean()) for peer in range(2)},
    }
