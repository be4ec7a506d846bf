"""From a split's crops to the batches that a method takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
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
from pipeline.training.pruning import prune_features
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

    def prune(self, paths: Sequence[str]) -> None:
        """Thins out the stored features that a run on these crops does not need."""
        prune_features(self._root / "cache", set(map(self.cache.file, paths)) if self.cache else ())

    def survey(self, paths: Sequence[str]) -> None:
        """Does without the cache if the first process finds no room in it for these crops."""
        if self.cache and not self._team.share(self.cache.survey(paths)):
            self.cache = None

    def centre(self, path: str) -> Tensor:
        return torch.tensor(self._classifier.preprocessing.stored(self._root / path))

    def whole(self, path: str) -> Tensor:
        side = self._classifier.preprocessing.decoded_side
        square = open_stored(self._root / path, at_least=side).resize((side, side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square))

    def store(self, paths: Sequence[str], *, training: bool = False, once: bool = False) -> Store:
        if self.cache:
            return Store(self.cache.read, paths, self._team, None, once)
        read = self.whole if training and self._recipe.augmentation != "none" else self.centre
        return Store(read, paths, self._team, self._root / "cache", once)

    def lessons(
        self, store: Store, classes: Rows, batches: Sequence[Rows], rng: np.random.Generator, first: int = 0
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs and targets [batch, classes], from the batch `first` on.

        The whole epoch's views are drawn, and go to the device with its labels, before this returns.
        """
        recipe, device, sizes = self._recipe, self._team.device, [len(batch) for batch in batches]
        labels = to_device(torch.from_numpy(classes[np.concatenate(batches)]), device).split(sizes)
        inputs = store.batches(batches[first:])
        if recipe.augmentation != "none":
            stored_side = self._classifier.preprocessing.decoded_side
            drawn = draw_views(recipe.augmentation, sum(sizes), stored_side, recipe.side, rng)
            inputs = map(partial(viewed, side=recipe.side), inputs, to_device(drawn, device).split(sizes)[first:])
        return self._with_targets(zip(inputs, labels[first:], strict=True), rng)

    def _with_targets(
        self, batches: Iterator[tuple[Tensor, Tensor]], rng: np.random.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        recipe, device, species = self._recipe, self._team.device, len(self._classifier.species)
        for inputs, label in batches:
            targets = torch.zeros(len(label), species, device=device).scatter_(1, label[:, None], 1)
            targets = targets * (1 - recipe.label_smoothing) + recipe.label_smoothing / species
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
