"""Finds the animals in new photos as `crop` would: a detector proposes, and likeness to the training crops decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from detector.boxes import NOTHING_FOUND, Box, Find, PixelBox
from detector.devices import Batcher
from detector.looking import Detector, look_closer, worth_cropping
from detector.student import Student
from detector.views import View
from pipeline.cropping.cutting import with_margin
from pipeline.cropping.jobs import WHOLE
from pipeline.cropping.likeness import LEEWAY, likeness, likeness_bar, remaining_doubt, unit
from pipeline.embedder import Embedder, pretrained_network
from pipeline.embeddings import BACKBONE, SIDE
from pipeline.predicting.model import Model

FAR_BELOW = 0.15  # the bar: even a photo that is said to be a crop then shows no such animal
# For a model whose photos were taken whole:
LARGER = 1.25  # a photo up to so many times their size may be a crop like them,
TYPICAL_SHARE = 0.95  # and is taken for one, with no search, if it is as alike as this share of them
FILLS = 0.4  # a lone animal whose box covers this share of the photo needs no cutting out


@dataclass(frozen=True)
class Found:
    find: Find
    box: PixelBox
    likeness: float
    doubt: str | None  # None for an animal


class Finder:
    def __init__(self, model: Model, device: torch.device, *, whole: bool) -> None:
        """With `whole`, no photo is searched."""
        self._cutting, self._whole = model.cutting, whole
        if model.embedder:
            network = timm.create_model(BACKBONE, num_classes=0)
            network.load_state_dict(load_file(model.embedder))
        self.embedder = Embedder(network if model.embedder else pretrained_network(), device)
        self._describe: Batcher[NDArray[np.uint8], NDArray[np.float16]] = Batcher(
            lambda crops: list(self.embedder.describe(crops)), self.embedder.batch_size
        )
        self.references = unit(model.references)
        self.bar = likeness_bar(self.references)
        self._typical = max(self.bar, float(np.quantile(likeness(self.references, self.references), 1 - TYPICAL_SHARE)))
        self.student = Student.load(model.detector, device) if model.detector and not whole else None
        self._with_teacher = model.with_teacher
        self._teacher: Detector | None = None
        self._teacher_source = device, model.teacher

    @property
    def teacher(self) -> Detector:
        """Loaded only when a photo needs it."""
        from detector.teacher import Teacher

        self._teacher = self._teacher or Teacher(*self._teacher_source)
        return self._teacher

    def is_familiar(self, found: Found) -> bool:
        return not found.likeness < self.bar - LEEWAY

    def find(self, views: Sequence[View]) -> list[list[Found]]:
        """Each photo's boxes, best first: its animals, and the guesses that were turned down."""
        found: dict[View, list[Found]] = {view: [] for view in views}
        largest = LARGER * (self._cutting.whole_up_to or 0)
        frames = self._frames([view for view in views if self._whole or max(view.photo.size) <= largest])
        if self._whole:
            return [[] if frames[view].likeness < self.bar - FAR_BELOW else [frames[view]] for view in views]
        found |= {view: [frame] for view, frame in frames.items() if frame.likeness >= self._typical}

        def unsolved() -> list[View]:
            return [view for view in views if all(each.doubt for each in found[view])]

        if self.student and (todo := unsolved()):
            found |= self._judge(self.student, todo, look_closer(self.student, todo, self.student.detect(todo), True))
        if self._with_teacher and (todo := unsolved()):
            guesses = dict(zip(todo, self.teacher.detect(todo), strict=True))
            found |= self._judge(self.teacher, todo, list(guesses.values()))
            todo = unsolved()  # a Faster R-CNN has searched the tiles already
            closer = look_closer(self.teacher, todo, [guesses[view] for view in todo], tiles=not self.student)
            found |= self._judge(self.teacher, todo, closer)
        if self._cutting.whole_up_to:
            found |= {view: self._whole_if_a_crop(view, found[view], frames.get(view)) for view in views}
        return list(found.values())

    def _whole_if_a_crop(self, view: View, found: list[Found], frame: Found | None) -> list[Found]:
        """The model learnt from whole photos, so one that is a crop already is not cut again.

        `frame` is given if the photo is no larger than those.
        """
        animals = [each for each in found if not each.doubt]
        if len(animals) > 1 or (animals and Box(*animals[0].box).area < FILLS * view.window.area):
            return found
        if animals:
            return [frame] if frame else found
        frame = frame or self._frames([view])[view]
        return [frame] if frame.likeness >= self.bar else found

    def _frames(self, views: Sequence[View]) -> dict[View, Found]:
        frames = self._compare([(view, Find(view.window, nan, WHOLE)) for view in views])
        return dict(zip(views, frames, strict=True))

    def _judge(self, detector: Detector, views: Sequence[View], finds: list[list[Find]]) -> dict[View, list[Found]]:
        boxes = [
            (view, find)
            for view, own in zip(views, finds, strict=True)
            for find in worth_cropping(detector, view, own)
            if find.doubt != NOTHING_FOUND
        ]
        judged: dict[View, list[Found]] = {view: [] for view in views}
        for (view, _), found in zip(boxes, self._compare(boxes), strict=True):
            judged[view].append(found)
        return judged

    def _compare(self, boxes: Sequence[tuple[View, Find]]) -> list[Found]:
        if not boxes:
            return []
        corners = [find.box.in_whole_pixels(view.photo.size) for view, find in boxes]
        # Straight from the photo: only the classifier needs the very bytes that `crop` would have stored.
        crops = [
            View(view.photo, view.target, Box(*with_margin(box, self._cutting.margin, view.photo.size))).pixels(SIDE)
            for (view, _), box in zip(boxes, corners, strict=True)
        ]
        measured = likeness(unit(np.stack(self._describe(crops))), self.references).tolist()
        return [
            Found(find, box, alike, remaining_doubt(find.doubt, find.detector, find.score, alike, self.bar))
            for (_, find), box, alike in zip(boxes, corners, measured, strict=True)
        ]
