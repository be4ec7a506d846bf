import random

import numpy as np
import pandas as pd
import pytest
from PIL import ImageOps

import pipeline
from benchmarks import dedup_edits as edits
from pipeline.matching.geometry import WHOLE
from pipeline.matching.grouping import Copy, Pair, group_copies

SPECIES = ["Aglais io", "Vanessa atalanta", "Pieris rapae"]


def test_exact_copies_share_a_photo_and_the_manifest_says_which_record_stays(album, drawn):
    album.add("second", album.add("first", drawn(0)).read_bytes())
    album.add("other", drawn(1))
    result = album.dedup()
    assert (result.photos, result.kept, result.duplicates) == (3, 2, 1)
    manifest = pd.read_parquet(album.workspace / "manifests/photos.parquet").set_index("record_id")
    (_, dropped), *_ = manifest[manifest.status == "duplicate"].iterrows()
    kept = manifest.loc[dropped.reason.removeprefix("exact copy of ")]
    assert (kept.status, kept.photo_id, kept.duplicate_group) == ("kept", dropped.photo_id, dropped.duplicate_group)


WORSE = {
    "smaller": lambda photo, rng: photo.resize((280, 224)),
    "cropped and enlarged": lambda photo, rng: photo.crop((60, 40, 360, 280)).resize((450, 360)),
    "framed": lambda photo, rng: ImageOps.expand(photo, 40, "white"),
    "grey": edits.grey,
    "screenshot": edits.screenshot,
    "captioned": edits.captioned,
}


@pytest.mark.parametrize("edit", WORSE)
def test_the_original_is_kept_over_a_copy_that_is(album, drawn, edit):
    album.add("original", drawn(0), quality=80)
    album.add("copy", WORSE[edit](drawn(0), random.Random(0)), quality=95)
    album.dedup()
    assert album.statuses() == {"original": "kept", "copy": "duplicate"}


def test_a_large_crop_is_kept_over_a_thumbnail_of_the_whole(album, drawn):
    album.add("crop", drawn(0).crop((30, 20, 370, 300)))
    album.add("thumbnail", drawn(0).resize((125, 100)))
    album.dedup()
    assert album.statuses() == {"crop": "kept", "thumbnail": "duplicate"}


@pytest.mark.parametrize("freer", ["one", "same bytes", "recompressed"])
def test_of_equal_copies_the_one_with_the_freer_licence_is_kept(album, drawn, freer):
    album.add("same bytes", album.add("one", drawn(0)).read_bytes())
    album.add("recompressed", drawn(0), quality=60)
    album.ingest()
    record = album.records()[freer]["record_id"]
    album.sql("UPDATE records SET license = iif(record_id = ?, 'CC-BY-4.0', 'CC-BY-NC-4.0')", record)
    pipeline.dedup(album.workspace)
    assert album.sql("SELECT record_id FROM pictures") == [{"record_id": record}]


def test_a_better_copy_displaces_a_photo_unless_it_was_reviewed(album, drawn):
    for seed in range(2):
        album.add(f"small {seed}", drawn(seed).resize((200, 160)))
    album.dedup()
    album.review("small 1")
    for seed in range(2):
        album.add(f"large {seed}", drawn(seed))
    album.dedup()
    assert album.statuses() == {"small 0": "duplicate", "large 0": "kept", "small 1": "kept", "large 1": "duplicate"}


def test_two_reviewed_copies_both_stay_in_one_group(album, drawn):
    album.add("one", drawn(0))
    album.add("other", ImageOps.mirror(drawn(0)))
    album.ingest()
    album.review("one")
    album.review("other")
    assert pipeline.dedup(album.workspace).kept == 2
    assert album.groups() == [["one", "other"]]


def test_a_photo_that_a_person_calls_no_duplicate_is_kept_and_stays_linked(album, drawn):
    album.add("large", drawn(0))
    album.add("small", drawn(0).resize((200, 160)))
    album.dedup()
    decide = "INSERT INTO duplicate_decisions (decided_at, decided_by, photo_id, separate) VALUES ('', 'ann', ?, ?)"
    for separate, kept in (1, 2), (0, 1):
        album.sql(decide, album.records()["small"]["photo_id"], separate)
        assert pipeline.dedup(album.workspace).kept == kept
        assert album.links() == {("large", "small"): "copy"}


def test_one_picture_under_two_genera_is_a_conflict_until_the_names_are_merged(album, drawn, large_collection):
    album.add("large", drawn(0), SPECIES[0])
    album.add("small", ImageOps.mirror(drawn(0)).resize((224, 224)), SPECIES[1])
    assert album.dedup().conflicts == 2
    assert album.records()["small"]["reason"] == "filed under Aglais io and Vanessa atalanta"
    best = album.records()["large"]["photo_id"]
    assert album.sql("SELECT photo_id, conflict FROM pictures") == [{"photo_id": best, "conflict": 1}]

    (album.workspace / "names.csv").write_text(f"name,species\n{SPECIES[1]},{SPECIES[0]}\n")
    pipeline.dedup(album.workspace)
    assert album.statuses() == {"large": "kept", "small": "duplicate"}


def test_one_picture_under_many_species_is_a_placeholder(album, drawn):
    for number, species in enumerate(SPECIES):
        album.add(species, drawn(0).resize((400 - 50 * number, 320)), species)
    assert album.dedup().rejected == 3
    assert {row["reason"] for row in album.records().values()} == {"placeholder: one picture under 3 species"}
    assert album.sql("SELECT * FROM pictures") == []

    (album.workspace / "pipeline.toml").write_text("[dedup]\nplaceholder_species = 4\n")
    assert pipeline.dedup(album.workspace).conflicts == 3


def test_one_file_at_many_addresses_is_a_placeholder_but_not_one_in_many_folders(album, drawn):
    for number in range(10):
        album.add(f"{number}", drawn(0))
    assert album.dedup().kept == 1
    album.sql("UPDATE records SET source_ref = 'https://example.org/' || record_id")
    assert pipeline.dedup(album.workspace).rejected == 10


def test_a_copy_takes_the_place_of_a_photo_that_leaves(album, drawn):
    album.add("large", drawn(0))
    album.add("small", drawn(0).resize((200, 160)))
    album.dedup()
    album.sql("UPDATE records SET status = 'rejected' WHERE record_id = ?", album.records()["large"]["record_id"])
    assert pipeline.dedup(album.workspace).photos == 1
    assert album.statuses() == {"large": "rejected", "small": "kept"}


@pytest.mark.parametrize(("loss", "groups"), [(0.1, ["abcd"]), (0.9, ["ab", "cd"])])
def test_a_chain_of_strong_matches_is_one_group_and_of_weak_ones_is_not(loss, groups):
    copies = {name: Copy(1000, WHOLE, True, 0, -ord(name), False) for name in "abcd"}
    pairs = [Pair(a, b, loss, np.eye(3)) for a, b in ("ab", "bc", "cd")]
    assert ["".join(group) for group in group_copies(copies, pairs)] == groups


def test_two_shots_that_were_told_apart_are_not_fused_through_their_thumbnails():
    copies = {name: Copy(1000 if name in "ad" else 50, WHOLE, True, 0, -ord(name), False) for name in "abcd"}
    pairs = [Pair("a", "b", 0, np.eye(3)), Pair("b", "c", 0.9, np.eye(3)), Pair("c", "d", 0, np.eye(3))]
    groups = group_copies(copies, pairs, apart={("a", "c"), ("a", "d")})
    assert ["".join(group) for group in groups] == ["ab", "dc"]
