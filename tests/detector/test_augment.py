import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from detector.augment import Lesson, training_example
from detector.boxes import Box
from detector.checking import NEVER_SURE, hold_out, lowest_trusted_score
from detector.trimming import trimmed


def white_patch_on_black(side):
    photo = Image.new("RGB", (500, 300))
    photo.paste("white", (300, 60, 450, 180))
    return photo


@given(st.integers(0, 10**6))
def test_boxes_follow_the_animal_through_every_change(seed):
    lesson = Lesson(white_patch_on_black, (Box(0.6, 0.2, 0.9, 0.6),), "one")
    pixels, boxes = training_example([lesson], 0, 160, seed)
    bright, boxed = pixels.mean(2) > 100, np.zeros((160, 160), bool)
    for box in boxes:
        x0, y0, x1, y1 = box.in_whole_pixels((160, 160))
        assert bright[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].all()
        boxed[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = True
    assert (bright & ~boxed).mean() < 0.05  # a sliver at the edge of a window of plants


def test_an_observation_is_never_on_both_sides_of_the_check():
    lessons = [Lesson(None, (Box(0, 0, 1, 1),) if number % 7 else (), str(number // 3)) for number in range(300)]
    train, held_out = hold_out(lessons)
    assert len(train) + len(held_out) == 300 and len(held_out) == 36
    assert not {lesson.group for lesson in train} & {lesson.group for lesson in held_out}


def test_confident_mistakes_raise_the_bar_of_trust():
    right = [(0.99, True)] * 10 + [(0.92, True)] * 5
    assert lowest_trusted_score([*right, (0.5, False)]) == 0.9
    assert lowest_trusted_score([*right, (0.95, False), (0.93, False)]) == 0.99
    assert lowest_trusted_score([(0.99, False), (0.95, True)]) == NEVER_SURE


def test_the_strip_that_holds_only_antennae_is_cut_from_the_teachers_box_alone():
    photo = Image.new("RGB", (400, 320), "#508030")
    ImageDraw.Draw(photo).ellipse((100, 140, 300, 260), "#c05020")
    ImageDraw.Draw(photo).line((200, 140, 220, 80), "black")
    box = Box(100 / 400, 80 / 320, 300 / 400, 260 / 320)
    (cut,) = trimmed(Lesson(lambda side: photo, (box,), "", has_antennae=True)).boxes
    assert 115 < cut.y0 * 320 < 140
    assert cut._replace(y0=box.y0) == pytest.approx(box)
    assert trimmed(Lesson(lambda side: photo, (box,), "")).boxes == (box,)
