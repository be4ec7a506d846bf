"""Fills a real catalog with the rows that ingest, dedup and crop would leave, for photos that do not exist."""

from collections import defaultdict
from contextlib import closing
from hashlib import sha256
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from random import Random
from typing import Any

from manifests.bulk import no_garbage_collection, replace_rows
from manifests.catalog import Catalog
from manifests.parquet import keep_track
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from pipeline.stages import crop, dedup
from pipeline.workspace import CATALOG_FILE, SETTINGS_FILE, Workspace, open_workspace

SPECIES_AT_FULL_SIZE, FULL_SIZE = 3087, 850_000  # the beetles of Observation.org
PHOTOS_PER_OBSERVATION = {1: 60, 2: 22, 3: 10, 4: 5, 8: 3}  # size: percent
COPIES, BURSTS, SECOND_CROPS, SPECIMENS = 0.03, 0.02, 0.03, 0.1


def add_species(catalog: Catalog, samples: int) -> None:
    count = round(SPECIES_AT_FULL_SIZE * (samples / FULL_SIZE) ** 0.5)
    catalog.execute_many(
        """INSERT INTO taxa (species, label, "order", family, subfamily, genus, resolved_by, resolved_at)
           VALUES (?, ?, 'Coleoptera', ?, ?, ?, '', '')""",
        [
            (f"Genus{n // 5} species{n}", n, f"Family{n // 40}", f"Subfamily{n // 20}", f"Genus{n // 5}")
            for n in range(count)
        ],
    )
    catalog.execute("INSERT INTO names (given_name, species) SELECT species, species FROM taxa")


@no_garbage_collection()
def add_samples(catalog: Catalog, samples: int, seed: int) -> None:
    """A long tail of species, and one of observers, who average 40 samples."""
    random = Random(seed)
    species = [row[0] for row in catalog.execute("SELECT species FROM taxa ORDER BY label")]
    species_weights = list(accumulate((rank + 20) ** -1.8 for rank in range(len(species))))
    observer_weights = list(accumulate(1 / (rank + 20) for rank in range(samples // 40 + 1)))
    tables: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    latest: dict[str, str] = {}
    unseen = [] if catalog.value("SELECT 1 FROM records") else list(species)  # so that each has a photo

    def add_photo(facts: dict[str, Any], copy_of: str | None = None) -> str:
        photo = sha256(random.randbytes(16)).hexdigest()
        record, group = f"{random.getrandbits(64):016x}", (copy_of or photo)[:16]
        ids = {"photo_id": photo, "record_id": record}
        tables["photos"].append({"photo_id": photo, "path": f"photos/{photo[:2]}/{photo}.jpg"} | SIZE)
        tables["records"].append(ids | {"source_ref": f"https://example.org/photos/{record}/medium.jpg"} | facts)
        verdict = {"status": "duplicate", "reason": "copy"} if copy_of else {"status": "kept", "reason": None}
        tables["verdicts"].append({"record_id": record, "duplicate_group": group} | verdict)
        if copy_of:
            tables["links"].append({"photo_a": copy_of, "photo_b": photo, "kind": "copy"})
        else:
            tables["pictures"].append(ids | {"duplicate_group": group, "conflict": 0})
        return photo

    while samples > 0:
        observer = random.choices(range(len(observer_weights)), cum_weights=observer_weights)[0]
        name = unseen.pop() if unseen else random.choices(species, cum_weights=species_weights)[0]
        setting = "specimen" if random.random() < SPECIMENS else "field"
        facts = {"given_name": name, "source": setting, "setting": setting, "status": "stored", "license": "CC-BY"}
        facts |= {"observation_id": f"inaturalist:{random.getrandbits(48)}", "observer": f"observer {observer}"}
        for _ in range(random.choices(*zip(*PHOTOS_PER_OBSERVATION.items(), strict=True))[0]):
            if not samples:
                break
            photo = add_photo(facts)
            for index in range(min(samples, 1 + (random.random() < SECOND_CROPS))):
                path = f"crops/{photo[:2]}/{photo[1:]}{index}.jpg"
                tables["crops"].append({"sample_id": f"{photo[:20]}-{index}", "photo_id": photo, "path": path} | BOX)
                samples -= 1
            if random.random() < COPIES:
                add_photo(facts | {"observation_id": None}, copy_of=photo)
            if (earlier := latest.get(name + facts["observer"])) and random.random() < BURSTS:
                tables["links"].append({"photo_a": earlier, "photo_b": photo, "kind": "burst"})
            latest[name + facts["observer"]] = photo
        if len(tables["photos"]) > 50_000 or not samples:
            with catalog.transaction():
                for table, rows in tables.items():
                    replace_rows(catalog, f"{table} ({', '.join(rows[0])})", list(map(itemgetter(*rows[0]), rows)))
            tables.clear()


def grow(folder: Path, samples: int, seed: int) -> None:
    """Makes a workspace that is ready to be split, or adds to one."""
    with open_workspace(folder, create=True) as ws:
        if ws.catalog.value("SELECT 1 FROM taxa"):
            add_samples(ws.catalog, samples, seed)
        else:
            _fill(folder, samples, seed)
        mark_as_cropped(ws)
        if ws.manifest_path(DATASET).exists():  # as ingest would end
            ws.emit(PHOTOS, CROPS, TAXA)
            keep_track(ws.catalog, DATASET)


def _fill(folder: Path, samples: int, seed: int) -> None:
    """Indexes are made, and changes counted, once at the end."""
    with closing(Catalog(folder / CATALOG_FILE)) as catalog:
        catalog.execute("PRAGMA cache_size = -2000000")
        with catalog.transaction():
            query = "SELECT type, name, sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql IS NOT NULL"
            later = catalog.execute(query).fetchall()
            for kind, name, _ in later:
                catalog.execute(f"DROP {kind} {name}")
            add_species(catalog, samples)
            add_samples(catalog, samples, seed)
            for *_, statement in later:
                catalog.execute(statement)
            catalog.execute("UPDATE revisions SET revision = revision + 1")


def mark_as_cropped(ws: Workspace) -> None:
    """Makes real commands take the rows for the work of dedup and crop, and open no picture for triage."""
    (ws.root / SETTINGS_FILE).write_text("[review]\ncheck_species = false\nmin_sharpness = 0\n")
    ws.catalog.remember("dedup", {"stamp": dedup._stamp(ws), "counts": dedup._counts(ws)})
    ws.catalog.remember("crop", crop._stamp(ws))


SIZE = {"width": 500, "height": 375, "bytes": 1}
BOX = {"x0": 10, "y0": 10, "x1": 300, "y1": 300, "margin": 0.1, "detector": "none", "search": ""}
