"""What the figures say when set against each other: places, gaps, and what a teacher gained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student_t

from pipeline.comparing.choosing import setup
from pipeline.comparing.measures import MEASURES, Spread, spread
from pipeline.comparing.models import Model

RANKED = ("top1", "silhouette_genus", "silhouette_species", "inference_ms", "train_step_ms", "parameters")
TIMED = ("inference_ms", "train_step_ms")


class Place(NamedTuple):
    ahead: int  # models that did better
    behind: int

    @property
    def leads(self) -> bool:
        return self.ahead == 0 < self.behind

    @property
    def symbol(self) -> str:
        """+++ for the best, --- for the worst, as in the insect study's Table 6. Ties share a symbol."""
        nearest_end = min(self)
        if self.ahead == self.behind or nearest_end >= 3:
            return "="
        return ("+" if self.ahead < self.behind else "\N{MINUS SIGN}") * (3 - nearest_end)


def places(values: Sequence[float | None], lower_is_better: bool = False) -> list[Place | None]:
    sign = -1 if lower_is_better else 1
    known = np.array([sign * value for value in values if value is not None])
    return [
        None if value is None else Place(int((known > sign * value).sum()), int((known < sign * value).sum()))
        for value in values
    ]


def timed_alike(models: Sequence[Model]) -> bool:
    costs = [seed.metrics["cost"] for model in models for seed in model.seeds]
    return len({(cost["device"], cost["threads"], cost["train_batch"]) for cost in costs}) == 1


def ranking(models: Sequence[Model]) -> dict[str, list[Place | None]]:
    """By the figures as the tables show them, so that a difference too small to print decides nothing."""
    ranked = {}
    for key in RANKED:
        if key not in TIMED or timed_alike(models):
            measure, means = MEASURES[key], (model.figures[key].mean for model in models)
            shown = [None if mean is None else round(mean * measure.scale, measure.digits) for mean in means]
            ranked[key] = places(shown, measure.lower_is_better)
    return ranked


class Gap(NamedTuple):
    """A model's top-1 less the best one's, with a 95% interval. There is none with a single group."""

    difference: float
    low: float | None
    high: float | None


def gaps_to_best(models: Sequence[Model]) -> list[Gap]:
    """Paired, since all saw the same crops, and clustered, since the crops of one group are right or wrong together."""
    snapshot = models[0].seeds[0].run.snapshot
    test = pd.read_parquet(snapshot, columns=["sample_id", "group_id"], filters=[("split", "=", "test")])
    groups = test.set_index("sample_id").group_id
    right = [_share_right(model).reindex(groups.index) for model in models]
    best = max(right, key=lambda shares: shares.mean())
    gaps = []
    for shares in right:
        difference = float((shares - best).mean())
        residuals = (shares - best - difference).groupby(groups).sum()
        if (count := len(residuals)) < 2:
            gaps.append(Gap(difference, None, None))
            continue
        error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(groups)
        margin = float(student_t.ppf(0.975, count - 1) * error)
        gaps.append(Gap(difference, difference - margin, difference + margin))
    return gaps


def _share_right(model: Model) -> "pd.Series[float]":
    """For each test crop, the share of the seeds that named it rightly."""
    files = (seed.run.folder / "predictions.parquet" for seed in model.seeds)
    answers = pd.concat(pd.read_parquet(file, columns=["sample_id", "species", "predicted"]) for file in files)
    return (answers.species == answers.predicted).astype(float).groupby(answers.sample_id).mean()


class Lesson(NamedTuple):
    student: Model
    teacher: str
    control: Model | None  # the same settings with no teacher
    gain: Spread  # in top-1 over the control, seed by seed


def lessons(models: Sequence[Model]) -> list[Lesson]:
    owners = {seed.run.name: model.name for model in models for seed in model.seeds}
    setups = {setup(model.seeds[0].run): model for model in models}
    found = []
    for model in models:
        if teacher := model.seeds[0].settings["asked"].get("teacher"):
            control = setups.get(setup(model.seeds[0].run, teacher=False))
            alone = {seed.seed: seed.metrics["top1"] for seed in control.seeds} if control else {}
            gains = [seed.metrics["top1"] - alone[seed.seed] for seed in model.seeds if seed.seed in alone]
            found.append(Lesson(model, owners.get(teacher, teacher), control, spread(gains or [None])))
    return found
