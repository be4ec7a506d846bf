"""Run: every stage through training, without stopping for review."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.settings import validated
from pipeline.settings.crop import CropSettings
from pipeline.settings.split import SplitSettings
from pipeline.settings.train import TrainSettings
from pipeline.stages.crop import CropResult, crop
from pipeline.stages.dedup import DedupResult, dedup
from pipeline.stages.ingest import IngestResult, ingest
from pipeline.stages.split import SplitResult, split
from pipeline.stages.train import TrainResult, train
from pipeline.workspace import WorkspaceLike


@dataclass(frozen=True)
class RunResult:
    ingest: IngestResult
    dedup: DedupResult
    crop: CropResult
    split: SplitResult
    train: TrainResult


def run(
    *inputs: str | os.PathLike[str],
    workspace: WorkspaceLike = None,
    per_species: int | None = None,
    offline: bool | None = None,
    target: str | None = None,
    whole: bool | None = None,
    ratio: Sequence[float | str] | None = None,
    epochs: int | None = None,
    ray: str | None = None,
) -> RunResult:
    """Takes what `ingest` takes. Each stage does only what is missing; its other options are in pipeline.toml."""
    # A mistyped option should not come to light only after an hour of downloading.
    validated(CropSettings, {"target": target} if target is not None else {})
    validated(SplitSettings, {"ratio": ratio} if ratio is not None else {})
    validated(TrainSettings, {"epochs": epochs})
    return RunResult(
        ingest(*inputs, workspace=workspace, per_species=per_species, offline=offline, ray=ray),
        dedup(workspace=workspace, ray=ray),
        crop(workspace=workspace, target=target, whole=whole, ray=ray),
        split(workspace=workspace, ratio=ratio),
        train(workspace=workspace, epochs=epochs),
    )
