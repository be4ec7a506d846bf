"""A manifest that is patched must be, byte for byte, the one that is written anew."""

from contextlib import suppress
from random import Random

import pyarrow.parquet as pq
import pytest

import pipeline
from manifests import journal, parquet
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from manifests.shots import shot_group
from pipeline.workspace import open_workspace
from tests.ledger import Ledger

SPECIES = ["Aglais io", "Pieris rapae", 'Étiquette "3"; à part']


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(parquet, "WORTH_READING_BYTES", 0)


class Nothing:
    def summary(self):
        return ""


def assert_as_anew(ws, *manifests):
    for manifest in manifests:
        path = ws.manifest_path(manifest)
        written = path.read_bytes()
        parquet.emit(ws.catalog, manifest, path, anew=True)
        assert path.read_bytes() == written, manifest.name


def change(ledger, random):
    def one(table, column):
        return random.choice([row[0] for row in ledger.sql(f"SELECT {column} FROM {table} ORDER BY 1")])

    def rolled_back():
        with suppress(KeyError), ledger.ws.catalog.transaction():
            ledger.photo(species)
            raise KeyError

    species, photo, word = random.choice(SPECIES), one("pictures", "photo_id"), str(random.random())
    random.choice(
        [
            lambda: ledger.photo(species, crops=2, doubt=random.choice([None, "no box"])),
            lambda: ledger.better_copy(photo, species),
            lambda: ledger.crop(photo),
            lambda: ledger.decide(photo, "accept", given_name=species),
            lambda: ledger.decide(photo, "reject"),
            lambda: ledger.name(species, random.choice([*SPECIES, f"Vanessa {word}"])),
            lambda: ledger.insert("fingerprints", photo_id=photo, phash=word),
            lambda: ledger.insert("triage", sample_id=one("crops", "sample_id"), flags=f"blurred;{word}"),
            lambda: ledger.sql("UPDATE records SET sex = ?1, license = ?1 WHERE photo_id = ?2", [word, photo]),
            lambda: ledger.sql("UPDATE pictures SET conflict = NOT conflict WHERE photo_id = ?", [photo]),
            lambda: ledger.sql("UPDATE crops SET x1 = x1 + 1 WHERE photo_id = ?", [photo]),
            lambda: ledger.sql("UPDATE taxa SET family = ? WHERE species = ?", [word, species]),
            rolled_back,
        ]
    )()


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_by_any_commands_the_files_are_those_written_anew(workspace, seed, monkeypatch):
    random, ledger = Random(seed), Ledger(workspace)
    monkeypatch.setattr(journal, "MOST_CHANGES", 60)
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 7)
    for species in SPECIES:
        ledger.photos(species, 8)
    for _ in range(25):
        with open_workspace(workspace.root) as ws:
            for _ in range(random.randrange(4)):
                writer = workspace if random.random() < 0.07 else ws  # as the review App does, beside a stage
                ledger.ws, ledger.sql = writer, writer.catalog.execute
                change(ledger, random)
            if random.random() < 0.1:  # killed before it wrote any manifest
                continue
            ws.finish(Nothing())
            assert_as_anew(ws, PHOTOS, CROPS, TAXA)
            if random.random() < 0.4:
                Ledger(ws).split()
                assert_as_anew(ws, DATASET, TAXA)


def test_a_top_up_over_two_commands_queries_only_its_own_rows(workspace, monkeypatch):
    ledger, sizes, read_query = Ledger(workspace), [], parquet.read_query
    ledger.photos("Aglais io", 30)
    ledger.split()
    monkeypatch.setattr(parquet, "read_query", lambda *query: sizes.append(len(rows := read_query(*query))) or rows)
    with open_workspace(workspace.root) as ws:
        ledger.ws, ledger.sql = ws, ws.catalog.execute
        ledger.photo("Aglais io")
        ws.finish(Nothing())
    with open_workspace(workspace.root) as ws:
        Ledger(ws).split()
        assert len(Ledger(ws).rows()) == 31
    assert set(sizes) == {1}


def test_an_edited_file_is_neither_patched_nor_believed(workspace):
    ledger, path = Ledger(workspace), workspace.manifest_path(PHOTOS)
    ledger.photos("Aglais io", 3)
    workspace.finish(Nothing())
    pq.write_table(pq.read_table(path).slice(2), path)
    assert pipeline.status(workspace=workspace.root).records == {"kept": 3}
    ledger.photo("Aglais io")
    workspace.finish(Nothing())
    assert pq.read_table(path).num_rows == 4


def test_status_is_the_same_from_the_manifests_as_from_the_catalog_and_writes_nothing(workspace):
    random, ledger = Random(0), Ledger(workspace)
    for species in SPECIES:
        ledger.photos(species, 5, crops=2)
    ledger.split()
    for _ in range(60):
        change(ledger, random)
    version = workspace.catalog.value("PRAGMA data_version")
    from_catalog = pipeline.status(workspace=workspace.root)
    assert workspace.catalog.value("PRAGMA data_version") == version
    workspace.finish(Nothing())
    assert pipeline.status(workspace=workspace.root) == from_catalog
    assert from_catalog.crops == workspace.catalog.mapping("SELECT status, count(*) FROM crop_state GROUP BY 1")
    assert from_catalog.review.queued == workspace.catalog.value("SELECT sum(queued) FROM crop_state") > 0


def test_the_taxa_manifest_has_the_shot_groups_that_scores_use(workspace):
    ledger = Ledger(workspace)
    for count in 29, 30, 100, 101:
        ledger.photo(f"Species {count}", crops=count)
    ledger.name("Species none")
    ledger.split()
    groups = pq.read_table(workspace.manifest_path(TAXA))["shot_group"].to_pylist()
    assert groups == [*map(shot_group, (29, 30, 100, 101)), None] == ["few", "medium", "medium", "many", None]
