"""From a split's crops to the batches that a method takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from detector.devices import to_device
from pipeline.stored_images import open_stored
from pipeline.training.augmentation import draw_views, mixed, viewed
from pipeline.training.classifier import Classifier
from pipeline.training.distillation import Teacher
from pipeline.training.feature_cache import FeatureCache
from pipeline.training.recipes import Recipe
from pipeline.training.sampling import Rows
from pipeline.training.speed import precision
from pipeline.training.store import Store
from pipeline.training.team import Team

SCORING_BATCH = 32


@dataclass(frozen=True)
class Samples:
    paths: list[str]
    classes: Rows  # positions in the run's list of species


class Supply:
    """Frozen layers run once for each crop if every epoch sees it alike, and else in each step."""

    def __init__(
        self, root: Path, classifier: Classifier, recipe: Recipe, team: Team, teacher: Teacher | None = None
    ) -> None:
        self._root, self._classifier, self._recipe, self._team, self._teacher = root, classifier, recipe, team, teacher
        self._precision = precision(classifier.trunk, team.device)
        frozen = not isinstance(classifier.trunk.layers, nn.Identity)
        alike = recipe.augmentation == "none" and not recipe.mixing and teacher is None
        self.cache = FeatureCache(root / "cache", classifier, self.centre, team) if frozen and alike else None

    def centre(self, path: str) -> Tensor:
        preprocessing = self._classifier.preprocessing
        return torch.tensor(preprocessing.pixels(open_stored(self._root / path, at_least=preprocessing.decoded_side)))

    def whole(self, path: str) -> Tensor:
        side = self._classifier.preprocessing.decoded_side
        square = open_stored(self._root / path, at_least=side).resize((side, side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square))

    def store(self, paths: Sequence[str], *, training: bool = False) -> Store:
        if self.cache:
            return Store(self.cache.read, paths, self._team, None)
        read = self.whole if training and self._recipe.augmentation != "none" else self.centre
        return Store(read, paths, self._team, self._root / "cache")

    def lessons(
        self, store: Store, classes: Rows, batches: Sequence[Rows], rng: np.random.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs and targets [batch, classes]. An epoch's labels and views go to the device at its start."""
        recipe, device, species = self._recipe, self._team.device, len(self._classifier.species)
        sizes = [len(batch) for batch in batches]
        labels = to_device(torch.from_numpy(classes[np.concatenate(batches)]), device).split(sizes)
        drawn = draw_views(
            recipe.augmentation, sum(sizes), self._classifier.preprocessing.decoded_side, recipe.side, rng
        )
        views = to_device(drawn, device).split(sizes)
        for inputs, label, view in zip(store.batches(batches), labels, views, strict=True):
            targets = torch.zeros(len(label), species, device=device).scatter_(1, label[:, None], 1)
            targets = targets * (1 - recipe.label_smoothing) + recipe.label_smoothing / species
            if recipe.augmentation != "none":
                inputs = viewed(inputs, view, recipe.side)
            if recipe.mixing:
                inputs, targets = mixed(inputs, targets, rng)
            if self._teacher:
                targets = self._teacher.taught(inputs, targets)
            yield self._past_trunk(inputs), targets

    def questions(
        self, store: Store, classes: Rows, rank: int = 0, processes: int = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs and true classes, in order: all, or one process's share."""
        batches = np.split(np.arange(len(classes)), range(SCORING_BATCH, len(classes), SCORING_BATCH))
        own = [batch for batch in batches[rank::processes] if len(batch)]
        for inputs, rows in zip(store.batches(own), own, strict=True):
            yield self._past_trunk(inputs), to_device(torch.from_numpy(classes[rows]), self._team.device)

    @torch.no_grad()
    def _past_trunk(self, inputs: Tensor) -> Tensor:
        if not self.cache:
            with self._precision:
                inputs = self._classifier.trunk(inputs)
        return inputs.to(
            torch.float32, memory_format=torch.channels_last if inputs.ndim == 4 else torch.preserve_format
        )
