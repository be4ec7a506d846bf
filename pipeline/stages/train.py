"""Train: PLN-DPM on the current dataset, ending with test metrics."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manifests.schemas import DATASET
from manifests.shots import SHOT_GROUPS
from pipeline.console import counted
from pipeline.settings.train import TrainSettings
from pipeline.stages.split import split
from pipeline.training.runs import Run, check_run_name, find_run
from pipeline.workspace import Workspace, WorkspaceLike, exclusive, open_workspace


@dataclass(frozen=True)
class TrainResult:
    name: str
    folder: Path
    trained: bool  # False if this run was already finished
    metrics: dict[str, Any]

    def summary(self) -> str:
        state = "is finished" if self.trained else "is up to date"
        return f"train: {self.name} {state}, in {self.folder}\n  {describe_metrics(self.metrics)}"


def describe_metrics(metrics: dict[str, Any]) -> str:
    if not metrics["test_crops"]:
        return "No scores: the test split is empty."
    shots = ", ".join(f"{group}-shot {metrics[group]:.1%}" for group in SHOT_GROUPS if metrics[group] is not None)
    pending = f" Not scored: {counted(metrics['pending_crops'], 'pending crop')}." if metrics["pending_crops"] else ""
    return (
        f"On {counted(metrics['test_crops'], 'test crop')}: top-1 {metrics['top1']:.1%}, top-5 {metrics['top5']:.1%}, "
        f"macro F1 {metrics['macro_f1']:.3f} ({shots}).{pending}"
    )


def train(
    *,
    workspace: WorkspaceLike = None,
    name: str | None = None,
    recipe: str | None = None,
    backbone: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
) -> TrainResult:
    """Trains a run, resumes an unfinished one, or returns the finished one with the same dataset and settings."""
    from pipeline.training.snapshot import Snapshot

    options = {"recipe": recipe, "backbone": backbone, "epochs": epochs, "batch_size": batch_size, "seed": seed}
    with open_workspace(workspace, lock=False) as ws, ExitStack() as run_lock:
        settings = ws.settings.resolve(TrainSettings, **options)
        check_run_name(name)
        experiment = None
        with ws.locked():
            split(workspace=ws)
            snapshot = Snapshot(ws.manifest_path(DATASET))
            snapshot.require_two_species()
            run = find_run(ws.root, name, snapshot.hash, settings.model_dump())
            if not run.finished:
                from pipeline.training.experiment import Experiment

                experiment = Experiment(ws.root, run, snapshot, settings)
                run_lock.enter_context(exclusive(run.folder))
                experiment.begin(ws.catalog.value("SELECT count(*) FROM crop_state WHERE status = 'pending'"))
            ws.settings.remember(TrainSettings, **options)
            ws.catalog.remember("train", {"stamp": _stamp(ws), "run": run.name})
        # From here on only the run's own folder is written, so other commands may go on.
        if experiment:
            experiment.complete()
        return ws.report(TrainResult(run.name, run.folder, experiment is not None, run.read("metrics")))


def is_up_to_date(ws: Workspace) -> bool:
    """Whether the last run asked for is finished and fits the dataset and settings. Reads no Parquet."""
    last = ws.catalog.recall("train")
    return bool(last and last["stamp"] == _stamp(ws) and Run(ws.root / "runs" / last["run"]).finished)


def _stamp(ws: Workspace) -> str:
    return ws.catalog.stamp(("samples", "crops"), ws.settings.resolve(TrainSettings).model_dump())
