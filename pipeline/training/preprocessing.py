"""How a crop becomes a network's input when it is scored. It travels with the weights, and needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipeline.stored_images import open_stored

CENTRE = 224 / 256  # the share of each side that the paper's crop keeps


@dataclass(frozen=True)
class Preprocessing:
    side: int
    centre: float  # the share of each side that is kept
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def decoded_side(self) -> int:
        """The `at_least` with which a crop's file is opened."""
        return round(self.side / self.centre)

    def stored(self, path: Path) -> NDArray[np.uint8]:
        """The `pixels` of a workspace's crop."""
        return self.pixels(open_stored(path, at_least=self.decoded_side))

    def pixels(self, crop: Image.Image) -> NDArray[np.uint8]:
        """[side, side, 3]: the centre of the crop, stretched to a square."""
        edge = (1 - self.centre) / 2
        window = (edge * crop.width, edge * crop.height, (1 - edge) * crop.width, (1 - edge) * crop.height)
        return np.asarray(crop.resize((self.side, self.side), Image.Resampling.BILINEAR, window))
