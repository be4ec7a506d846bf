"""Everything that defines a run's model and its training, as settings.json holds it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from manifests.shots import SHOT_GROUPS, shot_group
from pipeline.settings import validated
from pipeline.settings.train import TrainSettings
from pipeline.training.preprocessing import Preprocessing
from pipeline.training.recipes import Recipe
from pipeline.training.runs import Run


@dataclass(frozen=True)
class Plan:
    method: str
    asked: TrainSettings
    recipe: Recipe
    preprocessing: Preprocessing
    species: list[str]  # in the order of the model's outputs, as are the lists below
    counts: list[int]  # crops in the whole dataset
    train_counts: list[int]
    ancestors: list[list[int]]  # for family, subfamily and genus: each species' group

    @property
    def shot_groups(self) -> dict[str, list[int]]:
        groups = [shot_group(count) for count in self.counts]
        return {name: [index for index, group in enumerate(groups) if group == name] for name in SHOT_GROUPS}

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"asked": self.asked.model_dump(), "keep_rate": self.recipe.keep_rate}

    @classmethod
    def of(cls, run: Run) -> Self:
        stored = run.read("settings")
        unknown = [1] * len(stored["species"])  # format 1 has no counts, and only training needs them
        return cls(
            stored["method"],
            validated(TrainSettings, stored["asked"]),
            Recipe(**stored["recipe"]),
            Preprocessing(**stored["preprocessing"]),
            stored["species"],
            stored.get("counts", unknown),
            stored.get("train_counts", unknown),
            stored.get("ancestors", []),
        )
