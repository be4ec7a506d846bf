import cv2
import numpy as np
import pytest

from pipeline.matching import screening
from pipeline.matching.codes import compact_codes, turned_compact
from pipeline.matching.compact_search import compact_search
from pipeline.matching.geometry import TURNS, inverse, pixels_of
from pipeline.matching.proposals import Shelf
from pipeline.matching.views import SIDE, resized
from pipeline.matching.wide_search import FULL_EFFORT, effort_for, wide_search


def _view(image):
    return resized(np.asarray(image.convert("L")), SIDE, SIDE)


def _turn(view, turn):
    to_unit = pixels_of(view.shape)
    return cv2.warpAffine(view, (inverse(to_unit) @ inverse(TURNS[turn]) @ to_unit)[:2], (SIDE, SIDE))


@pytest.mark.parametrize("turn", range(8))
def test_turning_a_code_gives_the_code_of_the_turned_picture(drawn, turn):
    view = _view(drawn(0))
    upright, turned = compact_codes(np.array([view, _turn(view, turn)]))[:, 0]
    assert turned_compact(upright)[turn].tolist() == turned.tolist()


@pytest.mark.parametrize("turn", range(8))
def test_the_compact_search_gives_the_same_hit_whichever_photo_is_new(drawn, turn):
    square = _turn(_view(drawn(0).crop((58, 0, 342, 320))), turn)
    codes = compact_codes(np.array([_view(drawn(0)), square]))
    hits = [
        compact_search(Shelf(np.arange(2), np.array(new, bool), codes)).tolist() for new in ((1, 1), (1, 0), (0, 1))
    ]
    assert len(hits[0]) == 1
    assert hits[0] == hits[1] == hits[2]


def test_the_effort_for_a_huge_species_still_finds_mirrored_crops(drawn):
    crops = [drawn(seed).crop((70, 10, 390, 266)) for seed in range(8)]
    pixels = np.array([_view(drawn(seed)) for seed in range(8)] + [_turn(_view(crop), 1) for crop in crops])
    hits = wide_search(Shelf(np.arange(16), np.ones(16, bool), compact_codes(pixels)), pixels, effort_for(12_000))
    assert {(seed, seed + 8) for seed in range(8)} <= set(hits[["host", "guest"]].tolist())


@pytest.mark.parametrize("new", [[0], [9], [2, 3, 12]])
def test_screening_the_old_views_changes_no_hit(drawn, monkeypatch, new):
    crops = [drawn(seed).crop((40 + 10 * seed, 10, 390, 266)) for seed in range(8)]
    pixels = np.array([_view(drawn(seed)) for seed in range(8)] + [_turn(_view(crop), 1) for crop in crops])
    shelf = Shelf(np.arange(16), np.isin(np.arange(16), new), compact_codes(pixels))
    screened = wide_search(shelf, pixels, FULL_EFFORT)
    assert len(screened) >= len(new)
    assert screening.within_reach(pixels, shelf.new, FULL_EFFORT.least_cosine).sum() < 12
    monkeypatch.setattr(screening, "MOST_NEW", 0)
    assert wide_search(shelf, pixels, FULL_EFFORT).tolist() == screened.tolist()
