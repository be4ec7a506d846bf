import json
import random
import tracemalloc

import numpy as np
import pytest
from PIL import ImageOps

import pipeline
from benchmarks.dedup_edits import EDITS
from pipeline.matching import matcher
from pipeline.stages.dedup import is_up_to_date
from pipeline.workspace import open_workspace

SPECIES = ["Aglais io", "Aglais urticae", "Pieris rapae"]


@pytest.mark.parametrize("collection", ["small", "large"])
def test_the_outcome_does_not_depend_on_the_order_of_ingest(new_album, drawn, request, collection):
    if collection == "large":
        request.getfixturevalue("large_collection")
    rng, photos = random.Random(0), []
    for seed in range(8):
        photos.append((f"{seed}", drawn(seed), SPECIES[seed % 3]))
        for name in rng.sample(list(EDITS), 2):
            photos.append((f"{seed} {name}", EDITS[name](drawn(seed), rng), SPECIES[(seed + (seed > 5)) % 3]))
    outcomes = []
    for batch in len(photos), 9, 5:
        album = new_album(f"by {batch}")
        rng.shuffle(photos)
        for start in range(0, len(photos), batch):
            for photo in photos[start : start + batch]:
                album.add(*photo)
            album.dedup()
        verdicts = {name: (row["status"], row["duplicate_group"]) for name, row in album.records().items()}
        outcomes.append((verdicts, album.sql("SELECT * FROM links ORDER BY 1, 2")))
    assert len(outcomes[0][1]) >= 14
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_second_run_does_nothing_and_a_new_photo_is_compared_only_with_its_match(album, drawn, monkeypatch):
    for seed in range(4):
        album.add(f"{seed}", drawn(seed))
        album.add(f"{seed} small", drawn(seed).resize((200, 160)))
    album.add("alone", drawn(9))
    assert album.dedup().searched == 9
    revisions = album.sql("SELECT * FROM revisions")
    assert pipeline.dedup(album.workspace).searched == 0
    assert album.sql("SELECT * FROM revisions") == revisions

    compared, compare = [], matcher.compare
    monkeypatch.setattr(matcher, "compare", lambda guesses: compared.append(guesses) or compare(guesses))
    album.add("alone, mirrored", ImageOps.mirror(drawn(9)))
    album.ingest()
    with open_workspace(album.workspace) as ws:
        assert not is_up_to_date(ws)
        assert pipeline.dedup(ws).searched == 1
        assert is_up_to_date(ws)
    assert len(compared) == 1


def test_a_review_leaves_the_tables_of_later_stages_untouched(album, drawn):
    album.add("one", drawn(0))
    album.dedup()
    written = "SELECT * FROM revisions WHERE name IN ('verdicts', 'pictures', 'links')"
    before = album.sql(written)
    album.review("one")
    pipeline.dedup(album.workspace)
    assert album.sql(written) == before


def test_a_renamed_photo_is_searched_for_in_its_new_species(album, drawn, large_collection):
    album.add("whole", drawn(0), "Aglais io")
    album.add("crop", drawn(0).crop((120, 0, 400, 224)), "Pieris rapae")
    assert album.dedup().kept == 2
    (album.workspace / "names.csv").write_text("name,species\nPieris rapae,Aglais io\n")
    assert pipeline.dedup(album.workspace).duplicates == 1


def test_a_photo_that_comes_back_meets_those_that_arrived_meanwhile(album, drawn):
    album.add("first", drawn(0), "Pieris rapae")
    album.dedup()
    (album.workspace / "names.csv").write_text("name,species\nPieris rapae,ignore\n")
    album.add("second", ImageOps.mirror(drawn(0)))
    assert album.dedup().photos == 1
    (album.workspace / "names.csv").unlink()
    assert pipeline.dedup(album.workspace).conflicts == 2


