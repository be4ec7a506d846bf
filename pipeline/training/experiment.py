"""One run from start to finish: set up, fit, score the test split once, save."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors.torch import save

from detector.backbones import load_backbone
from detector.devices import pick_device
from manifests.atomic import replacing
from manifests.shots import MANY_ABOVE
from manifests.splitting.model import SPLITS
from pipeline.console import counted, say
from pipeline.evaluation.metrics import METRICS, classification_metrics
from pipeline.settings.train import TrainSettings
from pipeline.training.batches import CENTRE, Samples
from pipeline.training.loop import Trainer
from pipeline.training.peers import Peers
from pipeline.training.pln_dpm import PlnDpm, class_temperatures, head_share, keep_rate_in
from pipeline.training.recipes import Recipe, choose_recipe
from pipeline.training.runs import Run
from pipeline.training.snapshot import Snapshot
from taxonomy.errors import UserError


class Experiment:
    def __init__(self, root: Path, run: Run, snapshot: Snapshot, settings: TrainSettings) -> None:
        """Loads the network and checks the settings. Writes nothing, so a mistake leaves no run behind."""
        self.run, self.snapshot, self.settings = run, snapshot, settings
        position = {species: index for index, species in enumerate(snapshot.species)}
        self.train, self.val, self.test = (
            Samples(
                root,
                snapshot.column("path", split),
                np.array([position[species] for species in snapshot.column("species", split)], np.int64),
            )
            for split in SPLITS
        )
        self.counts = [snapshot.counts[species] for species in snapshot.species]
        self.keep_rate = settings.keep_rate or head_share(torch.tensor(self.counts))
        device = pick_device()
        begun = run.read("settings")  # a run that moves to another device keeps its recipe
        recipe = Recipe(**begun["recipe"]) if begun else choose_recipe(settings, device.type, len(self.train.paths))

        torch.manual_seed(settings.seed)
        backbone = load_backbone(recipe.backbone, "Or choose another with --backbone.", num_classes=0)
        if backbone.pretrained_cfg.get("fixed_input_size"):
            recipe = replace(recipe, side=backbone.pretrained_cfg["input_size"][-1])
        peers = Peers(backbone, len(snapshot.species)).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        temperatures = class_temperatures(
            torch.from_numpy(np.bincount(self.train.classes, minlength=len(self.counts))),
            settings.temperature_scale,
            settings.temperature_spread,
            settings.temperature_form,
        )
        method = PlnDpm(temperatures.to(device), settings.penalty, settings.selection_scope)
        keep_rate = partial(keep_rate_in, final=self.keep_rate, warmup_epochs=settings.keep_warmup_epochs)
        self.trainer = Trainer(run, peers, method, recipe, keep_rate, settings.seed, device)

    def begin(self, pending: int) -> None:
        """Claims the run's folder. `pending` is the number of crops that are out of the dataset until reviewed."""
        if self.run.read("settings"):
            return
        with replacing(self.run.snapshot) as partial_file:
            partial_file.write_bytes(self.snapshot.contents)
        peers = self.trainer.peers
        self.run.write(
            "settings",
            {
                "method": "pln-dpm",
                "started_at": datetime.now(UTC).isoformat(),
                "asked": self.settings.model_dump(),
                "recipe": asdict(self.trainer.recipe),
                "keep_rate": self.keep_rate,
                "preprocessing": {
                    "side": self.trainer.recipe.side,
                    "centre": CENTRE,
                    "mean": peers.mean,
                    "std": peers.std,
                },
                "device": str(self.trainer.device),
                "versions": {name: version(name) for name in ("butterfly-pipeline", "torch", "timm")},
                "dataset_hash": self.snapshot.hash,
                "pending_crops": pending,
                "species": self.snapshot.species,
                "labels": self.snapshot.labels,
            },
        )

    def complete(self) -> None:
        self._announce()
        try:
            best_epoch = self.trainer.fit(self.train, self.val)
        except torch.OutOfMemoryError as error:
            raise UserError("The GPU ran out of memory. Train with a smaller --batch-size.") from error
        weights = {key: value.contiguous() for key, value in self.trainer.peers.state_dict().items()}
        with replacing(self.run.folder / "weights.safetensors") as partial_file:
            partial_file.write_bytes(save(weights))
        scores = self._score() if self.test.paths else dict.fromkeys(METRICS)
        facts = {"test_crops": len(self.test.paths), "pending_crops": self.run.read("settings")["pending_crops"]}
        self.run.write("metrics", scores | facts | {"best_epoch": best_epoch})
        self.run.checkpoint.unlink()

    def _announce(self) -> None:
        recipe = self.trainer.recipe
        say(
            f"train: PLN-DPM, two {recipe.backbone} at {recipe.side} px on {self.trainer.device}; "
            f"{counted(len(self.train.paths), 'crop')} of {len(self.counts)} species, "
            f"{counted(recipe.epochs, 'epoch')}, batch {recipe.batch_size}."
        )
        if self.settings.keep_rate is None and max(self.counts) <= MANY_ABOVE:
            say(f"  No species has over {MANY_ABOVE} crops, so selection keeps every sample.")

    def _score(self) -> dict[str, Any]:
        predictions = self.trainer.predict(self.test)
        names = np.array(self.snapshot.species, object)
        table = {
            "sample_id": self.snapshot.column("sample_id", "test"),
            "species": names[self.test.classes],
            "predicted": names[predictions.top_classes[:, 0]],
            "confidence": predictions.top_probabilities[:, 0],
            "top5": names[predictions.top_classes].tolist(),
            "top5_probabilities": list(predictions.top_probabilities),
            "peer1": names[predictions.peer_classes[:, 0]],
            "peer2": names[predictions.peer_classes[:, 1]],
        }
        with replacing(self.run.folder / "predictions.parquet") as partial_file:
            pq.write_table(pa.table(table), partial_file)
        return classification_metrics(self.test.classes, predictions.top_classes, predictions.peer_classes, self.counts)
