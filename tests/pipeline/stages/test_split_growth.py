"""A split that keeps to the groups that new rows touch gives what one that reads everything gives."""

from dataclasses import asdict
from random import Random

import pytest

from manifests.splitting import reading, store
from pipeline.workspace import open_workspace
from tests.ledger import Ledger

SPECIES = [f"Aglais s{number}" for number in range(8)]


def change(ledger, random):
    photos = [photo for (photo,) in ledger.sql("SELECT photo_id FROM photos ORDER BY 1")]
    one, other = random.sample(photos, 2)
    species = random.choices(SPECIES, range(8, 0, -1))[0]
    facts = {
        "observation_id": random.choice([None, " ", f" {random.randrange(25)}", f"{random.randrange(25)}"]),
        "setting": random.choice(["field", "field", "specimen", None]),
        "label_basis": random.choice([*["expert"] * 8, "search"]),
    }
    changes = [
        *[lambda: ledger.photos(species, random.randint(1, 4), crops=random.randint(1, 2), **facts)] * 8,
        *[lambda: ledger.decide(one, random.choice(["accept", "reject", "reject", "none"]))] * 4,
        *[lambda: ledger.sql("INSERT OR IGNORE INTO links VALUES (?, ?, 'burst', NULL, NULL)", [one, other])] * 2,
        lambda: ledger.photo(species, doubt="no box", **facts),
        lambda: ledger.photo(species, copy_of=one, **facts),
        lambda: ledger.photo(species, dropped="placeholder", **facts),
        lambda: ledger.record(one, species, **facts),
        lambda: ledger.record(one, species, status="rejected", reason="placeholder"),
        lambda: ledger.decide(one, "accept", given_name=species, sex="female"),
        lambda: ledger.decide(one, "accept", given_name="Named later"),
        lambda: ledger.name("Named later", species),
        lambda: ledger.name(species, random.choice(SPECIES)),
        lambda: ledger.better_copy(one, species, **facts),
        lambda: ledger.crop(one, 2),
        lambda: ledger.sql("UPDATE records SET observation_id = '3' WHERE photo_id = ?", [one]),
        lambda: ledger.sql("UPDATE pictures SET conflict = 1 WHERE photo_id = ?", [one]),
        lambda: ledger.sql("DELETE FROM placements WHERE photo_id = ?", [one]),
    ]
    random.choice(changes)()


def history(folder, seed, forgetful, monkeypatch):
    random = Random(seed)
    with open_workspace(folder, create=True) as ws:
        ledger, options = Ledger(ws), {"min_per_species": 1 + 5 * (seed % 2)}
        monkeypatch.setattr(ws, "emit", lambda *_: None)
        ledger.photos(SPECIES[0], 30)
        for step in range(80):
            for _ in range(random.randint(1, 2)):
                change(ledger, random)
            if step % 20 == 10:
                options |= random.choice([{"seed": step}, {"ratio": (0.8, 0, 0.2)}, {"min_per_species": 8}])
            if step % 15 == 7:
                with monkeypatch.context() as killing:
                    killing.setattr("pipeline.stages.split.asdict", lambda _: 1 / 0)
                    with pytest.raises(ZeroDivisionError):
                        ledger.split(reshuffle=True)
            if forgetful:
                ws.catalog.remember(reading.MEMORY, {})
            result = asdict(ledger.split(**options))
            assert result["pending"] == ws.catalog.value("SELECT count(*) FROM crop_state WHERE status = 'pending'")
            yield result, [list(map(tuple, ledger.sql(f"SELECT * FROM {table}"))) for table in store.OUTPUT_TABLES]


@pytest.mark.parametrize("seed", range(6))
def test_after_each_of_many_mixed_changes(tmp_path, seed, monkeypatch):
    expected = list(history(tmp_path / "whole", seed, True, monkeypatch))
    scopes, read = [], store.accepted_samples
    monkeypatch.setattr(store, "accepted_samples", lambda db, scope=None: scopes.append(scope) or read(db, scope))
    for got, wanted in zip(history(tmp_path / "touched", seed, False, monkeypatch), expected, strict=True):
        assert got == wanted
    assert sum(scope is not None for scope in scopes) > 25
