"""What a run is about to do, and how long that will take."""

import time
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch

from pipeline.console import counted
from pipeline.training.loop import Trainer
from pipeline.training.methods.base import Batch
from pipeline.training.plan import Plan
from pipeline.training.recipes import SELECTING
from pipeline.training.sampling import batch_rows
from pipeline.training.supply import Samples
from pipeline.training.team import Team

SCORING_COST = 0.35  # of a training step on as many crops
TRIAL_CROPS = 32


def choices(plan: Plan, trainer: Trainer) -> str:
    recipe, team = plan.recipe, trainer.team
    tuned = {None: "every layer learns", 0: "only the heads learn"}.get(
        recipe.tuned_blocks, f"the last {counted(recipe.tuned_blocks or 0, 'block')} and the heads learn"
    )
    where = team.device.type + (f" in {team.size} processes" if team.size > 1 else "")
    lines = [
        f"train: {trainer.method.title} on {counted(sum(plan.train_counts), 'crop')} of {len(plan.species):,} species"
        + (f", taught by {plan.asked.teacher}." if plan.asked.teacher else "."),
        f"  {recipe.backbone} at {recipe.side} px with {recipe.pooling} pooling; {tuned}.",
        f"  {counted(sum(trainer.method.stages()), 'epoch')} at batch {recipe.batch_size} on {where}.",
    ]
    if plan.method in SELECTING:
        kept = (
            "every sample"
            if recipe.keep_rate == 1
            else f"{recipe.keep_rate:.0%} of the samples that the peers agree on"
        )
        lines[-1] += f" Selection keeps {kept}."
    return "\n".join(lines)


def expected_seconds(trainer: Trainer, train: Samples, val: int, test: int, epochs: int) -> float:
    """From trial steps on a copy of the model."""
    supply, team = trainer.supply, trainer.team
    count = min(len(train.paths), trainer.recipe.batch_size // team.size)
    count = min(count, TRIAL_CROPS) if team.device.type == "cpu" else count
    paths, rng = train.paths[:count], np.random.default_rng(0)
    describing = 0.0
    if cache := supply.cache:
        cache.fill(paths)
        uncached = len(cache.missing)
        pixels = torch.stack([supply.centre(paths[0])] * cache.batch_size)
        describing = uncached * _seconds(lambda: cache.compute(pixels)) / len(pixels) if uncached else 0
    copy = Trainer(deepcopy(trainer.classifier), supply, trainer.recipe, 0, Team(team.device))
    copy.method.begin_stage(0)
    copy.method.train()
    optimiser = torch.optim.AdamW(copy.method.parameters(), lr=0, fused=True)
    store, rows = supply.store(paths, training=True), batch_rows(copy.method.order(train.classes[:count], rng), count)

    def step() -> None:
        inputs, targets = next(supply.lessons(store, train.classes, rows, rng))
        copy.step(Batch(inputs, targets, 0, 0.5), optimiser).item()

    crops = epochs * (len(train.paths) + SCORING_COST * val) + SCORING_COST * (val + test)
    return (describing + crops * _seconds(step) / count) / team.size


def duration(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    return "about " + (counted(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:.1f} hours")


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call also chooses kernels and claims memory
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
