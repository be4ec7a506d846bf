"""The dataset for a training loop of one's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pipeline.releases import release_dataset
from pipeline.sources.record import SPLITS
from pipeline.stages.split import current_dataset
from pipeline.workspace import WorkspaceLike, open_workspace
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from PIL import Image

    from pipeline.exporting.torch_dataset import CropDataset


def load_dataset(
    split: str = "train",
    *,
    workspace: WorkspaceLike = None,
    release: str | None = None,
    transform: Callable[[Image.Image], Any] | None = None,
    side: int = 224,
) -> CropDataset:
    """One split of the dataset, brought up to date, or of a release, as a torch Dataset of (image, labels by rank).

    `transform` is given each crop as a PIL image. With none, an image is a [3, side, side] tensor from 0 to 1.
    """
    if split not in SPLITS:
        raise UserError(f"There is no split '{split}'. Choose train, val or test.")
    if side < 1:
        raise UserError(f"side is a number of pixels, such as 224, and cannot be {side}.")
    with open_workspace(workspace, lock=False) as ws:
        path = current_dataset(ws) if release is None else release_dataset(ws.root, release)
    from pipeline.exporting.torch_dataset import CropDataset

    return CropDataset(ws.root, path, SPLITS[split], side, transform)
