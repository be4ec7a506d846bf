"""Runs a study: checks all of it, then trains what is missing."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from manifests.schemas import DATASET
from pipeline.comparing.study import Options, Study
from pipeline.console import counted, say
from pipeline.releases import release_dataset
from pipeline.settings.train import TrainSettings
from pipeline.stages.split import split
from pipeline.stages.train import train
from pipeline.training.runs import Run, as_recorded
from pipeline.training.snapshot import Snapshot
from pipeline.workspace import Workspace
from taxonomy.errors import UserError


@dataclass(frozen=True)
class Job:
    model: str
    run: Run
    options: Options  # of `train`


@dataclass(frozen=True)
class Plan:
    study: Study
    dataset_hash: str
    jobs: list[Job]  # seed by seed, so that an interrupted study has tried every model

    @property
    def missing(self) -> list[Job]:
        return [job for job in self.jobs if not job.run.finished]

    def runs_by_model(self) -> dict[str, list[Run]]:
        return {model: [job.run for job in self.jobs if job.model == model] for model in self.study.models}


def plan_study(ws: Workspace, study: Study) -> Plan:
    """A run's name ends in a hash of all that decides it. So an edit trains just what it changed, and loses nothing."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("A study runs in one process. Start it without torchrun.")
    models = _resolved(study)
    dataset = _dataset(ws, study)
    dataset.require_two_species()
    if not dataset.column("sample_id", "test"):
        raise UserError("The test split is empty, so no model could be scored. See `pipeline split --ratio`.")
    recorded = {model: as_recorded(TrainSettings(**options)) for model, options in models.items()}
    jobs: dict[tuple[str, int], Job] = {}
    for seed in study.seeds:
        for model in study.teachers_first():
            own: Options = {"seed": seed}
            if teacher := models[model].get("teacher"):
                own["teacher"] = jobs[teacher, seed].run.name
            decisive = [dataset.hash, recorded[model].model_dump(exclude_defaults=True) | own]
            digest = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()
            run = _run_for(ws.root, model, f"-s{seed}-{digest[:8]}")
            jobs[model, seed] = Job(model, run, models[model] | own | {"release": study.release})
    plan = Plan(study, dataset.hash, list(jobs.values()))
    if plan.missing:
        _build_every_model(ws.root, plan, dataset)
    return plan


def carry_out(ws: Workspace, plan: Plan) -> None:
    missing = plan.missing
    for number, job in enumerate(missing, 1):
        if _dataset(ws, plan.study).hash != plan.dataset_hash:
            raise UserError(
                "The dataset changed during the study, so its runs would not be comparable. Start the study again. "
                "To go on working beside it, freeze the dataset with `pipeline release NAME`, and add --release NAME."
            )
        say(f"compare: run {number} of {len(missing)}: {job.model}, seed {job.options['seed']}")
        train(workspace=ws, name=job.run.name, remember=False, **job.options)


def _dataset(ws: Workspace, study: Study) -> Snapshot:
    if study.release:
        return Snapshot(release_dataset(ws.root, study.release))
    with ws.locked():
        split(workspace=ws)
        return Snapshot(ws.manifest_path(DATASET))


def _run_for(root: Path, model: str, ending: str) -> Run:
    """The same work, done under another model's name or for another study, is not done again."""
    slug = "-".join(re.findall(r"[a-z0-9_]+", model.lower()))[:50] or "model"
    begun = (path.parent for path in root.glob(f"runs/*{ending}/settings.json"))
    return Run(min(begun, default=root / "runs" / f"{slug}{ending}"))


def _resolved(study: Study) -> dict[str, Options]:
    """Each model with its backbone's full name, and the absolute path of its weights."""
    from pipeline.training.pretrained import resolve_backbone

    models, problems = {}, {}
    for name, options in study.models.items():
        weights = study.folder / Path(options["weights"]).expanduser() if "weights" in options else None
        named = {}
        try:
            if "backbone" in options:
                named["backbone"], weights = resolve_backbone(options["backbone"], weights, study.folder)
        except UserError as error:
            problems[name] = str(error)
        models[name] = options | named | ({"weights": str(weights)} if weights else {})
    _refuse(study, problems)
    return models


def _build_every_model(root: Path, plan: Plan, dataset: Snapshot) -> None:
    """A download that fails, or a method that refuses its backbone, must not wait for the runs before it."""
    from pipeline.training.experiment import Experiment

    problems = {}
    for model, job in {job.model: job for job in plan.missing}.items():
        try:
            Experiment(root, job.run, dataset, TrainSettings(**job.options | {"teacher": None}))
        except UserError as error:
            problems[model] = str(error)
    _refuse(plan.study, problems)


def _refuse(study: Study, problems: dict[str, str]) -> None:
    if problems:
        lines = "".join(f"\n  {model}: {problem}" for model, problem in problems.items())
        raise UserError(
            f"{counted(len(problems), 'model')} of {study.path} cannot start, so nothing was trained.{lines}\n"
            "In a study, --backbone and --weights are the keys backbone and weights. --skip MODEL leaves a model out."
        )
