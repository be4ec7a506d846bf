"""Each visitor's last photos. They lie in a temporary database that has no name, and so goes with the process."""

import sqlite3
import threading
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from pipeline.predicting.answers import Prediction

PER_VISITOR = 50
MOST_ENTRIES = 2000
MOST_BYTES = 1_000_000_000  # of all visitors; the oldest photos make room


@dataclass(frozen=True, kw_only=True)
class Entry(Prediction):
    """A photo and what was found in it."""

    id: str
    time: str  # ISO 8601
    preview: str  # the address of a small copy without tags
    sightings: dict[int, str] = field(default_factory=dict)  # the species that was sent, by position in `animals`


ENTRY = TypeAdapter(Entry)


class History:
    """Safe for threads. Every call names the visitor, and reaches only their photos."""

    def __init__(self) -> None:
        self._db, self._turn = sqlite3.connect("", check_same_thread=False), threading.Lock()
        self._db.executescript(
            """PRAGMA secure_delete = ON;
               CREATE TABLE entries (number INTEGER PRIMARY KEY, id TEXT, visitor TEXT, bytes INTEGER, entry TEXT);
               CREATE TABLE pictures (number INTEGER PRIMARY KEY, preview BLOB, upload BLOB);
               CREATE INDEX by_visitor ON entries (visitor);
               CREATE TRIGGER forget AFTER DELETE ON entries
               BEGIN DELETE FROM pictures WHERE number = old.number; END"""
        )

    def add(self, visitor: str, entry: Entry, preview: bytes, upload: bytes) -> None:
        with self._turn, self._db:
            row = entry.id, visitor, len(preview) + len(upload), ENTRY.dump_json(entry)
            number = self._db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            self._db.execute("INSERT INTO pictures VALUES (?, ?, ?)", [number, preview, upload])
            self._db.execute(
                """DELETE FROM entries WHERE number IN (
                       SELECT number FROM entries WHERE visitor = ? ORDER BY number DESC LIMIT -1 OFFSET ?)""",
                [visitor, PER_VISITOR],
            )
            self._db.execute(
                """DELETE FROM entries WHERE number IN (
                       SELECT number FROM (SELECT number, count(*) OVER newer AS n, sum(bytes) OVER newer AS size
                                           FROM entries WINDOW newer AS (ORDER BY number DESC))
                       WHERE n > ? OR size > ?)""",
                [MOST_ENTRIES, MOST_BYTES],
            )

    def entries(self, visitor: str, key: str | None = None) -> list[Entry]:
        """Newest first: all, or the one with this id."""
        query = "SELECT entry FROM entries WHERE visitor = ? AND id = coalesce(?, id) ORDER BY number DESC"
        return [ENTRY.validate_json(entry) for (entry,) in self._run(query, visitor, key)]

    def picture(self, visitor: str, key: str, kind: Literal["preview", "upload"]) -> bytes | None:
        query = f"SELECT {kind} FROM entries JOIN pictures USING (number) WHERE visitor = ? AND id = ?"
        return next((picture for (picture,) in self._run(query, visitor, key)), None)

    def update(self, visitor: str, entry: Entry) -> None:
        self._run(
            "UPDATE entries SET entry = ? WHERE visitor = ? AND id = ?", ENTRY.dump_json(entry), visitor, entry.id
        )

    def forget(self, visitor: str) -> None:
        self._run("DELETE FROM entries WHERE visitor = ?", visitor)

    def close(self) -> None:
        with self._turn:
            self._db.close()

    def _run(self, sql: str, *parameters: Any) -> list[Any]:
        with self._turn, self._db:
            return self._db.execute(sql, parameters).fetchall()
