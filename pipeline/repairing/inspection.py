"""Which files the workspace should hold, and what is wrong with them. It only reads."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.console import progress
from pipeline.releases import file_hash, release_dataset, release_names
from pipeline.threads import ahead
from pipeline.training.runs import Run
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

FILES_PER_TASK = 256
DROPPED = "repair.dropped"  # the catalog's memory of the photos that the user has given up

File = tuple[str, int | None]  # its path, and its size if that is known


@dataclass(frozen=True)
class Inspection:
    files: int
    faulty: dict[tuple[str, str], list[str]]  # paths, by their kind and their fault

    @property
    def paths(self) -> set[str]:
        return {path for paths in self.faulty.values() for path in paths}


def inspect_files(ws: Workspace, releases: list[Path], quick: bool, only: Collection[str] | None = None) -> Inspection:
    """The photos and crops. With `only`, the others are counted and taken to be sound."""

    def inspect(batch: list[File]) -> list[tuple[str, str | None]]:
        return [(path, fault_of(f"{root}/{path}", size, quick)) for path, size in batch]

    root = str(ws.root)  # a Path for each file costs as much as a look at it
    count, faulty = 0, dict[tuple[str, str], list[str]]()
    for kind, sizes in _stored_files(ws, releases):
        count += len(sizes)
        files = [file for file in sizes.items() if only is None or file[0] in only]
        batches = (files[start : start + FILES_PER_TASK] for start in range(0, len(files), FILES_PER_TASK))
        bad = defaultdict(list)
        with progress(f"Checking {kind.lower()}", len(files)) as advance:
            for batch in ahead(inspect, batches):
                for path, fault in batch:
                    if fault:
                        bad[fault].append(path)
                advance(len(batch))
        faulty |= {(kind, fault): paths for fault, paths in sorted(bad.items())}
    return Inspection(count, faulty)


def fault_of(path: str | Path, size: int | None = None, quick: bool = False) -> str | None:
    """Photos and crops are named by the SHA-256 of their bytes."""
    try:
        actual = os.stat(path).st_size  # noqa: PTH116
        if not actual or size not in (None, actual):
            return "damaged"
        if not quick and file_hash(path) != os.path.splitext(os.path.basename(path))[0]:  # noqa: PTH119, PTH122
            return "damaged"
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None


def dropped_photos(ws: Workspace) -> list[str]:
    """Those that were given up for lost, unless a record has brought them back into use."""
    query = """SELECT value FROM json_each(?)
               WHERE NOT EXISTS (SELECT 1 FROM records WHERE photo_id = value AND status = 'stored')"""
    return [photo_id for (photo_id,) in ws.catalog.execute(query, [json.dumps(ws.catalog.recall(DROPPED, []))])]


def run_snapshots(root: Path) -> list[Path]:
    return sorted(root.glob("runs/*/dataset.parquet"))


def sort_releases(root: Path) -> tuple[list[Path], list[str]]:
    """The tables of the sound releases, and the names of the altered ones."""
    sound, altered = [], []
    for name in release_names(root):
        try:
            sound.append(release_dataset(root, name))
        except UserError:
            altered.append(name)
    return sound, altered


def faulty_run_files(root: Path) -> Iterator[str]:
    """Only what a run cannot do without. Of the weights, the header and the length are checked."""
    for run in (Run(folder) for folder in root.glob("runs/*/")):
        begun = run.finished or (run.folder / "settings.json").exists()
        faulty = [path for path in run.folder.glob("*.json") if not _is_json(path)]
        faulty += [path for path in (run.folder / "settings.json", run.snapshot) if begun and not path.exists()]
        faulty += [run.weights] if run.finished and not _is_safetensors(run.weights) else []
        yield from (path.relative_to(root).as_posix() for path in faulty)


def damaged_caches(ws: Workspace) -> list[Path]:
    """The features of training are not among them: it checks each as it starts."""
    databases = [path for path in ws.cache.glob("*.sqlite") if not _is_database(path)]
    return databases + [path for path in ws.cache.glob("*.json") if not _is_json(path)]


def _stored_files(ws: Workspace, releases: list[Path]) -> Iterator[tuple[str, Mapping[str, int | None]]]:
    in_use, dropped = "WHERE photo_id NOT IN (SELECT value FROM json_each(?))", [json.dumps(dropped_photos(ws))]
    yield "Photos", ws.catalog.mapping(f"SELECT path, bytes FROM photos {in_use}", dropped)
    crops = ws.catalog.mapping(f"SELECT path, NULL FROM crops {in_use}", dropped)
    yield "Crops", crops
    listed = set(crops)
    for kind, tables in ("Crops of releases", releases), ("Crops of runs", run_snapshots(ws.root)):
        earlier = {path for table in tables for path in _crops_in(table)} - listed
        listed |= earlier
        yield kind, dict.fromkeys(earlier)


def _crops_in(table: Path) -> list[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with suppress(OSError, KeyError, pa.ArrowException):  # which the check of the runs reports
        return list(pq.ParquetFile(table).read(["path"])["path"].to_pylist())
    return []


def _is_json(path: Path) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(path.read_bytes()), dict)
    return False


def _is_safetensors(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    with suppress(OSError, SafetensorError), safe_open(path, "numpy"):
        return True
    return False


def _is_database(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as cache:
            return bool(cache.execute("PRAGMA quick_check").fetchone()[0] == "ok")
    except sqlite3.OperationalError:  # busy, or not ours to open
        return True
    except sqlite3.DatabaseError:
        return False
