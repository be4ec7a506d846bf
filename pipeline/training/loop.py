"""The one training loop. It saves after each epoch and within a long one, and goes on from there after a kill."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from pipeline.console import progress
from pipeline.training.classifier import Classifier
from pipeline.training.journal import Entry, Journal
from pipeline.training.methods.base import Answers, Batch
from pipeline.training.midway import Midway
from pipeline.training.optimisers import optimiser_for
from pipeline.training.recipes import Recipe
from pipeline.training.sampling import Rows, batch_rows, step_count
from pipeline.training.speed import precision, tune_for_card
from pipeline.training.store import Store
from pipeline.training.supply import Samples, Supply
from pipeline.training.team import Team
from pipeline.training.warm_start import warm_start
from taxonomy.errors import UserError

CHECK_EVERY = 200  # steps between looks at the loss, which make the host wait for the device


class Trainer:
    def __init__(self, classifier: Classifier, supply: Supply, recipe: Recipe, seed: int, team: Team) -> None:
        self.classifier, self.supply, self.recipe, self.seed, self.team = classifier, supply, recipe, seed, team
        self.method = classifier.method
        self.precision = precision(self.method, team.device)

    def fit(self, train: Samples, val: Samples, val_store: Store, journal: Journal) -> int:
        """Leaves the method as it was after the best epoch on validation, or else the last. Returns its number."""
        if not (saved := journal.resume()):
            warm_start(self.classifier, self.supply, train, self.seed, self.team)
        store = self.supply.store(train.paths, training=True)
        steps = step_count(len(train.paths), self.recipe.batch_size, self.team.size)
        best: dict[str, Tensor] = saved.get("best", {})
        stages = self.method.stages()
        tune_for_card(self.method, self.team.device, steps * (sum(stages) - len(journal.entries)))
        for stage, epochs in enumerate(stages):
            self.method.begin_stage(stage)
            if journal.stage(stage + 1) or not epochs:
                continue
            optimiser, schedule = optimiser_for(self.classifier, self.recipe, steps, epochs)
            parts: dict[str, Any] = {"method": self.method, "optimiser": optimiser, "schedule": schedule}
            if journal.stage(stage):
                for name, part in parts.items():
                    part.load_state_dict(saved.pop(name))
            while len(done := journal.stage(stage)) < epochs and not self._stalled(done):
                epoch, midway = len(journal.entries), Midway(parts, journal.bookmark())
                entry: Entry = {"epoch": epoch + 1} | ({"stage": stage} if len(stages) > 1 else {})
                entry |= self.epoch(store, train.classes, optimiser, schedule, epoch, len(done), epochs, midway)
                entry |= self._validate(val, val_store)
                entry["seconds"] = round(midway.seconds, 2)
                if _best([*done, entry]) is entry:
                    best = {key: value.to("cpu", copy=True) for key, value in self.method.state_dict().items()}
                journal.add(entry, {name: part.state_dict() for name, part in parts.items()} | {"best": best})
            self.method.load_state_dict(best)
            chosen = _best(done)["epoch"]
        return int(chosen)

    def epoch(
        self,
        store: Store,
        classes: Rows,
        optimiser: Optimizer,
        schedule: LRScheduler,
        epoch: int,
        done: int,
        epochs: int,
        midway: Midway,
    ) -> Entry:
        """`epoch` counts through the run, and `done` of `epochs` through this stage."""
        order = self.method.order(classes, np.random.default_rng([self.seed, epoch]))
        batches = batch_rows(order, self.recipe.batch_size, self.team.rank, self.team.size)
        rng = np.random.default_rng([self.seed, epoch, self.team.rank + 1])
        torch.manual_seed(rng.integers(2**63))  # for dropout and jigsaws
        self.method.train()
        lessons = self.supply.lessons(store, classes, batches, rng, midway.steps)
        total = midway.restore(rng).to(self.team.device)
        with progress(f"Epoch {epoch + 1} of {sum(self.method.stages())}", len(batches)) as advance:
            advance(midway.steps)
            for step, (inputs, targets) in enumerate(lessons, midway.steps + 1):
                total += self.step(
                    Batch(inputs, targets, epoch, (done + (step - 1) / len(batches)) / epochs), optimiser
                )
                schedule.step()
                advance(1)
                if step % CHECK_EVERY == 0:
                    self._mean_loss(total, step, epoch)
                midway.passed(step, total, rng)
        # Each process has its own batch-norm statistics until here.
        statistics = [value for name, value in self.method.named_buffers() if ".running_" in name]
        self.team.average(statistics)
        return {"loss": self._mean_loss(total, len(batches), epoch)} | self.method.end_epoch()

    def _mean_loss(self, total: Tensor, steps: int, epoch: int) -> float:
        loss = float(self.team.total(total.clone())) / (steps * self.team.size)
        if not math.isfinite(loss):
            raise UserError(f"The loss stopped being finite in epoch {epoch + 1}. Lower --learning-rate.")
        return loss

    def step(self, batch: Batch, optimiser: Optimizer) -> Tensor:
        """Returns the loss of a member. Nothing here waits for the device."""
        if batch.inputs.is_cuda:
            torch.compiler.cudagraph_mark_step_begin()
        total, losses = torch.zeros((), device=batch.inputs.device), self.method.losses(batch)
        while True:
            with self.precision:
                loss = next(losses, None)
            if loss is None:
                return total / self.method.members
            loss.backward()
            self.team.average(weights.grad for weights in self.method.parameters() if weights.grad is not None)
            optimiser.step()
            optimiser.zero_grad()
            total += loss.detach()

    def answers(self, questions: Iterator[tuple[Tensor, Tensor]]) -> Iterator[tuple[Answers, Tensor]]:
        self.method.eval()
        for inputs, classes in questions:
            with torch.no_grad(), self.precision:
                answers = self.method.forward(inputs)  # not the compiled call, which would compile once more
            yield answers, classes

    def _validate(self, val: Samples, store: Store) -> Entry:
        if not val.paths:
            return {}
        sums = torch.zeros(2, device=self.team.device)
        for answers, classes in self.answers(self.supply.questions(store, val.classes, self.team.rank, self.team.size)):
            right = (answers.logits.argmax(1) == classes).sum()
            sums += torch.stack([right, cross_entropy(answers.logits, classes, reduction="sum")])
        right_count, loss = self.team.total(sums).tolist()
        return {"val_top1": right_count / len(val.paths), "val_loss": loss / len(val.paths)}

    def _stalled(self, done: list[Entry]) -> bool:
        losses = [entry["loss"] for entry in done]
        return bool(self.recipe.patience and losses and len(losses) - 1 - np.argmin(losses) >= self.recipe.patience)


def _best(entries: list[Entry]) -> Entry:
    return max(entries, key=lambda entry: (entry.get("val_top1", 0), -entry.get("val_loss", 0), entry["epoch"]))
