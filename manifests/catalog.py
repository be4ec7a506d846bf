"""The workspace's one source of truth: a SQLite file that several processes share.

The stored format is the tables in `tables/`. The views in `views/` are made per connection, so they can change freely.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from taxonomy.errors import UserError

FORMAT_VERSION = 1
BUSY_TIMEOUT_SECONDS = 60

Parameters = Sequence[Any] | Mapping[str, Any]


class Catalog:
    """One connection, for one thread."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        try:
            version = self.value("PRAGMA user_version")
        except sqlite3.OperationalError:  # a full disk, say, which is no fault of the file's
            raise
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path} cannot be read as a catalog ({error}). Restore it from a backup.") from error
        if version > FORMAT_VERSION:
            self.close()
            raise UserError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade butterfly-pipeline."
            )
        self._db.execute("PRAGMA journal_mode = WAL")
        # A commit survives a killed process with no wait for the disk, so stages can commit photo by photo.
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA cache_size = -262144")  # up to 256 MB, taken only as needed
        if version == 0:
            self._create_tables()
        for statement in _statements("views"):
            self._db.execute(statement)

    def close(self) -> None:
        self._db.close()

    def execute(self, sql: str, parameters: Parameters = ()) -> sqlite3.Cursor:
        """Rows can be read by position or by column name."""
        return self._db.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        with self.transaction():
            self._db.executemany(sql, rows)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, parameters).fetchone()
        return None if row is None else row[0]

    def mapping(self, sql: str, parameters: Parameters = ()) -> dict[Any, Any]:
        """A two-column query as a dictionary."""
        return dict(self.execute(sql, parameters))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Keep it short: other processes wait for it. An inner one joins the outer."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def recall(self, key: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM memory WHERE key = ?", [key])
        return default if stored is None else json.loads(stored)

    def remember(self, key: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO memory VALUES (?, ?)", [key, json.dumps(value)])

    def stamp(self, tables: Iterable[str], settings: Any = None) -> str:
        """Text that changes whenever the settings or a row of these tables do.

        Remember it beside a result, and the result is up to date for as long as the stamp stays equal.
        """
        revisions = self.mapping("SELECT name, revision FROM revisions")
        return json.dumps([{table: revisions[table] for table in tables}, settings], sort_keys=True)

    def _create_tables(self) -> None:
        with self.transaction():
            if self.value("PRAGMA user_version"):  # another process got here first
                return
            for statement in _statements("tables"):
                self._db.execute(statement)
            tables = [row[0] for row in self.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
            self._db.execute("CREATE TABLE memory (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
            self._db.execute("CREATE TABLE revisions (name TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID")
            for table in tables:
                self._count_revisions(table)
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _count_revisions(self, table: str) -> None:
        self._db.execute("INSERT INTO revisions VALUES (?, 0)", [table])
        for event in ("insert", "update", "delete"):
            self._db.execute(
                f"CREATE TRIGGER {table}_{event} AFTER {event} ON {table} "
                f"BEGIN UPDATE revisions SET revision = revision + 1 WHERE name = '{table}'; END"
            )


def _statements(folder: str) -> Iterator[str]:
    """One at a time, because `executescript` would commit the open transaction."""
    for script in sorted((files("manifests") / folder).iterdir(), key=lambda script: script.name):
        statement = ""
        for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                yield statement
                statement = ""
