"""Whether a model that says 80% is right 80% of the time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.metrics import share

BINS = 10
THRESHOLDS = (0.5, 0.7, 0.9, 0.99)


def calibration(confidence: NDArray[np.float32], right: NDArray[np.bool]) -> dict[str, Any]:
    """Of the likeliest answer. `ece`, the expected calibration error, is the bins' mean gap, weighted by crops."""
    stated = confidence.astype(float)
    position = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], stated)
    bins = [
        {"confidence": float(stated[inside].mean()), "top1": float(right[inside].mean()), "crops": int(inside.sum())}
        for inside in (position == number for number in np.unique(position))
    ]
    return {
        "ece": sum(abs(one["confidence"] - one["top1"]) * one["crops"] for one in bins) / len(right),
        "brier": float(np.mean((stated - right) ** 2)),
        "mean_confidence": float(stated.mean()),
        "bins": bins,
        "thresholds": [
            {"at_least": least, "answered": share(stated >= least), "top1": share(right[stated >= least])}
            for least in THRESHOLDS
        ],
    }
