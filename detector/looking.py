"""Looks more closely where a detector is unsure, and says which of its boxes are worth a crop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from detector.boxes import NOTHING_FOUND, SEVERAL_ANIMALS, Find
from detector.merging import distinct
from detector.views import View

SMALL = 0.25  # a box's longer side, as a share of the photo's, below which zooming in shows the detector more
ZOOM_CONTEXT = 2.5
TILES_FROM = 1.3  # times the detector's side: in a smaller photo, tiles hold no detail that it has not seen
MOST_ANIMALS = 30


class Detector(Protocol):
    name: str
    side: int
    further_score: float

    @property
    def detect(self) -> Callable[[Sequence[View]], list[list[Find]]]: ...


def is_sure(finds: Sequence[Find]) -> bool:
    return any(find.doubt in (None, SEVERAL_ANIMALS) for find in finds)


def look_closer(detector: Detector, views: Sequence[View], found: list[list[Find]], tiles: bool) -> list[list[Find]]:
    """For each photo with no sure box: searches its tiles for a small subject, then zooms in on the best guess."""
    unsure = [index for index, finds in enumerate(found) if not is_sure(finds)]
    guesses = {index: found[index][:1] for index in unsure}
    tiled = [
        (index, tile)
        for index in unsure
        if tiles and max(views[index].photo.size) >= TILES_FROM * detector.side
        if all(guess.score < detector.further_score for guess in guesses[index])  # a fair guess needs no wider search
        for tile in views[index].tiles()
    ]
    for (index, _), finds in zip(tiled, detector.detect([tile for _, tile in tiled]), strict=True):
        guesses[index] = distinct(guesses[index] + finds)[:1]  # a tile may have cut the animal, so this is a guess only
    zooms = [
        (index, guess, views[index].zoomed(guess.box, ZOOM_CONTEXT))
        for index in unsure
        for guess in guesses[index]
        if max(guess.box.width, guess.box.height) < SMALL * max(views[index].photo.size)
    ]
    improved = list(found)
    for (index, guess, _), finds in zip(zooms, detector.detect([zoom for *_, zoom in zooms]), strict=True):
        improved[index] = distinct(found[index] + [find for find in finds[:1] if find.box.iou(guess.box) > 0.2])
    return improved


def worth_cropping(detector: Detector, view: View, finds: Sequence[Find]) -> list[Find]:
    """The best box, or else the whole frame; and each further animal. Any of several may be another species."""
    if not finds:
        return [Find(view.window, 0.0, detector.name, NOTHING_FOUND)]
    animals = [finds[0], *(find for find in finds[1:MOST_ANIMALS] if find.score >= detector.further_score)]
    return animals if len(animals) == 1 else [replace(find, doubt=find.doubt or SEVERAL_ANIMALS) for find in animals]
