"""The training loop. It saves after each epoch, and goes on from there after a kill."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from detector.devices import to_device, training_precision
from detector.schedule import warmup_cosine
from manifests.atomic import replacing
from pipeline.console import progress, say
from pipeline.training.batches import Samples, scoring_batches, training_batches, training_steps
from pipeline.training.peers import Peers
from pipeline.training.pln_dpm import PlnDpm
from pipeline.training.recipes import Recipe
from pipeline.training.runs import Run
from taxonomy.errors import UserError

HEAD_RATE_FACTOR = 4  # under AdamW, a new head learns this much faster than the pretrained layers
SGD_DROP_EPOCH = 30
TOP = 5


@dataclass
class Predictions:
    top_classes: NDArray[np.int64]  # [samples, TOP], from both peers' mean logits
    top_probabilities: NDArray[np.float32]  # [samples, TOP]
    peer_classes: NDArray[np.int64]  # [samples, 2]
    loss: float


@dataclass
class Trainer:
    run: Run
    peers: Peers
    method: PlnDpm
    recipe: Recipe
    keep_rate: Callable[[int], float]
    seed: int
    device: torch.device
    log: list[dict[str, Any]] = field(default_factory=list)

    def fit(self, train: Samples, val: Samples) -> int:
        """Leaves the peers as they were after the best epoch on validation, or else the last. Returns its number."""
        steps = training_steps(len(train.paths), self.recipe.batch_size)
        optimiser, schedule = self._optimiser(steps)
        parts: dict[str, Any] = {"peers": self.peers, "optimiser": optimiser, "schedule": schedule}
        best: dict[str, Tensor] = {}
        if self.run.checkpoint.exists():
            saved = torch.load(self.run.checkpoint, map_location="cpu", weights_only=True)
            for name, part in parts.items():
                part.load_state_dict(saved[name])
            self.log, best = saved["log"], saved["best"]
            say(f"Resuming after epoch {len(self.log)}.")
        for epoch in range(len(self.log), self.recipe.epochs):
            started = time.perf_counter()
            entry = {"epoch": epoch + 1} | self._epoch(train, epoch, steps, optimiser, schedule)
            if val.paths:
                predictions = self.predict(val)
                entry["val_top1"] = float(np.mean(predictions.top_classes[:, 0] == val.classes))
                entry["val_loss"] = predictions.loss
            self.log.append(entry | {"seconds": round(time.perf_counter() - started, 2)})
            if self._best_epoch() == epoch + 1:
                best = {key: value.to("cpu", copy=True) for key, value in self.peers.state_dict().items()}
            with replacing(self.run.checkpoint) as partial, partial.open("wb") as file:
                torch.save(
                    {name: part.state_dict() for name, part in parts.items()} | {"log": self.log, "best": best}, file
                )
            self._report()
        self.peers.load_state_dict(best)
        return self._best_epoch()

    @torch.inference_mode()
    def predict(self, samples: Samples) -> Predictions:
        """Keeps only the top classes of each batch, never a samples x species array."""
        self.peers.eval()
        results = []
        for pixels, classes in scoring_batches(samples, self.recipe):
            with training_precision(self.device):
                logits = self.peers(pixels.to(self.device)).float()
            combined = logits.mean(0).log_softmax(1)
            top = combined.topk(min(TOP, combined.shape[1]))
            losses = -combined.gather(1, classes.to(self.device)[:, None])
            results.append((top.indices, top.values.exp(), logits.argmax(2).T, losses))
        top_classes, probabilities, peer_classes, losses = (
            torch.cat(column).cpu() for column in zip(*results, strict=True)
        )
        return Predictions(top_classes.numpy(), probabilities.numpy(), peer_classes.numpy(), float(losses.mean()))

    def _epoch(self, train: Samples, epoch: int, steps: int, optimiser: Any, schedule: Any) -> dict[str, Any]:
        torch.manual_seed(self.seed * 100_003 + epoch)  # for networks with dropout
        self.peers.train()
        keep_rate = self.keep_rate(epoch)
        sums = torch.zeros(2, device=self.device)
        with progress(f"Epoch {epoch + 1} of {self.recipe.epochs}", steps) as advance:
            for pixels, classes in training_batches(train, self.recipe, self.seed, epoch):
                with training_precision(self.device):
                    logits = self.peers(to_device(pixels, self.device))
                losses, used = self.method.losses(logits, to_device(classes, self.device), keep_rate)
                optimiser.zero_grad()
                losses.sum().backward()
                optimiser.step()
                schedule.step()
                sums += torch.stack([losses.detach().mean(), used.float().mean()])
                advance(1)
        loss, used_share = (sums / steps).tolist()
        if not math.isfinite(loss):
            raise UserError(f"The loss stopped being finite in epoch {epoch + 1}. Lower [train] learning_rate.")
        return {"loss": loss, "keep_rate": keep_rate, "used_share": used_share}

    def _optimiser(self, steps: int) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
        rate, decay = self.recipe.learning_rate, self.recipe.weight_decay
        if self.recipe.optimiser == "sgd-step":
            sgd = torch.optim.SGD(self.peers.parameters(), rate, momentum=0.9, weight_decay=decay, fused=True)
            return sgd, torch.optim.lr_scheduler.MultiStepLR(sgd, [SGD_DROP_EPOCH * steps], 0.1)
        groups: list[dict[str, Any]] = [
            {"params": self.peers.backbones.parameters()},
            {"params": self.peers.heads.parameters(), "lr": HEAD_RATE_FACTOR * rate},
        ]
        adamw = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        return adamw, warmup_cosine(adamw, steps * self.recipe.epochs)

    def _best_epoch(self) -> int:
        best = max(self.log, key=lambda entry: (entry.get("val_top1", 0), -entry.get("val_loss", 0), entry["epoch"]))
        return int(best["epoch"])

    def _report(self) -> None:
        with replacing(self.run.log) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in self.log), encoding="utf-8")
        entry = self.log[-1]
        validation = f", validation top-1 {entry['val_top1']:.1%}" if "val_top1" in entry else ""
        epoch = f"epoch {entry['epoch']}/{self.recipe.epochs}"
        say(f"  {epoch}: loss {entry['loss']:z.3f}{validation}, {entry['seconds']:.0f} s")
