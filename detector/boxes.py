"""Boxes, and what a detector found. No torch here: the command line imports this."""

from dataclasses import dataclass
from typing import NamedTuple

TEACHER_NAME = "owlvit-base-patch32"
NOTHING_FOUND = "no box"
DOUBTFUL_BOX = "doubtful box"
NOT_AN_ADULT = "not an adult"
SEVERAL_ANIMALS = "several animals"

PixelBox = tuple[int, int, int, int]  # x0, y0, x1, y1 in the upright photo; x1 and y1 are exclusive


class Box(NamedTuple):
    """Corners in pixels of the upright photo."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def within(self, other: "Box") -> "Box":
        """The part of this box that lies in the other."""
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def iou(self, other: "Box") -> float:
        shared = self.within(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def overlap(self, other: "Box") -> float:
        """The share of the smaller box that the larger covers."""
        shared = self.within(other).area
        return shared / min(self.area, other.area) if shared else 0.0

    def in_whole_pixels(self, size: tuple[int, int]) -> PixelBox:
        """At least one pixel wide and high, inside a photo of this size."""
        x0, y0 = min(max(round(self.x0), 0), size[0] - 1), min(max(round(self.y0), 0), size[1] - 1)
        return x0, y0, min(max(round(self.x1), x0 + 1), size[0]), min(max(round(self.y1), y0 + 1), size[1])


@dataclass(frozen=True)
class Find:
    box: Box
    score: float
    detector: str
    doubt: str | None = None  # why a person should look; None when the detector is sure
