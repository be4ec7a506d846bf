"""Batches of crops. Each random choice follows from the seed and the epoch, so a resumed run equals an unbroken one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from pipeline.stored_images import open_stored
from pipeline.threads import WORKERS, ahead
from pipeline.training.recipes import Recipe

CENTRE = 224 / 256  # the share of each side that the paper's crop keeps
SMALLEST_AREA = 0.45


@dataclass(frozen=True)
class Samples:
    root: Path
    paths: list[str]
    classes: NDArray[np.int64]  # positions in the run's list of species


def training_steps(count: int, batch_size: int) -> int:
    """A last batch of one is left out: batch norm cannot learn from it."""
    return count // batch_size + (count % batch_size > 1)


def training_batches(samples: Samples, recipe: Recipe, seed: int, epoch: int) -> Iterator[tuple[Tensor, Tensor]]:
    """uint8 pixels [batch, side, side, 3] and classes [batch]."""
    rng, count = np.random.default_rng([seed, epoch]), len(samples.paths)
    order = rng.permutation(count)[: training_steps(count, recipe.batch_size) * recipe.batch_size]
    extents = np.full((count, 2), CENTRE)
    if recipe.augmentation == "resized-crop":
        area, aspect = rng.uniform(SMALLEST_AREA, 1, count), np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3), count))
        extents = np.sqrt(np.stack([area * aspect, area / aspect], 1)).clip(max=1)
    corners = rng.random((count, 2)) * (1 - extents)
    return _batches(samples, order, np.hstack([corners, corners + extents]), rng.random(count) < 0.5, recipe)


def scoring_batches(samples: Samples, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]:
    count, edge = len(samples.paths), (1 - CENTRE) / 2
    windows = np.tile([edge, edge, 1 - edge, 1 - edge], (count, 1))
    return _batches(samples, np.arange(count), windows, np.zeros(count, bool), recipe)


def _batches(
    samples: Samples, order: NDArray[np.int64], windows: NDArray[np.float64], mirrored: NDArray[np.bool], recipe: Recipe
) -> Iterator[tuple[Tensor, Tensor]]:
    """`windows` holds x0, y0, x1, y1 as fractions of each crop."""

    def read(row: int) -> Image.Image:
        crop = open_stored(samples.root / samples.paths[row], at_least=round(recipe.side / CENTRE))
        window = tuple(windows[row].clip(max=1) * (crop.size * 2))
        square = crop.resize((recipe.side, recipe.side), Image.Resampling.BILINEAR, window)
        return square.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored[row] else square

    def load(start: int) -> tuple[Tensor, Tensor]:
        rows = order[start : start + recipe.batch_size]
        pixels = np.stack([np.asarray(read(row)) for row in rows])
        return torch.from_numpy(pixels), torch.from_numpy(samples.classes[rows])

    return ahead(load, range(0, len(order), recipe.batch_size), depth=WORKERS)
