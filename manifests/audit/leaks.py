"""Checks the Parquet files that models train on against everything that the catalog knows now."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from manifests.audit.findings import Finding, found
from manifests.catalog import Catalog

SPLIT_AGAIN = "Run `pipeline split`."


class Row(NamedTuple):
    sample_id: str
    photo_id: str
    split: str
    group_id: str


def read_rows(path: Path) -> list[Row] | None:
    """None if the file cannot be read as a dataset."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            return list(map(Row, *(file.read([name])[name].to_pylist() for name in Row._fields)))
    except (OSError, KeyError, pa.ArrowException):
        return None


class Kinship:
    """A union-find over photos, and over the observations and observers that join them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._parents: dict[str, str] = {}
        for one, other in catalog.execute("SELECT photo_a, photo_b FROM links"):
            self._join(one, other)
        self._placeholders = {
            photo_id
            for (photo_id,) in catalog.execute(
                """SELECT photo_id FROM record_state WHERE status = 'rejected' AND reason LIKE '%placeholder%'
                   AND photo_id NOT IN (SELECT photo_id FROM pictures)"""
            )
        }
        first_copies: dict[str, str] = {}
        for photo_id, observation, copies in catalog.execute(
            """SELECT photo_id, trim(observation_id), duplicate_group
               FROM records LEFT JOIN verdicts USING (record_id) WHERE photo_id IS NOT NULL"""
        ):
            if copies and (first := first_copies.setdefault(copies, photo_id)) != photo_id:
                self._join(photo_id, first)
            if observation and photo_id not in self._placeholders:
                self._join(photo_id, f"observation:{observation}")

    def add_observers(self) -> None:
        query = "SELECT photo_id, trim(observation_id), observer FROM records WHERE trim(observer) != ''"
        for photo_id, observation, observer in self._catalog.execute(query):
            person = f"observer:{observer.casefold().split()}"
            if observation:
                self._join(f"observation:{observation}", person)
            if photo_id and photo_id not in self._placeholders:
                self._join(photo_id, person)

    def root(self, node: str) -> str:
        root = node
        while root in self._parents:
            root = self._parents[root]
        while node != root:
            self._parents[node], node = root, self._parents[node]
        return root

    def _join(self, one: str, other: str) -> None:
        if (one := self.root(one)) != (other := self.root(other)):
            self._parents[one] = other

    def leaked(self, rows: Sequence[Row]) -> tuple[list[str], list[str]]:
        """The samples of val or test that are kin to one in train, and those of test that are kin to one in val."""
        roots = [(row, self.root(row.photo_id)) for row in rows]
        train, val = ({root for row, root in roots if row.split == split} for split in ("train", "val"))
        return (
            [row.sample_id for row, root in roots if row.split in ("val", "test") and root in train],
            [row.sample_id for row, root in roots if row.split == "test" and root in val],
        )


def check_leaks(rows: Sequence[Row], kinship: Kinship) -> Iterator[Finding]:
    from_train, from_val = kinship.leaked(rows)
    yield from found("leaks", "Samples in val or test are linked to samples in train", SPLIT_AGAIN, from_train)
    yield from found("leaks", "Samples in test are linked to samples in val", SPLIT_AGAIN, from_val)
    splits = {row.group_id: row.split for row in rows}
    torn = {row.group_id for row in rows if splits[row.group_id] != row.split}
    yield from found("leaks", "Groups lie in more than one split", SPLIT_AGAIN, torn)


def check_stability(
    catalog: Catalog, rows: Sequence[Row], kinship: Kinship, splits: Sequence[str]
) -> Iterator[Finding]:
    trained = {kinship.root(row[0]) for row in catalog.execute("SELECT photo_id FROM placements WHERE split = 'train'")}
    escaped = (row.sample_id for row in rows if row.split in splits and kinship.root(row.photo_id) in trained)
    yield from found("leaks", "Held-out samples are linked to photos that have been in train", SPLIT_AGAIN, escaped)


def check_hold_out(catalog: Catalog, rows: Sequence[Row], kinship: Kinship, source: str) -> Iterator[Finding]:
    held_out = {
        kinship.root(photo_id)
        for photo_id, *names in catalog.execute("SELECT photo_id, source, dataset_key FROM records")
        if photo_id and source.strip().casefold() in (name.casefold() for name in names if name)
    }
    misplaced = (row.sample_id for row in rows if (row.split == "test") != (kinship.root(row.photo_id) in held_out))
    yield from found("leaks", f"Samples are on the wrong side of the hold-out of '{source}'", SPLIT_AGAIN, misplaced)


def check_run(snapshot: Path, kinship: Kinship) -> Iterator[Finding]:
    name = snapshot.parent.name
    remedy = f"Train again, and move runs/{name} out of the workspace."
    if (rows := read_rows(snapshot)) is None:
        remedy = "`pipeline verify --repair` looks for an equal dataset. Failing that, restore it from a backup."
        yield Finding("runs", "A run's snapshot cannot be read", remedy, [f"runs/{name}/{snapshot.name}"])
        return
    problem = f"Run '{name}' holds out samples now known to be linked to what it learnt from"
    yield from found("runs", problem, f"Its scores may be too high. {remedy}", _leaked(rows, kinship))


def check_release(dataset: Path, kinship: Kinship) -> Iterator[Finding]:
    name = dataset.parent.name
    problem = f"Release '{name}' holds out samples now known to be linked to another split"
    remedy = f"Scores on it may be too high. Make a new release, and move releases/{name} out of the workspace."
    yield from found("releases", problem, remedy, _leaked(read_rows(dataset) or [], kinship))


def _leaked(rows: Sequence[Row], kinship: Kinship) -> set[str]:
    return set().union(*kinship.leaked(rows))
