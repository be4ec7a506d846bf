"""What a detector is shown: a decoded photo or a window of one, and what to look for in it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from detector.boxes import Box
from detector.targets import Target


class View:
    def __init__(self, photo: Image.Image, target: Target, window: Box | None = None) -> None:
        self.photo, self.target = photo, target
        self.window = window or Box(0, 0, *photo.size)
        self._pixels: dict[int, NDArray[np.uint8]] = {}

    def pixels(self, side: int) -> NDArray[np.uint8]:
        """[side, side, 3]: the window stretched to a square. Kept, so that a loading thread can make it beforehand."""
        if side not in self._pixels:
            square = self.photo.resize((side, side), Image.Resampling.BICUBIC, self.window, reducing_gap=2)
            self._pixels[side] = np.asarray(square)
        return self._pixels[side]

    def to_photo(self, fractions: list[float]) -> Box:
        """A box given as fractions of this window, in the photo's pixels."""
        x0, y0, x1, y1 = fractions
        left, top, width, height = self.window.x0, self.window.y0, self.window.width, self.window.height
        return Box(left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height).within(self.window)

    def zoomed(self, box: Box, context: float) -> "View":
        """A square around the box, `context` times its longer side, moved and cut to lie inside the photo."""
        side = max(box.width, box.height, 8) * context
        width, height = min(side, self.photo.width), min(side, self.photo.height)
        x0 = min(max((box.x0 + box.x1 - width) / 2, 0), self.photo.width - width)
        y0 = min(max((box.y0 + box.y1 - height) / 2, 0), self.photo.height - height)
        return View(self.photo, self.target, Box(x0, y0, x0 + width, y0 + height).within(Box(0, 0, *self.photo.size)))

    def tiles(self, share: float = 0.6) -> list["View"]:
        """Four overlapping corners, each `share` of the photo's width and height."""
        width, height = self.photo.size
        spans = [(0.0, share), (1 - share, 1.0)]
        return [
            View(self.photo, self.target, Box(x0 * width, y0 * height, x1 * width, y1 * height))
            for y0, y1 in spans
            for x0, x1 in spans
        ]
