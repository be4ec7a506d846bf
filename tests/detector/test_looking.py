import numpy as np
import pytest
import torch
from PIL import Image

from detector.boxes import DOUBTFUL_BOX, NOTHING_FOUND, SEVERAL_ANIMALS, Box, Find
from detector.devices import Batcher, pick_device
from detector.looking import look_closer, worth_cropping
from detector.merging import distinct
from detector.scoring import score_boxes
from detector.targets import ANY_INSECT, animal_of
from detector.views import View
from pipeline import UserError


class WhiteSpotFinder:
    """Sees a spot from 3 pixels wide, and is sure of it from 20."""

    name, side, further_score = "spots", 100, 0.5

    def detect(self, views):
        return [self.find(view) for view in views]

    def find(self, view):
        rows, columns = np.nonzero(view.pixels(self.side)[..., 0] > 128)
        if not len(rows) or (width := np.ptp(columns) + 1) < 3:
            return []
        box = view.to_photo([columns.min() / 100, rows.min() / 100, (columns.max() + 1) / 100, (rows.max() + 1) / 100])
        return [Find(box, min(width / 20, 1), self.name, None if width >= 20 else DOUBTFUL_BOX)]


def photo_with_spot(box):
    photo = Image.new("RGB", (1000, 800))
    photo.paste("white", box)
    return View(photo, ANY_INSECT)


@pytest.mark.parametrize(("spot", "needs_tiles"), [((700, 600, 760, 650), False), ((980, 0, 1000, 20), True)])
def test_a_small_subject_is_found_by_looking_closer(spot, needs_tiles):
    finder, views = WhiteSpotFinder(), [photo_with_spot(spot)]
    first = finder.detect(views)
    assert all(find.doubt for find in first[0])
    assert bool(look_closer(finder, views, first, tiles=False)[0]) != needs_tiles
    (find,) = look_closer(finder, views, first, tiles=True)[0]
    assert find.doubt is None and find.box.iou(Box(*spot)) > 0.85


def test_a_wing_is_no_second_animal_but_a_neighbour_is():
    whole, wing, neighbour = Box(0, 0, 100, 100), Box(0, 0, 45, 100), Box(80, 0, 180, 100)
    kept = distinct([Find(wing, 0.7, ""), Find(whole, 0.9, ""), Find(neighbour, 0.8, "")])
    assert [tuple(find.box) for find in kept] == [pytest.approx(whole), pytest.approx(neighbour)]


def test_each_animal_gets_a_crop_and_an_empty_photo_its_frame():
    finder, view = WhiteSpotFinder(), photo_with_spot((0, 0, 1, 1))
    finds = [Find(Box(0, 0, 9, 9), score, "spots") for score in (0.9, 0.6, 0.4)]
    assert [find.doubt for find in worth_cropping(finder, view, finds)] == [SEVERAL_ANIMALS] * 2
    assert worth_cropping(finder, view, finds[::2]) == finds[:1]
    assert worth_cropping(finder, view, []) == [Find(Box(0, 0, 1000, 800), 0, "spots", NOTHING_FOUND)]


@pytest.mark.parametrize(
    ("order", "family", "animal"),
    [
        ("Lepidoptera", "Hesperiidae", "butterfly"),
        ("Lepidoptera", "Noctuidae", "moth"),
        ("Coleoptera", "Coccinellidae", "beetle"),
        ("Odonata", None, "dragonfly"),
        (None, None, "insect"),
    ],
)
def test_the_target_follows_the_lineage(order, family, animal):
    assert animal_of(order, family) == animal


def test_average_precision_of_a_case_worked_by_hand():
    box = Box(0, 0, 100, 100)
    exact, loose = Find(box, 0.9, ""), Find(Box(0, 0, 100, 62), 0.8, "")
    scores = score_boxes([[exact], [loose], []], [[box], [box], []])
    assert (scores.ap50, scores.top_iou50, scores.top_iou75) == (pytest.approx(1), 1, 0.5)
    assert scores.ap75 == pytest.approx(51 / 101)  # half of COCO's 101 recall points
    assert score_boxes([[]], [[box]]).ap == 0


def test_a_batch_too_large_for_the_device_is_halved_and_nothing_is_lost():
    def double(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return [2 * item for item in batch]

    batcher = Batcher(double, 16)
    assert batcher(list(range(20))) == list(range(0, 40, 2))
    assert batcher.size == 2


def test_a_device_that_is_not_there_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("PIPELINE_DEVICE", "cuda:77")
    with pytest.raises(UserError, match="PIPELINE_DEVICE=cuda:77"):
        pick_device()
