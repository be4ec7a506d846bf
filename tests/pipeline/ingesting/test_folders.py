import os
import shutil
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from pipeline.ingesting import copying
from tests.servers.pictures import picture


@pytest.fixture
def photos(write, tmp_path):
    for name in ("Vanessa cardui/1.jpg", "Vanessa cardui/2.JPG", "Pieris_rapae/1.jpg"):
        write(f"photos/{name}")
    return tmp_path / "photos"


def test_folders_named_by_species_are_copied_byte_for_byte(photos, manifest):
    result = pipeline.ingest(photos)
    assert (result.new, result.stored, result.species) == (3, 3, 2)
    for row in manifest():
        copy = Path("dataset", row["path"])
        assert copy.read_bytes() == Path(row["source_ref"]).read_bytes()
        assert not copy.samefile(row["source_ref"])
        assert (row["status"], row["width"], row["height"]) == ("kept", 64, 48)
        assert row["phash"]


def test_a_second_ingest_reads_no_photo_and_writes_no_row(photos, write, revisions, monkeypatch):
    write("photos/Vanessa cardui/broken.jpg", "<html>")
    pipeline.ingest("photos")
    before = revisions()
    monkeypatch.setattr(copying, "_copy", lambda *job: pytest.fail("a photo was read"))
    assert pipeline.ingest("photos").new == pipeline.ingest().new == 0
    assert revisions() == before


