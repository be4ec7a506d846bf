import numpy as np
import pytest

from pipeline.matching import code_index
from pipeline.matching.code_index import CodeIndex


@pytest.mark.parametrize("key_count", [3, 40, 5000], ids=["long lists", "middling lists", "mostly empty lists"])
@pytest.mark.parametrize("key_type", [np.uint16, np.int64])
def test_the_index_finds_what_comparing_all_pairs_finds(key_count, key_type, monkeypatch):
    monkeypatch.setattr(code_index, "CODES_PER_PIECE", 256)
    rng = np.random.default_rng(key_count)
    codes, asking = (rng.integers(0, 2**64, count, np.uint64) for count in (301, 200))
    keys = rng.integers(0, key_count, (len(codes), 2)).astype(key_type)
    first = rng.integers(0, key_count, len(asking))
    last = np.minimum(first + rng.integers(0, 3, len(asking)), key_count - 1)

    distances = np.bitwise_count(asking[:, None] ^ codes)
    met = (first[:, None, None] <= keys) & (keys <= last[:, None, None]) & (distances <= 30)[..., None]
    expected = [(asker, entry, distances[asker, entry]) for asker, entry, _ in np.argwhere(met)]
    pieces = CodeIndex(keys, codes, key_count).near(asking, first, last, 30)
    assert expected
    assert sorted(hit for piece in pieces for hit in zip(*piece, strict=True)) == expected


def test_an_empty_index_finds_nothing():
    index = CodeIndex(np.empty((0, 3), int), np.empty(0, np.uint64), 8)
    assert not list(index.near(np.zeros(2, np.uint64), np.array([0, 1]), np.array([7, 1]), 64))
