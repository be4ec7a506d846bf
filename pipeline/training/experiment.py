"""One run from start to finish: set up, fit, score the test split once, save."""

from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from detector.devices import pick_device
from manifests.atomic import replacing
from manifests.splitting.model import SPLITS
from pipeline.console import say
from pipeline.evaluation.metrics import METRICS, classification_metrics
from pipeline.settings.train import TrainSettings
from pipeline.training.classifier import Classifier
from pipeline.training.departures import departures
from pipeline.training.distillation import Teacher
from pipeline.training.forecast import choices, duration, expected_seconds
from pipeline.training.journal import Journal
from pipeline.training.layers import Indivisible
from pipeline.training.loop import Trainer
from pipeline.training.migration import RUN_FORMAT
from pipeline.training.plan import Plan
from pipeline.training.preprocessing import CENTRE, Preprocessing
from pipeline.training.pretrained import input_side, pretrained_backbone, resolve_backbone
from pipeline.training.recipes import Recipe, choose_recipe, many_shot_share, method_of, whole_network
from pipeline.training.runs import Run, as_recorded, finished_run
from pipeline.training.scoring import fit_temperature, predictions_of
from pipeline.training.snapshot import Snapshot
from pipeline.training.supply import Samples, Supply
from pipeline.training.team import Team
from taxonomy.errors import UserError


class Experiment:
    def __init__(
        self, root: Path, run: Run, snapshot: Snapshot, settings: TrainSettings, team: Team | None = None
    ) -> None:
        """Loads the networks and checks the settings. Writes no run, so a mistake leaves none behind."""
        team = team or Team(pick_device())
        self.run, self.snapshot, self.settings, self.team = run, snapshot, settings, team
        self.train, self.val, self.test = (
            Samples(snapshot.column("path", split), snapshot.classes(split)) for split in SPLITS
        )
        if run.read("settings"):  # a run that moves to another device keeps its recipe
            self._build(Plan.of(run).recipe)
        else:
            share = many_shot_share(snapshot.counts)
            recipe = choose_recipe(settings, team.device.type, len(self.train.paths), share, team.size)
            try:
                self._build(recipe)
            except Indivisible:
                if settings.recipe != "default":
                    raise
                self._build(whole_network(recipe, settings))
        teacher = None
        if settings.teacher:
            teacher = Teacher(finished_run(root, settings.teacher), snapshot, settings.distillation, team.device)
        self.supply = Supply(root, self.classifier.to(team.device), self.plan.recipe, team, teacher)
        self.trainer = Trainer(self.classifier, self.supply, self.plan.recipe, settings.seed, team)

    def begin(self, pending: int) -> None:
        """Claims the run's folder. `pending` is the number of crops that are out of the dataset until reviewed."""
        if self.run.read("settings"):
            return
        with replacing(self.run.snapshot) as partial:
            partial.write_bytes(self.snapshot.contents)
        facts = {
            "format": RUN_FORMAT,
            "started_at": datetime.now(UTC).isoformat(),
            "departures": departures(self.plan),
            "device": str(self.team.device),
            "processes": self.team.size,
            "versions": {name: version(name) for name in ("butterfly-pipeline", "torch", "timm")},
            "dataset_hash": self.snapshot.hash,
            "pending_crops": pending,
        }
        self.run.write("settings", facts | self.plan.to_json() | {"labels": self.snapshot.labels})

    def complete(self) -> None:
        try:
            self._complete()
        except torch.OutOfMemoryError as error:
            raise UserError("The GPU ran out of memory. Train with a smaller --batch-size.") from error

    def _build(self, recipe: Recipe) -> None:
        asked, snapshot = self.settings, self.snapshot
        name, weights = resolve_backbone(
            asked.backbone or recipe.backbone, Path(asked.weights) if asked.weights else None
        )
        recipe = replace(recipe, backbone=name, side=input_side(name, recipe.side))
        network = pretrained_backbone(name, recipe.side, weights)
        self.plan = Plan(
            method_of(asked),
            as_recorded(asked),
            recipe,
            Preprocessing(recipe.side, CENTRE, network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
            snapshot.species,
            snapshot.counts,
            np.bincount(self.train.classes, minlength=len(snapshot.species)).tolist(),
            snapshot.ancestors(),
        )
        torch.manual_seed(asked.seed)
        self.classifier = Classifier(network, self.plan)

    def _complete(self) -> None:
        trainer, supply, team = self.trainer, self.supply, self.team
        paths = self.snapshot.columns["path"]
        supply.survey(paths)
        epochs = sum(trainer.method.stages())
        if team.leads:
            self._announce(epochs)
        if supply.cache:
            supply.cache.fill(paths[team.rank :: team.size])
            team.total(torch.zeros(1))  # waits for the others' shares
        journal, val_store = Journal(self.run, epochs, team), supply.store(self.val.paths)
        best_epoch = trainer.fit(self.train, self.val, val_store, journal)
        if not team.leads:
            return
        trainer.method.finish(trainer.answers(supply.questions(val_store, self.val.classes)))
        temperature = fit_temperature(trainer.answers(supply.questions(val_store, self.val.classes)))
        self.classifier.save(self.run.weights)
        self.run.write("calibration", {"temperature": temperature, "validation_crops": len(self.val.paths)})
        journal.draw_curves()
        scores = self._score(temperature) if self.test.paths else dict.fromkeys(METRICS)
        facts = {"test_crops": len(self.test.paths), "pending_crops": self.run.read("settings")["pending_crops"]}
        self.run.write("metrics", scores | facts | {"best_epoch": best_epoch})
        self.run.remove_checkpoints()

    def _announce(self, epochs: int) -> None:
        say(choices(self.plan, self.trainer))
        if departed := departures(self.plan):
            listed = ", ".join(departure.split()[0] for departure in departed)
            if self.settings.recipe in ("paper", "insects"):
                say(f"  Departs from the paper in {listed}; settings.json says how.")
            else:
                say("  This recipe is not the paper's; settings.json lists the differences.")
        left = epochs - (len(self.run.log.read_bytes().splitlines()) if self.run.log.exists() else 0)
        seconds = expected_seconds(self.trainer, self.train, len(self.val.paths), len(self.test.paths), left)
        say(f"  Expected time: {'at most ' if self.plan.recipe.patience else ''}{duration(seconds)}.")

    def _score(self, temperature: float) -> dict[str, Any]:
        test, species = self.test, self.snapshot.species
        questions = self.supply.questions(self.supply.store(test.paths, once=True), test.classes)
        predictions = predictions_of((answers for answers, _ in self.trainer.answers(questions)), temperature)
        truth = {name: self.snapshot.column(name, "test") for name in ("sample_id", "species")}
        with replacing(self.run.folder / "predictions.parquet") as partial:
            pq.write_table(pa.table(truth | predictions.columns(species, self.classifier.member_names)), partial)
        return classification_metrics(
            test.classes, predictions.top_classes, predictions.member_classes, self.snapshot.counts
        )
