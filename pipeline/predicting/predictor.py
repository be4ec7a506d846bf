"""A loaded model, which names the animals in photos."""

import threading
from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from math import isnan
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError

from detector.boxes import DOUBTFUL_BOX, NOT_AN_ADULT, TEACHER_NAME, PixelBox
from detector.devices import Batcher, inference_precision, pick_device
from detector.views import View
from pipeline.console import say
from pipeline.cropping.cutting import cut_crop
from pipeline.cropping.storing import BATCH_PIXELS
from pipeline.images import UnreadableImage, open_image
from pipeline.predicting.answers import SURE, Animal, Prediction
from pipeline.predicting.finding import Finder, Found
from pipeline.predicting.model import Model
from pipeline.predicting.ranks import Ranks
from pipeline.sources.folder import storable
from pipeline.threads import ahead
from pipeline.training.classifier import load_classifier
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage

Named = tuple[str, View]  # what to call a photo, and the photo


class Predictor:
    """Safe for threads: they decode side by side, and take turns at the networks."""

    def __init__(self, model: Model, *, sure: float = SURE, whole: bool = False) -> None:
        if not whole and (note := model.slow_search_note()):
            say(note)
        self.model, self.sure, self._device = model, sure, pick_device()
        try:
            self.classifier = load_classifier(model.classifier).to(self._device)
            self.finder = Finder(model, self._device, whole=whole)
        except (SafetensorError, JSONDecodeError) as error:
            raise UserError(
                f"The files of the model {model.name} are damaged ({error}). Copy or restore them."
            ) from error
        self._ranks = Ranks({species: model.lineages.get(species, Lineage()) for species in self.classifier.species})
        self._batch_size = 8 if self._device.type == "cpu" else 64
        self._classify = Batcher(self._probabilities, self._batch_size)
        self._turn = threading.Lock()

    def warm_up(self) -> None:
        """Loads and runs every network now, so that the first photo is not the slowest."""
        view = self._view(Image.new("RGB", (64, 64)))
        self._name([("", view)])
        self._classify([self._as_in_training(view.photo, (0, 0, 64, 64))])

    def name_photo(self, photo: Image.Image, file: str = "") -> Prediction:
        """`photo` is upright RGB, as `pipeline.images.open_image` gives it."""
        return self._name([(file, self._view(photo))])[0]

    def name_files(self, files: Sequence[Path]) -> Iterator[Prediction]:
        """In order. Threads decode the next photos meanwhile."""

        def load(path: Path) -> Named | Prediction:
            try:
                return storable(str(path)), self._view(open_image(path))
            except UnreadableImage as error:
                return Prediction(storable(str(path)), "unreadable", str(error))

        batch: list[Named] = []
        for loaded in ahead(load, files):
            if isinstance(loaded, Prediction):
                yield from [*self._name(batch), loaded]
                batch = []
                continue
            batch.append(loaded)
            if len(batch) == self._batch_size or sum(view.window.area for _, view in batch) > BATCH_PIXELS / 2:
                yield from self._name(batch)
                batch = []
        yield from self._name(batch)

    def _view(self, photo: Image.Image) -> View:
        view = View(photo, self.model.cutting.target)
        if self.finder.student:
            view.pixels(self.finder.student.side)
        return view

    def _name(self, photos: Sequence[Named]) -> list[Prediction]:
        views = [view for _, view in photos]
        with self._turn:
            found = self.finder.find(views)
        boxes = [
            (view.photo, each.box) for view, own in zip(views, found, strict=True) for each in own if not each.doubt
        ]
        crops = [self._as_in_training(*boxed) for boxed in boxes]
        with self._turn:
            answers = iter(self._classify(crops))
        predictions = []
        for (file, view), own in zip(photos, found, strict=True):
            if animals := [self._animal(each, next(answers)) for each in own if not each.doubt]:
                predictions.append(Prediction(file, "named", None, *view.photo.size, animals))
            else:
                predictions.append(Prediction(file, "no animal", _why_none(own), *view.photo.size))
        return predictions

    def _animal(self, found: Found, probabilities: NDArray[np.float64]) -> Animal:
        score = None if isnan(found.find.score) else round(found.find.score, 6)
        naming = self._ranks.name(probabilities, self.sure)
        return Animal(found.box, *naming, self.finder.is_familiar(found), found.find.detector, score)

    def _as_in_training(self, photo: Image.Image, box: PixelBox) -> NDArray[np.uint8]:
        """Cut with the margin, stored as JPEG, and decoded at a reduced scale: each of these shifts the answer."""
        preparing, stored = self.classifier.preprocessing, cut_crop(photo, box, self.model.cutting.margin)
        return preparing.pixels(open_image(stored, at_least=preparing.decoded_side))

    @torch.inference_mode()
    def _probabilities(self, crops: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float64]]:
        with inference_precision(self._device):
            logits = self.classifier(torch.from_numpy(np.stack(crops)).to(self._device)).logits
        return list((logits.cpu().double() / self.classifier.temperature).softmax(1).numpy())


def _why_none(turned_down: Sequence[Found]) -> str | None:
    if any(each.doubt == NOT_AN_ADULT for each in turned_down):
        return "it may be an egg, a larva or a pupa"
    if any(each.find.detector == TEACHER_NAME and each.find.doubt != DOUBTFUL_BOX for each in turned_down):
        return "there is something, but it is unlike the training crops"
    return None