def test_a_changed_file_is_noticed_even_with_its_old_date(photos, manifest):
    pipeline.ingest(photos)
    path = photos / "Pieris_rapae/1.jpg"
    original, status = path.read_bytes(), path.stat()
    path.write_bytes(picture("edited"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert pipeline.ingest(photos).new == 1
    assert [row["reason"] for row in manifest(status="rejected")] == [copying.CHANGED]
    path.write_bytes(original)
    assert pipeline.ingest(photos).stored == 3
    assert Path("dataset", manifest(species="Pieris rapae", status="kept")[0]["path"]).read_bytes() == original


def test_a_file_that_cannot_be_read_just_now_keeps_its_stored_copy(photos):
    pipeline.ingest(photos)
    for name in ("1.jpg", "new.jpg"):
        (photos / "Pieris_rapae" / name).unlink(missing_ok=True)
        (photos / "Pieris_rapae" / name).symlink_to("unplugged.jpg")
    result = pipeline.ingest(photos)
    assert (result.stored, result.failed) == (3, {"cannot be read": 1})


def test_a_touched_file_outdates_nothing(photos, revisions):
    pipeline.ingest(photos)
    before = revisions()["records"]
    os.utime(photos / "Pieris_rapae/1.jpg", (1, 1))
    pipeline.ingest(photos)
    assert revisions()["records"] == before


def test_a_photo_moved_to_the_right_species_leaves_the_wrong_one(photos, manifest):
    pipeline.ingest(photos)
    (photos / "Vanessa cardui/2.JPG").rename(photos / "Pieris_rapae/2.JPG")
    pipeline.ingest(photos)
    assert [row["species"] for row in manifest(status="kept")] == ["Pieris rapae", "Pieris rapae", "Vanessa cardui"]


def test_a_deleted_original_stays_and_is_mentioned(photos):
    pipeline.ingest(photos)
    (photos / "Vanessa cardui/2.JPG").unlink()
    result = pipeline.ingest(photos)
    assert result.stored == 3
    assert "1 photo no longer in photos" in result.summary()


def test_ids_depend_on_neither_order_nor_place(photos, manifest, tmp_path):
    pipeline.ingest(photos, workspace="one")
    elsewhere = shutil.copytree(photos, tmp_path / "disk/copy")
    pipeline.ingest(elsewhere / "Vanessa cardui", workspace="two")
    pipeline.ingest(str(elsewhere / "Pieris_rapae"), workspace="two")
    pipeline.ingest(elsewhere, workspace="two")
    assert [row["record_id"] for row in manifest("one")] == [row["record_id"] for row in manifest("two")]


def test_a_folder_that_has_moved_is_not_doubled(photos, manifest):
    pipeline.ingest(photos)
    assert pipeline.ingest(photos.rename("archive")).stored == 3
    assert all("archive" in row["source_ref"] for row in manifest())


def test_a_workspace_inside_the_folder_is_not_ingested(photos):
    pipeline.ingest(photos, workspace=photos / "dataset")
    assert pipeline.ingest(photos, workspace=photos / "dataset").stored == 3
    assert pipeline.ingest(photos, workspace="another").stored == 3


def test_the_users_folder_is_never_taken_for_the_workspaces_own(photos, tmp_path):
    with pytest.raises(UserError, match="keeps its own files"):
        pipeline.ingest(photos, workspace=".")
    assert list(tmp_path.iterdir()) == [photos]


def test_hidden_and_other_files_are_not_photos_but_a_photo_needs_no_extension(photos, write):
    for name in ("._1.jpg", ".cache/1.jpg", "@eaDir/1.jpg", "Thumbs.db", "raw.NEF", "no extension", "odd.dat"):
        write(f"photos/Pieris_rapae/{name}")
    write("photos/Pieris_rapae/notes.txt", "seen in June")
    (photos / "Pieris_rapae/loop").symlink_to(photos)
    result = pipeline.ingest(photos)
    assert (result.stored, result.rejected) == (5, {})
    assert "1 camera RAW file" in result.summary()


def test_a_name_that_is_not_utf8_is_ingested(photos):
    try:
        (photos / "Pieris_rapae" / os.fsdecode(b"\xe9t\xe9.jpg")).write_bytes(picture(0))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert pipeline.ingest(photos).stored == 4
    assert pipeline.ingest(photos).new == 0


def test_bad_files_get_a_row_with_the_reason_and_the_rest_goes_on(photos, write, manifest):
    whole = picture(0, (400, 300))
    write("photos/Pieris_rapae/a-half.jpg", whole[: len(whole) // 2])
    write("photos/Pieris_rapae/b-page.jpg", "<!DOCTYPE html><p>Gone")
    write("photos/Pieris_rapae/c-empty.png", b"")
    write("photos/Pieris_rapae/d-wide.jpg", picture(1, (2000, 1000)))
    write("photos/Pieris_rapae/e-heavy.jpg", whole + bytes(2_000_000))
    write("photos/Pieris_rapae/f-really-png.jpg", picture(2, format="PNG"))
    write("photos/stray.jpg")
    write("dataset/pipeline.toml", "[ingest]\nmax_megapixels = 1\nmax_megabytes = 1")
    assert pipeline.ingest(photos).stored == 4
    assert [row["reason"] for row in manifest(status="rejected")] == [
        *("truncated", "not an image: a web page or other markup", "not an image: an empty file"),
        *("over the limit of 1 megapixels", "over the limit of 1 MB", "in no species' folder"),
    ]
    assert manifest(status="kept")[1]["path"].endswith(".png")
    write("dataset/pipeline.toml", "")
    assert pipeline.ingest(photos).new == 2


@pytest.mark.parametrize(
    "path",
    [
        "Nymphalidae/Vanessa/Vanessa cardui/1.jpg",
        "Nymphalidae/Vanessa/cardui/1.jpg",
        "012.Vanessa_cardui/upper side/1.jpg",
        "Summer trips/vanessa cardui/male/1.jpg",
        "train/Vanessa cardui (Linnaeus, 1758)/1.jpg",
    ],
)
def test_the_species_is_found_among_nested_folders(path, write, manifest):
    write(f"My photos/{path}")
    pipeline.ingest("My photos")
    assert [(row["species"], row["given_split"]) for row in manifest()] == [("Vanessa cardui", None)]


@pytest.mark.parametrize(
    ("given", "path", "name"),
    [
        ("Zabrus tenebrioides", "1.jpg", "Zabrus tenebrioides"),
        ("beetles", "Zabrus_tenebrioides/upper side/1.jpg", "Zabrus_tenebrioides"),
        ("beetles", "Zabrus/zabrus_tenebrioides/1.jpg", "zabrus_tenebrioides"),
        ("Costa rica", "Monarch/1.jpg", "Monarch"),
        ("Photos", "cicada/1.jpg", "cicada"),
    ],
)
def test_a_genus_that_the_table_lacks_is_told_from_other_folder_names(given, path, name, write, manifest):
    write(f"{given}/{path}")
    pipeline.ingest(given)
    assert manifest()[0]["given_name"] == name


def test_family_folders_give_the_lineage_of_an_unknown_genus(write):
    import pyarrow.parquet as pq

    write("beetles/Coleoptera/Carabidae/Zabrus/tenebrioides/1.jpg")
    pipeline.ingest("beetles")
    (taxon,) = pq.read_table("dataset/manifests/taxa.parquet").to_pylist()
    assert (taxon["order"], taxon["family"], taxon["species"]) == ("Coleoptera", "Carabidae", "Zabrus tenebrioides")


def test_folders_with_no_latin_name_wait_for_the_name_map_and_are_not_merged(write):
    write("Garden butterflies/Monarch/2019/1.jpg")
    write("Garden butterflies/Peacock/2019/1.jpg")
    assert set(pipeline.ingest("Garden butterflies").unresolved) == {"Monarch/2019", "Peacock/2019"}


@pytest.mark.parametrize("name", ["scans", "My photos", "Summer holiday", "Field trip"])
def test_a_bare_folder_gets_the_remedy_and_then_works(name, write, manifest):
    write(f"{name}/1.jpg")
    with pytest.raises(UserError, match="--species"):
        pipeline.ingest(name)
    assert not Path("dataset").exists()
    pipeline.ingest(name, species="Pieris rapae")
    assert manifest()[0]["species"] == "Pieris rapae"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fotos"], "Did you mean 'photos'"),
        (["photos/Vanessa carduii"], "Did you mean 'photos/Vanessa cardui'"),
        (["my_pictures"], "neither a file or folder"),
        (["species list.csv"], "no file or folder"),
        ([Path("Vanessa cardui")], "no file or folder"),
        (["Vanessa", "cardui"], "in quotes"),
        (["photos/Pieris_rapae/1.jpg"], "single photo"),
        (["Vanessa cardui"], "offline"),
        ([], "Nothing to ingest yet"),
    ],
)
def test_a_mistaken_first_command_leaves_no_workspace(arguments, message, photos):
    with pytest.raises(UserError, match=message):
        pipeline.ingest(*arguments, workspace="new/dataset")
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "options",
    [{"per_species": 0}, {"sources": "inat"}, {"since": "1/2/2020"}, {"setting": "museum"}, {"pattern": "{genre}"}],
)
def test_a_mistaken_option_leaves_no_workspace(options, photos):
    with pytest.raises(UserError, match=next(iter(options))):
        pipeline.ingest(photos, **options)
    assert not Path("dataset").exists()


def test_the_command_prints_json_and_the_next_step(photos, command):
    import json

    done = command("ingest", "photos", "--json", "--offline", "--license", "CC BY 4.0")
    assert json.loads(done.stdout)["stored"] == 3
    assert "ingest: 3 photos of 2 species" in done.stderr
    assert "Next: pipeline" in done.stderr
