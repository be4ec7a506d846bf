"""The classification figures of metrics.json."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.evaluation.calibration import calibration
from pipeline.evaluation.crops import SLICES
from pipeline.evaluation.intervals import intervals
from pipeline.evaluation.metrics import Classes, classification_metrics, f1_scores, share
from pipeline.evaluation.scored import Scored

RANKS = ("genus", "subfamily", "family")
PAIRS = 20


def classification_figures(scored: Scored) -> dict[str, Any]:
    truth, predictions, species = scored.truth, scored.predictions, scored.per_species
    tested = species[species.test_crops > 0]
    members = zip(scored.member_names, predictions.member_classes.T, strict=True)
    return {
        **classification_metrics(truth, predictions.top_classes, predictions.member_classes, species.crops.tolist()),
        "rare": share(scored.right[scored.bands["rare"][truth]]),
        "macro_f1_scored_species": float(tested.f1.mean()),
        "mean_species_accuracy": float(tested.recall.mean()),
        "test_crops": len(truth),
        "test_groups": scored.crops.group_id.nunique(),
        "test_species": len(tested),
        "intervals": intervals(scored),
        "shot_groups": {band: _size(truth[classes[truth]]) for band, classes in scored.bands.items()},
        "members": {name: _scores(truth, answers) for name, answers in members},
        "ranks": {rank: _at_rank(scored, rank) for rank in RANKS},
        "never_recognised": sorted(tested.species[tested.right == 0]),
        "untested_species": sorted(species.species[species.test_crops == 0]),
        "confused_pairs": _confused_pairs(scored),
        "calibration": calibration(predictions.confidence, scored.right),
        "slices": {column: _slices(scored, column) for column in SLICES if scored.crops[column].notna().any()},
        "specimen_only": _specimen_only(scored),
    }


def _size(truth: Classes) -> dict[str, int]:
    return {"crops": len(truth), "species": len(np.unique(truth))}


def _scores(truth: Classes, predicted: Classes) -> dict[str, float | None]:
    macro_f1, weighted_f1 = f1_scores(truth, predicted)
    return {"top1": share(truth == predicted), "macro_f1": macro_f1, "weighted_f1": weighted_f1}


def _at_rank(scored: Scored, rank: str) -> dict[str, float | None]:
    """How often the predicted species is in the right taxon, among the crops whose taxon is known."""
    taxon = pd.factorize(scored.species[rank])[0]
    known = taxon[scored.truth] >= 0
    return {"top1": share((taxon[scored.truth] == taxon[scored.predicted])[known]), "crops": int(known.sum())}


def _confused_pairs(scored: Scored) -> list[dict[str, Any]]:
    names = scored.species.species
    return [
        {"species": names[truth], "predicted": names[predicted], "crops": crops, "share": part}
        for truth, predicted, crops, part in scored.mistakes.head(PAIRS).itertuples(index=False)
    ]


def _slices(scored: Scored, column: str) -> list[dict[str, Any]]:
    """The commonest value first. The value None stands for the crops where it is unknown."""
    codes, values = pd.factorize(scored.crops[column], sort=True)
    slices = [
        {"value": values[code] if code >= 0 else None, **_part(scored, codes == code)} for code in np.unique(codes)
    ]
    return sorted(slices, key=lambda one: (one["value"] is None, -one["crops"]))


def _specimen_only(scored: Scored) -> dict[str, Any]:
    """The species that the model has never seen alive, and how it does on field photos of them."""
    only = scored.species.specimen_only.to_numpy()
    in_field = only[scored.truth] & scored.crops.setting.eq("field").to_numpy()
    return {"species": sorted(scored.species.species[only]), "in_the_field": _part(scored, in_field)}


def _part(scored: Scored, chosen: NDArray[np.bool]) -> dict[str, Any]:
    return _size(scored.truth[chosen]) | {"top1": share(scored.right[chosen])}
