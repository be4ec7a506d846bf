"""Runs a study: checks all of it, then trains what is missing."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from manifests.schemas import DATASET
from pipeline.comparing.study import Options, Study
from pipeline.console import counted, say
from pipeline.releases import file_hash, release_dataset
from pipeline.settings.train import TrainSettings
from pipeline.stages.split import split
from pipeline.stages.train import train
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

TRIAL_SIDE = 224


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
    models = _resolved(study)
    dataset = _dataset(ws, study)
    dataset.require_two_species()
    if not dataset.column("sample_id", "test"):
        raise UserError("The test split is empty, so no model could be scored. See `pipeline split --ratio`.")
    contents = {options["weights"]: file_hash(Path(options["weights"])) for options in _with_files(models)}
    jobs: dict[tuple[str, int], Job] = {}
    for seed in study.seeds:
        for model in study.teachers_first():
            options = models[model] | {"seed": seed}
            if "teacher" in options:
                options["teacher"] = jobs[options["teacher"], seed].run.name
            decisive = TrainSettings(**options).model_dump(mode="json", exclude_defaults=True)
            decisive |= {"dataset": dataset.hash, "weights": contents.get(options.get("weights"))}
            digest = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()
            slug = "-".join(re.findall(r"[a-z0-9_]+", model.lower()))[:50] or "model"
            run = Run(ws.root / "runs" / f"{slug}-s{seed}-{digest[:8]}")
            jobs[model, seed] = Job(model, run, options | ({"release": study.release} if study.release else {}))
    plan = Plan(study, dataset.hash, list(jobs.values()))
    _load_every_backbone(plan)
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


def _with_files(models: dict[str, Options]) -> list[Options]:
    return [options for options in models.values() if "weights" in options]


def _resolved(study: Study) -> dict[str, Options]:
    """Each model with its backbone's full name, and the absolute path of its weights."""
    from pipeline.training.pretrained import resolve_backbone

    models, problems = {}, {}
    for name, options in study.models.items():
        models[name] = options
        weights = study.folder / Path(options["weights"]).expanduser() if "weights" in options else None
        try:
            if "backbone" in options:
                backbone, weights = resolve_backbone(options["backbone"], weights, study.folder)
                models[name] = options | {"backbone": backbone} | ({"weights": str(weights)} if weights else {})
            elif weights:
                raise UserError("'weights' needs a 'backbone' that names their architecture.")
        except UserError as error:
            problems[name] = str(error)
    _refuse(study, problems)
    return models


def _load_every_backbone(plan: Plan) -> None:
    """A download that fails, or a file that does not fit, must not wait for the runs before it."""
    if not plan.missing:
        return
    from pipeline.training.pretrained import input_side, pretrained_backbone

    outcomes: dict[tuple[str, str | None], str] = {}
    problems = {}
    for job in plan.missing:
        name, file = start = job.options.get("backbone"), job.options.get("weights")
        if name and start not in outcomes:
            try:
                pretrained_backbone(name, input_side(name, TRIAL_SIDE), Path(file) if file else None)
                outcomes[start] = ""
            except UserError as error:
                outcomes[start] = str(error)
        if outcomes.get(start):
            problems[job.model] = outcomes[start]
    _refuse(plan.study, problems)


def _refuse(study: Study, problems: dict[str, str]) -> None:
    if problems:
        lines = "".join(f"\n  {model}: {problem}" for model, problem in problems.items())
        raise UserError(
            f"{counted(len(problems), 'model')} of {study.path} cannot start, so nothing was trained.{lines}\n"
            "In a study, --backbone and --weights are the keys backbone and weights. --skip MODEL leaves a model out."
        )
