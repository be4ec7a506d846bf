"""One row of a comparison: a model's runs, evaluated, with the mean and spread of each figure."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipeline.comparing.measures import MEASURES, Spread, spread
from pipeline.settings.train import TrainSettings
from pipeline.stages.evaluate import evaluate
from pipeline.training.runs import Run
from pipeline.workspace import Workspace, WorkspaceLike


@dataclass(frozen=True)
class Scored:
    run: Run
    settings: dict[str, Any]
    metrics: dict[str, Any]
    log: list[dict[str, Any]]

    @property
    def seed(self) -> int:
        return int(self.settings["asked"]["seed"])

    @cached_property
    def figures(self) -> dict[str, float | None]:
        members = list(self.metrics["members"].values())
        derived = {
            "first_peer": members[0] if len(members) > 1 else None,
            "unrecognised": len(self.metrics["never_recognised"]),
            "epoch_seconds": sum(epoch["seconds"] for epoch in self.log) if self.log else None,
        }
        return {key: measure.read(self.metrics | derived) for key, measure in MEASURES.items()}


@dataclass(frozen=True)
class Model:
    name: str
    seeds: list[Scored]

    @cached_property
    def figures(self) -> dict[str, Spread]:
        return {key: spread(seed.figures[key] for seed in self.seeds) for key in MEASURES}

    @property
    def description(self) -> dict[str, Any]:
        settings = self.seeds[0].settings
        chosen = {key: settings["recipe"][key] for key in ("backbone", "side", "epochs", "batch_size")}
        named = {"method": settings["method"], "recipe": settings["asked"]["recipe"], **chosen}
        others = TrainSettings(**settings["asked"]).model_dump(exclude={*named, "seed"}, exclude_defaults=True)
        return named | {"other_settings": ", ".join(f"{key} = {value}" for key, value in others.items())}

    def show(self, key: str) -> str:
        return MEASURES[key].show(self.figures[key])


def score(ws: Workspace, run: Run, on: WorkspaceLike) -> Scored:
    """Evaluates only a run that has not been yet."""
    metrics = evaluate(run.name, workspace=ws, report=False).metrics
    elsewhere = evaluate(run.name, workspace=ws, on=on, report=False).metrics if on is not None else None
    log = [json.loads(line) for line in run.log.read_bytes().splitlines()] if run.log.exists() else []
    return Scored(run, run.read("settings"), metrics | {"elsewhere": elsewhere}, log)
