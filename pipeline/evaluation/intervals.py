"""Bootstrap intervals. Photos of one animal are right or wrong together, so whole groups are drawn."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.evaluation.metrics import among_top5, f1_scores
from pipeline.evaluation.scored import Scored

DRAWS = 1000
LEVEL = 0.95


def intervals(scored: Scored) -> dict[str, list[float] | None]:
    """The low and high end for each headline score."""
    groups, names = pd.factorize(scored.crops.group_id)
    everything = np.ones(len(groups), bool)
    shares = {
        "top1": (scored.right, everything),
        "top5": (among_top5(scored.truth, scored.predictions.top_classes), everything),
        **{band: (scored.right, classes[scored.truth]) for band, classes in scored.bands.items()},
    }
    # [hits and crops, shares, groups], so that one product gives every share of a draw.
    tallies = np.array(
        [[np.bincount(groups, hit & among), np.bincount(groups, among)] for hit, among in shares.values()]
    ).swapaxes(0, 1)
    predicted = np.ascontiguousarray(scored.predicted)

    def scores(times_drawn: NDArray[np.float64]) -> list[float]:
        hits, crops = tallies @ times_drawn
        return [*(hits / np.where(crops, crops, np.nan)), *f1_scores(scored.truth, predicted, times_drawn[groups])]

    rng, count = np.random.default_rng(0), len(names)
    draws = [scores(np.bincount(rng.integers(count, size=count), minlength=count).astype(float)) for _ in range(DRAWS)]
    ends = map(_interval, scores(np.ones(count)), np.transpose(draws))
    return dict(zip([*shares, "macro_f1", "weighted_f1"], ends, strict=True))


def _interval(score: float, draws: NDArray[np.float64]) -> list[float] | None:
    """None where all draws agree, as with one group or no mistake: that is no proof of certainty."""
    draws = draws[~np.isnan(draws)]
    if not len(draws) or np.ptp(draws) < 1e-12:
        return None
    low, middle, high = np.quantile(draws, [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2])
    # A draw loses rare species, which shifts macro F1 further than it spreads. So the draws are centred on the score.
    return [max(0.0, float(score + (low - middle))), min(1.0, float(score + (high - middle)))]
