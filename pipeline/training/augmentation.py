"""Random views of a batch, made on its device. The choices follow from the generator, so a run can be repeated."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from pipeline.settings.train import Augmentation

SMALLEST_AREA = 0.45
MIXUP, CUTMIX = 0.8, 1.0  # the parameters of their beta distributions


def draw_views(kind: Augmentation, count: int, stored_side: int, side: int, rng: np.random.Generator) -> Tensor:
    """[count, 2, 3]: for each view, the map from its coordinates to the stored square's, both from -1 to 1."""
    if kind == "shift":
        extents = np.full((count, 2), side / stored_side)
        corners = rng.integers(stored_side - side + 1, size=(count, 2)) / stored_side
    else:
        area, aspect = rng.uniform(SMALLEST_AREA, 1, count), np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3), count))
        extents = np.sqrt(np.stack([area * aspect, area / aspect], 1)).clip(max=1)
        corners = rng.random((count, 2)) * (1 - extents)
    views = np.zeros((count, 2, 3), np.float32)
    views[:, 0, 0], views[:, 1, 1] = extents[:, 0] * rng.choice([-1, 1], count), extents[:, 1]
    views[:, :, 2] = 2 * corners + extents - 1
    return torch.from_numpy(views)


def viewed(pixels: Tensor, views: Tensor, side: int) -> Tensor:
    """uint8 [batch, stored side, stored side, 3] to float [batch, side, side, 3]."""
    grid = affine_grid(views, [len(pixels), 3, side, side], align_corners=False)
    # Reflection differs from a clamped edge only beyond it, and every device has it.
    images = grid_sample(pixels.permute(0, 3, 1, 2).float(), grid, padding_mode="reflection", align_corners=False)
    return images.permute(0, 2, 3, 1).contiguous()


def mixed(pixels: Tensor, targets: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Mixup or cutmix, at even odds, of each sample with its opposite in the batch."""
    if rng.random() < 0.5:
        other = 1 - rng.beta(MIXUP, MIXUP)
        pixels = pixels.float().lerp(pixels.flip(0).float(), other)
    else:
        side = pixels.shape[1]
        half = round(side * math.sqrt(1 - rng.beta(CUTMIX, CUTMIX)) / 2)
        rows, columns = (slice(max(0, centre - half), centre + half) for centre in rng.integers(side, size=2))
        patch, pixels = pixels[:, rows, columns].flip(0), pixels.clone()
        pixels[:, rows, columns] = patch
        other = patch.shape[1] * patch.shape[2] / side**2
    return pixels, targets.lerp(targets.flip(0), other)