def test_an_interrupted_run_is_finished_by_the_next(album, drawn, large_collection, monkeypatch):
    for seed, species in enumerate(["Aglais io", "Pieris rapae"]):
        album.add(f"{seed}", drawn(seed), species)
        album.add(f"{seed} crop", drawn(seed).crop((120, 0, 400, 224)), species)
    searches = [matcher.wide_search]

    def once(*arguments):
        if not searches:
            raise KeyboardInterrupt
        return searches.pop()(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(matcher, "wide_search", once)
        album.dedup()
    result = pipeline.dedup(album.workspace)
    assert (result.searched, result.duplicates) == (2, 2)


@pytest.mark.parametrize("fingerprinted", [True, False])
@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_stored_photo_that_cannot_be_read_is_left_out_until_restored(album, drawn, capsys, harm, fingerprinted):
    source = album.add("large", drawn(0))
    album.add("small", drawn(0).resize((200, 160)))
    album.ingest()
    if not fingerprinted:
        album.sql("DELETE FROM fingerprints")
        album.sql("DELETE FROM sketches")
    stored = album.workspace / album.records()["large"]["path"]
    stored.unlink()
    if harm == "damaged":
        stored.write_bytes(source.read_bytes()[:3000])
    for _ in range(2):
        pipeline.dedup(album.workspace)
        assert album.statuses() == {"large": "rejected", "small": "kept"}
        assert stored.name in capsys.readouterr().err
    assert album.records()["large"]["reason"].startswith("stored file unreadable")
    stored.write_bytes(source.read_bytes())
    pipeline.dedup(album.workspace)
    assert album.statuses() == {"large": "kept", "small": "duplicate"}


def test_a_crowd_of_near_identical_files_is_one_group(album, drawn):
    for number in range(40):
        album.add(f"{number}", drawn(0).resize((200, 160)), quality=50 + number)
    assert album.dedup().kept == 1


def test_two_hundred_thousand_codes_half_of_them_equal_are_searched_in_bounded_memory():
    from pipeline.matching.compact_search import compact_search
    from pipeline.matching.proposals import Shelf

    codes = np.random.default_rng(0).integers(0, 256, (200_000, 4, 8), np.uint8)
    codes[..., 7] &= 127
    codes[::2] = codes[0]
    tracemalloc.start()
    hits = compact_search(Shelf(np.arange(len(codes)), np.ones(len(codes), bool), codes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(hits["guest"][hits["host"] == 0]) == set(range(2, len(codes), 2))
    assert peak < 200e6


def test_against_reports_the_overlap_with_another_set_and_stores_none_of_it(album, new_album, drawn, command):
    other = new_album("other")
    for seed in range(4):
        album.add(f"{seed}", drawn(seed))
    other.add("exact", drawn(0), "class_17")
    other.add("crop of ours", ImageOps.mirror(drawn(1)).crop((100, 40, 400, 300)), "class_17")
    other.add("ours is its thumbnail", drawn(2).resize((800, 640)), "class_3/[deep]")
    other.add("unrelated", drawn(7), "class_3")
    other.add("unrelated too", ImageOps.mirror(drawn(7)), "class_3")
    other.add("broken", b"<html>", "class_3")
    album.dedup()
    album.sql(
        """INSERT INTO samples (sample_id, photo_id, record_id, species, split, group_id)
           SELECT photo_id, photo_id, record_id, species, 'train', ''
           FROM record_state WHERE source_ref LIKE '%1.jpg'"""
    )
    revisions = album.sql("SELECT * FROM revisions")

    run = command("dedup", "--against", other.folder, "-w", album.workspace, "--json")
    overlap = json.loads(run.stdout)["overlap"]
    assert [(pair["source_ref"][-5:], pair["kind"], pair["split"]) for pair in overlap["pairs"]] == [
        ("1.jpg", "copy", "train"),
        ("0.jpg", "exact", None),
        ("2.jpg", "copy", None),
    ]
    assert "3 of 6 photos" in run.stderr
    assert "1 in train" in run.stderr
    assert "broken.jpg" in run.stderr
    assert album.sql("SELECT * FROM revisions") == revisions


def test_against_something_that_holds_no_photos_is_refused(album, drawn, tmp_path):
    path = album.add("one", drawn(0))
    album.ingest()
    (tmp_path / "empty").mkdir()
    for against, message in (
        (path, "not a folder"),
        (tmp_path / "typo", "not a folder"),
        (tmp_path / "empty", "no photos"),
    ):
        with pytest.raises(pipeline.UserError, match=message):
            pipeline.dedup(album.workspace, against=against)
