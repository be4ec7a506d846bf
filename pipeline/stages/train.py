"""Train: a classifier on the current dataset or a release, ending with test metrics."""

import json
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from manifests.schemas import DATASET
from manifests.shots import SHOT_GROUPS
from pipeline.console import console, counted
from pipeline.releases import file_hash, release_dataset
from pipeline.settings import validated
from pipeline.settings.train import TrainSettings
from pipeline.stages.split import split
from pipeline.training.migration import current_asked
from pipeline.training.runs import Run, check_run_name, find_run, list_runs
from pipeline.workspace import Workspace, WorkspaceLike, exclusive, open_workspace, workspace_root
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.training.team import Team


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
    *, workspace: WorkspaceLike = None, name: str | None = None, remember: bool = True, **options: Any
) -> TrainResult:
    """Trains a run, resumes an unfinished one, or returns the finished one with the same dataset and settings.

    `options` are the keys of [train]: recipe, method, backbone, weights, teacher, release, epochs, seed and the rest.
    Without `remember`, they alone describe the run, and no later command repeats them.
    """
    options = _with_whole_paths({key: value for key, value in options.items() if value is not None}, Path())
    check_run_name(name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return _lead(workspace, name, remember, options, None)
    from pipeline.training.team import assembled

    with assembled() as team:  # started by torchrun
        if team.leads:
            return cast(TrainResult, team.share(_lead(workspace, name, remember, options, team)))
        _follow(workspace, team)
        return cast(TrainResult, team.share())


def _lead(
    workspace: WorkspaceLike, name: str | None, remember: bool, options: dict[str, Any], team: "Team | None"
) -> TrainResult:
    with ExitStack() as stack:
        orders: tuple[str, TrainSettings] | bool = False  # for torchrun's other processes; False if this one fails
        try:
            ws = stack.enter_context(open_workspace(workspace, lock=False))
            settings = ws.settings.resolve(TrainSettings, **options) if remember else validated(TrainSettings, options)
            settings = settings.model_copy(update=_with_whole_paths(settings.model_dump(), ws.root))
            experiment = None
            with ws.locked():
                dataset = _dataset(ws, settings.release)
                run = find_run(ws.root, name, _dataset_hash(ws, dataset), settings)
                if run.finished:
                    run.remove_checkpoints()  # a kill in its last moment leaves them
                else:
                    from pipeline.training.experiment import Experiment
                    from pipeline.training.snapshot import Snapshot

                    experiment = Experiment(ws.root, run, Snapshot(dataset), settings, team)
                    if not _is_training(ws.root):
                        experiment.supply.prune(experiment.snapshot.columns["path"])
                    stack.enter_context(exclusive(run.folder))
                    experiment.begin(ws.catalog.value("SELECT count(*) FROM crop_state WHERE status = 'pending'"))
                if remember:
                    ws.settings.remember(TrainSettings, **options)
                    ws.catalog.remember("train", {"stamp": _stamp(ws), "run": run.name})
            orders = (run.name, settings) if experiment else True
        finally:
            if team:
                team.share(orders)
        # From here on only the run's own folder and the cache are written, so other commands may go on.
        if experiment:
            experiment.complete()
        return ws.report(TrainResult(run.name, run.folder, experiment is not None, run.read("metrics")))


def _follow(workspace: WorkspaceLike, team: "Team") -> None:
    """In all of torchrun's processes but the first: silently trains the run that the first has set up, if any."""
    from pipeline.training.experiment import Experiment
    from pipeline.training.snapshot import Snapshot

    if not (orders := team.share()):
        raise UserError("The first process could not start the run.")
    if orders is not True:
        root, (name, settings) = workspace_root(workspace), orders
        run, console.quiet = Run(root / "runs" / name), True
        try:
            Experiment(root, run, Snapshot(run.snapshot), settings, team).complete()
        finally:
            console.quiet = False


def _dataset(ws: Workspace, release: str | None) -> Path:
    if release:
        return release_dataset(ws.root, release)
    split(workspace=ws)
    return ws.manifest_path(DATASET)


def _dataset_hash(ws: Workspace, dataset: Path) -> str:
    """Remembered by the file's bytes, which are far quicker to hash than its rows."""
    known, key = ws.catalog.recall("train.dataset", {}), file_hash(dataset)
    if key not in known:
        from pipeline.training.snapshot import Snapshot

        snapshot = Snapshot(dataset)
        snapshot.require_two_species()
        ws.catalog.remember("train.dataset", known := {key: snapshot.hash})
    return str(known[key])


def _is_training(root: Path) -> bool:
    """Whether some run is. None can start meanwhile, as that takes the workspace's lock."""
    try:
        for run in list_runs(root):
            if not run.finished:
                with exclusive(run.folder):
                    pass
    except UserError:
        return True
    return False


def _with_whole_paths(options: dict[str, Any], start: Path) -> dict[str, Any]:
    """A remembered path must mean the same from any folder. One in pipeline.toml starts at the workspace."""
    paths = {key: start / Path(options[key]).expanduser() for key in ("backbone", "weights") if options.get(key)}
    return options | {key: str(path.absolute()) for key, path in paths.items() if path.exists()}


def is_up_to_date(ws: Workspace) -> bool:
    """Whether the last run asked for is finished and fits the dataset and settings. Reads no Parquet."""
    last = ws.catalog.recall("train")
    if not last or not Run(ws.root / "runs" / last["run"]).finished:
        return False
    revisions, asked = json.loads(last["stamp"])
    return bool([revisions, current_asked(asked)] == json.loads(_stamp(ws)))


def _stamp(ws: Workspace) -> str:
    return ws.catalog.stamp(("samples", "crops"), ws.settings.resolve(TrainSettings).model_dump())
