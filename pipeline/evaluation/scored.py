"""Crops with a model's answers: what every figure is computed from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from manifests.shots import SHOT_GROUPS
from pipeline.evaluation.metrics import Classes
from pipeline.evaluation.predictions import Predictions

RARE_BELOW = 20  # crops in the whole dataset


@dataclass(frozen=True)
class Scored:
    crops: pd.DataFrame  # as `exam_crops` gives them
    species: pd.DataFrame  # as `species_table` gives them
    predictions: Predictions
    member_names: list[str]

    @cached_property
    def truth(self) -> Classes:
        return self.crops.truth.to_numpy(np.int64)

    @property
    def predicted(self) -> Classes:
        return self.predictions.predicted

    @cached_property
    def right(self) -> NDArray[np.bool]:
        return np.asarray(self.truth == self.predicted)

    @cached_property
    def bands(self) -> dict[str, NDArray[np.bool]]:
        """Which classes are many-, medium- and few-shot; and which of the last are rare."""
        shots = {group: (self.species.shot_group == group).to_numpy() for group in SHOT_GROUPS}
        return shots | {"rare": (self.species.crops < RARE_BELOW).to_numpy()}

    @cached_property
    def per_species(self) -> pd.DataFrame:
        """`species`, with each one's scores. Recall is its accuracy."""
        size = len(self.species)
        tested, named, right = (
            pd.Series(np.bincount(classes, minlength=size))
            for classes in (self.truth, self.predicted, self.truth[self.right])
        )
        taken_for = self.mistakes.drop_duplicates("truth").set_index("truth").predicted.map(self.species.species)
        return self.species.assign(
            test_crops=tested,
            right=right,
            recall=right / tested,
            precision=right / named,
            f1=2 * right / (tested + named),
            taken_for=taken_for,
        )

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The cells of the confusion matrix that are not empty, the fullest first. `share` is of the cell's row."""
        answers = pd.DataFrame({"truth": self.truth, "predicted": self.predicted})
        cells = answers.groupby(["truth", "predicted"]).size().rename("crops").reset_index()
        cells["share"] = cells.crops / cells.groupby("truth").crops.transform("sum")
        return cells.sort_values(["crops", "share"], ascending=False, kind="stable", ignore_index=True)

    @property
    def mistakes(self) -> pd.DataFrame:
        return self.confusion[self.confusion.truth != self.confusion.predicted]
