"""Export, then ingest: every link is of a server that the test started."""

import io
import json
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import pipeline
from pipeline import UserError
from pipeline.ingesting import adopting
from pipeline.reviewing.decisions import Change, deciding
from pipeline.workspace import open_workspace
from tests.pipeline.exporting.kit import add_photo, csv_rows, noise, rows_of
from tests.servers import Reply


@pytest.fixture(scope="module")
def published(original, tmp_path_factory):
    return pipeline.export(workspace=original.root, to=tmp_path_factory.mktemp("published")).folder / "dataset.parquet"


@pytest.fixture
def copy(tmp_path, services):
    return tmp_path / "copy"


@pytest.fixture
def edited(published, tmp_path):
    """Writes the table again, after a function has changed its list of rows."""

    def write(change):
        rows = rows_of(published.parent)
        change(rows)
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "edited.parquet")
        return tmp_path / "edited.parquet"

    return write


def linked(original):
    return [row for row in original.rows if row["source"] == "table"]


def by_file(rows):
    return {row["source_ref"].rpartition("/")[2]: row for row in rows}


def test_a_round_trip_gives_the_same_rows_and_crops_with_no_detector(published, original, services, command, tmp_path):
    ran = command("ingest", published, "--json", "-w", "copy")
    [rebuilt] = json.loads(ran.stdout)["rebuilt"]
    assert (rebuilt["rebuilt"], rebuilt["gone"]) == (len(linked(original)), {"no link": 2})
    assert "Next: pipeline split" in ran.stderr and "keeps its own" not in ran.stderr
    assert len(services.requests) == len(services.asked("/img/")) == 20
    assert pipeline.crop(workspace=tmp_path / "copy").searched == {}
    pipeline.split(workspace=tmp_path / "copy")
    assert rows_of(tmp_path / "copy") == linked(original)
    assert pipeline.verify(workspace=tmp_path / "copy").ok


def test_a_second_run_fetches_and_writes_nothing(published, copy, services):
    pipeline.ingest(published, workspace=copy)
    pipeline.split(workspace=copy)
    with open_workspace(copy) as ws:
        before, asked = ws.catalog.mapping("SELECT * FROM revisions"), len(services.requests)
        pipeline.ingest(workspace=ws)
        assert (ws.catalog.mapping("SELECT * FROM revisions"), len(services.requests)) == (before, asked)


def test_what_has_gone_or_changed_is_listed_and_returns_to_its_split(published, original, copy, services):
    routes, rows = dict(services.routes), by_file(original.rows)
    services.routes |= {"/img/P3.jpg": Reply("Gone", 404), "/img/V3.jpg": noise("another photo")}
    for inputs in [published], []:
        [rebuilt] = pipeline.ingest(*inputs, workspace=copy).rebuilt
        assert rebuilt.gone == {"no link": 2, "HTTP 404": 1, "changed": 1}
    gone = {row["photo_id"]: row["reason"][:7] for row in csv_rows(rebuilt.gone_file) if row["source_ref"]}
    assert gone == {rows["P3.jpg"]["photo_id"]: "HTTP 40", rows["V3.jpg"]["photo_id"]: "changed"}
    assert len(list(copy.glob("photos/*/*"))) == 18
    pipeline.split(workspace=copy)
    services.routes |= routes
    pipeline.ingest(workspace=copy)
    pipeline.split(workspace=copy)
    assert rows_of(copy) == linked(original)


def test_an_interrupted_rebuild_leaves_nothing_to_search_and_goes_on(published, original, copy, services):
    cut, last = adopting.cut, linked(original)[-1]["photo_id"]

    def cut_until_the_last(ws, margin, samples, photo):
        if photo.photo_id == last:
            raise KeyboardInterrupt
        return cut(ws, margin, samples, photo)

    with patch.object(adopting, "cut", cut_until_the_last), pytest.raises(KeyboardInterrupt):
        pipeline.ingest(published, workspace=copy)
    assert pipeline.crop(workspace=copy).searched == {}
    assert pipeline.ingest(workspace=copy).new == 1 and len(services.requests) == 20
    pipeline.split(workspace=copy)
    assert rows_of(copy) == linked(original)


def test_a_rebuilt_photo_can_be_reviewed_though_its_first_box_was_not_published(published, original, copy):
    pipeline.ingest(published, workspace=copy)
    pipeline.crop(workspace=copy)
    second = by_file(original.rows)["V2.jpg"]["sample_id"]
    with open_workspace(copy) as ws, deciding(ws, "a test") as step:
        third = step.draw(second, (50, 40, 90, 70))
        step.change(Change(second, "reject"))
    assert pipeline.ingest(workspace=copy).rebuilt[0].different == 1
    pipeline.split(workspace=copy)
    assert {second, third} & {row["sample_id"] for row in rows_of(copy)} == {third}


def test_photos_with_no_link_are_matched_by_hash_and_a_path_in_the_table_is_never_read(original, copy):
    table = original.root / "manifests" / "dataset.parquet"
    assert pipeline.ingest(table, workspace=copy).rebuilt[0].gone == {"no link": 2}
    result = pipeline.ingest(table, original.folder / "own", original.folder / "unlicensed", workspace=copy)
    assert (result.rebuilt[0].gone, result.rebuilt[0].gone_file) == ({}, None)
    pipeline.split(workspace=copy)
    same = ("sample_id", "path", "species", "label", "split")
    assert [list(map(row.get, same)) for row in rows_of(copy)] == [list(map(row.get, same)) for row in original.rows]


