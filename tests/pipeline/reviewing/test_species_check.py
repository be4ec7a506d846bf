"""The cached fit and the crops that come after it, on made-up rows and features."""

import hashlib
import shutil

import numpy as np
import pytest

from pipeline.reviewing import likeness, species_check
from pipeline.reviewing.triage import triage
from pipeline.stages.crop import _counts
from pipeline.workspace import open_workspace

CENTRES = np.random.default_rng(0).normal(size=(8, 24))
SETTINGS = "[review]\ncheck_species = true\nmin_sharpness = 0\n"


class Dataset:
    def __init__(self, ws):
        self.ws, self.sql = ws, ws.catalog.execute
        self.rng, self.vectors, self.read = np.random.default_rng(1), {}, []

    def embed_crops(self, _, paths):
        self.read.append(len(paths))
        return np.array([self.vectors[path] for path in paths], "f2").reshape(-1, 24)

    def add(self, species, looks_like=None):
        key, name = hashlib.sha256(str(len(self.vectors)).encode()).hexdigest(), f"Species {species}"
        self.vectors[key] = CENTRES[species if looks_like is None else looks_like] + self.rng.normal(0, 0.6, 24)
        self.sql("INSERT OR IGNORE INTO names (given_name, species) VALUES (?, ?)", [name, name])
        self.sql(
            """INSERT INTO records (record_id, photo_id, given_name, source, source_ref, status)
               VALUES (:key, :key, :name, '', '', 'stored')""",
            {"key": key, "name": name},
        )
        self.sql("INSERT INTO pictures VALUES (:key, :key, :key, 0)", {"key": key})
        self.sql(
            """INSERT INTO crops (sample_id, photo_id, path, x0, y0, x1, y1, margin, detector, search)
               VALUES (:key, :key, :key, 0, 0, 99, 99, 0, '', '')""",
            {"key": key},
        )
        return key

    def outcome(self):
        triage(self.ws)
        return [list(map(tuple, self.sql(f"SELECT * FROM {table}"))) for table in ("triage", "typical_crops")]

    def suggestions(self):
        return {key: species for key, _, species, _ in self.outcome()[0] if species}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """260 crops of five species. The fit takes a multiple of 64."""
    monkeypatch.setattr(species_check, "ALL_FITTED_UP_TO", 50)
    monkeypatch.setattr(species_check, "SIGNIFICANT_BITS", 3)
    (tmp_path / "pipeline.toml").write_text(SETTINGS)
    with open_workspace(tmp_path, create=True) as ws:
        dataset = Dataset(ws)
        monkeypatch.setattr("pipeline.embeddings.embed_crops", dataset.embed_crops)
        for number in range(260):
            dataset.add(number % 5, looks_like=0 if number % 31 == 0 else None)
        yield dataset


def test_a_top_up_reads_only_the_newer_crops_and_finds_their_wrong_labels_even_in_a_new_species(dataset):
    before = dataset.suggestions()
    for species in [5] * 10 + [1, 2, 3, 6]:
        dataset.add(species)
    wrong = {dataset.add(1, 2): "Species 2", dataset.add(5, 3): "Species 3", dataset.add(4, 5): "Species 5"}
    dataset.read.clear()
    assert dataset.suggestions() == before | wrong
    assert dataset.read == [277 - 256]


def test_after_any_changes_the_queue_and_the_counts_are_those_of_a_run_with_no_cache(dataset):
    rng, sql, fit = np.random.default_rng(2), dataset.sql, dataset.ws.cache / "species-fit.npz"

    def any_key():
        return str(rng.choice(list(dataset.vectors)))

    def decide(action, name):
        sql(
            """INSERT INTO decisions (decided_at, decided_by, sample_id, photo_id, x0, y0, x1, y1, action, given_name)
               VALUES ('', '', :key, :key, 0, 0, 99, 99, :action, :name)""",
            {"key": any_key(), "action": action, "name": name},
        )

    def damage():
        contents = bytearray(fit.read_bytes())
        contents[rng.integers(len(contents))] ^= 64
        fit.write_bytes(contents[: rng.choice([0, len(contents) // 2, len(contents), len(contents)])])

    changes = [
        lambda: [dataset.add(*rng.integers(8, size=rng.choice([1, 1, 1, 2]))) for _ in range(rng.integers(25))],
        lambda: decide("reject", None),
        lambda: decide("accept", "Species 1"),
        lambda: sql("UPDATE names SET species = ? WHERE given_name = 'Species 3'", [f"Species {rng.integers(12)}"]),
        lambda: sql("UPDATE crops SET path = ? WHERE sample_id = ?", [any_key(), any_key()]),
        lambda: sql("UPDATE crops SET doubt = 'doubtful box' WHERE sample_id = ?", [any_key()]),
        lambda: sql("DELETE FROM pictures WHERE photo_id = ?", [any_key()]),
        lambda: sql("UPDATE pictures SET conflict = 1 WHERE photo_id = ?", [any_key()]),
        lambda: sql("UPDATE names SET species = iif(species IS NULL, given_name, NULL) WHERE given_name = 'Species 4'"),
        damage,
    ]
    dataset.outcome()
    reused = 0
    for change in rng.permutation(changes * 5):
        change()
        dataset.add(0)
        dataset.read.clear()
        cached = dataset.outcome()
        reused += len(dataset.read) == 1
        shutil.rmtree(dataset.ws.cache)
        sql("DELETE FROM memory WHERE key = 'triage'")
        assert dataset.outcome() == cached
        statuses = dataset.ws.catalog.mapping("SELECT status, count(*) FROM crop_state GROUP BY 1")
        assert statuses.items() <= _counts(dataset.ws.catalog).items()
    assert 5 <= reused <= 35


def test_a_later_crop_is_judged_by_the_fits_covariance_and_means_that_leave_it_out():
    rng, labels = np.random.default_rng(3), np.array([0, 1, 2] * 10 + [0, 0, 3, 3, 3])
    vectors = (CENTRES[labels] + rng.normal(0, 2, (35, 24))).astype("f2")
    model, _ = likeness.judge(vectors[:30], labels[:30])
    later = likeness.judge_later(model, vectors[30:], labels[30:])
    points = vectors.astype(float) / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True) @ model.whiten
    for index, (rival, to_rival, to_own, peers) in enumerate(zip(*later, strict=True), 30):
        others = [points[(labels == label) & (np.arange(35) != index)] for label in range(4)]
        distances = [np.square(points[index] - some.mean(axis=0)).sum() for some in others]
        assert peers == len(others[labels[index]])
        assert to_own == pytest.approx(distances[labels[index]] * peers / (peers + 1), rel=1e-3)
        distances[labels[index]] = np.inf
        assert (rival, to_rival) == (np.argmin(distances), pytest.approx(min(distances), rel=1e-3))


@pytest.mark.parametrize("crops", [12, 4096, 4097, 72_000, 850_000])
def test_the_fit_leaves_out_at_most_one_crop_in_32(crops):
    assert crops * 31 / 32 <= species_check.number_fitted(crops) <= crops