def test_photos_added_later_join_their_kin_and_displace_nothing(published, original, copy, services):
    tested = [row for row in linked(original) if row["split"] == "test" and row["x0"] == 0]
    twin, sibling, lost = list({row["group_id"]: row for row in tested}.values())[:3]
    for row in linked(original):
        if row["group_id"] == lost["group_id"]:
            services.routes[row["source_ref"].removeprefix(services.url)] = Reply("Gone", 404)
    pipeline.ingest(published, workspace=copy)
    larger = io.BytesIO()
    Image.open(original.root / twin["photo_path"]).resize((192, 144), Image.Resampling.BICUBIC).save(larger, "JPEG")
    add_photo(copy, twin["species"], larger.getvalue(), license="CC0")
    for row in sibling, lost:
        add_photo(copy, row["species"], noise(row["sample_id"]), specimen=row["observation_id"].removeprefix("own:"))
    add_photo(copy, "Pieris rapae", noise("no kin"))
    pipeline.crop(workspace=copy, whole=True)
    pipeline.split(workspace=copy, ratio=(1, 0, 0))
    now = rows_of(copy)
    assert {(row["observation_id"], row["split"]) for row in now if row["source"] == "local"} == {
        (sibling["observation_id"], "test"),
        (lost["observation_id"], "test"),
        (None, "train"),
    }
    kept = [row for row in linked(original) if row["group_id"] != lost["group_id"]]
    assert [(row["path"], row["split"]) for row in now if row["source"] == "table"] == [
        (row["path"], row["split"]) for row in kept
    ]
    assert pipeline.verify(workspace=copy).ok


def test_a_group_holds_through_a_new_draw_though_what_tied_it_was_not_published(edited, copy):
    def by_split(rows):
        for row in rows:
            row |= {"group_id": row["split"], "observation_id": None}

    pipeline.ingest(edited(by_split), workspace=copy)
    assert pipeline.dedup(copy).bursts == 0
    pipeline.split(workspace=copy, given_splits=False, reshuffle=True)
    assert len({row["group_id"] for row in rows_of(copy)}) == 3


def test_classes_are_not_renamed_and_need_not_be_latin(edited, copy):
    names = {"Pieris rapae": "Pieris rapae crucivora", "Vanessa cardui": "pest 12", "Aglais io": "Inachis io"}

    def rename(rows):
        for row in rows:
            row |= {"species": names[row["species"]], "label": row["label"] * 7 + 3}

    table = edited(rename)
    pipeline.ingest(table, workspace=copy)
    pipeline.split(workspace=copy)
    taxa = [
        {(row["species"], row["label"], row["family"]) for row in rows if row["source_ref"]}
        for rows in (rows_of(copy), pq.read_table(table).to_pylist())
    ]
    assert taxa[0] == taxa[1]


def test_the_workspaces_own_decisions_outrank_the_table_and_it_says_so(root, original, published, services):
    with open_workspace(root) as ws, deciding(ws, "a test") as step:
        step.change(Change(original.two_animals, box=(1, 1, 30, 30)))
    result = pipeline.ingest(published, workspace=root)
    assert (result.rebuilt[0].different, result.rebuilt[0].gone, services.requests) == (1, {}, [])
    assert "keeps its own box, species or verdict for 1 sample" in result.summary()
    pipeline.split(workspace=root)
    assert [(row["sample_id"], row["split"]) for row in rows_of(root)] == [
        (row["sample_id"], row["split"]) for row in original.rows
    ]


def test_only_licences_that_the_user_chose_leave_photos_out(published, copy):
    assert pipeline.ingest(published, workspace=copy, allow_licenses="cc0").stored == 2
    assert pipeline.ingest(workspace=copy, allow_licenses="any").stored == 20


def test_links_csv_rebuilds_the_withheld_crops_and_a_dry_run_nothing(published, original, copy, services):
    links = published.with_name("links.csv")
    assert sum(row.to_get for row in pipeline.ingest(links, workspace=copy, dry_run=True).available) == 7
    assert not copy.exists() and not services.requests
    pipeline.ingest(links, workspace=copy)
    pipeline.split(workspace=copy)
    assert len(rows_of(copy)) == 6 and all(row in original.rows for row in rows_of(copy))


def test_a_box_outside_its_photo_is_listed(edited, copy):
    table = edited(lambda rows: by_file(row for row in rows if row["source_ref"])["P3.jpg"].update(x1=5000))
    assert pipeline.ingest(table, workspace=copy).rebuilt[0].gone["its box lies outside the photo"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[-1].update(sample_id="../../x"), "line 24: the sample_id"),
        (lambda rows: rows[-1].update(photo_id="12"), "is no SHA-256"),
        (lambda rows: rows[-1].update(x0=-1), "x0 is '-1'"),
        (lambda rows: rows[-1].update(x1=0), "box is empty"),
        (lambda rows: rows[-1].update(split=None), "is not train, val or test"),
        (lambda rows: rows[0].update(margin=3.0), "from 0 to 1"),
        (lambda rows: rows.append(rows[0] | {"x1": 70}), "two rows for the sample"),
        (lambda rows: [row.update(group_id="one") for row in rows], "leaks: the group one"),
        (lambda rows: [row.pop("split") for row in rows], "has no column split"),
    ],
)
def test_a_faulty_table_is_refused_before_anything_is_fetched(edited, copy, services, change, message):
    with pytest.raises(UserError, match=message):
        pipeline.ingest(edited(change), workspace=copy)
    assert not copy.exists() and not services.requests
