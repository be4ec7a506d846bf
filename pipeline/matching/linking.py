"""Fingerprints and matches the workspace's new photos, and stores the links that it finds."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.cluster.workers import workers
from pipeline.console import progress
from pipeline.images import UnreadableImage
from pipeline.matching.comparison import Match, Photo
from pipeline.matching.fingerprints import Fingerprint, fingerprint_of, store_fingerprints
from pipeline.matching.matcher import Matcher
from pipeline.matching.membership import ALL, GENUS_UP_TO, Members, members_by_scope, photos_by_species
from pipeline.matching.views import VIEW
from pipeline.matching.wide_search import FULL_EFFORT, Effort, effort_for
from pipeline.stored_images import checked_bytes
from pipeline.workspace import Workspace

ROWS_PER_COMMIT = 500
PHOTOS_PER_TASK = 32
LISTED = "(SELECT value FROM json_each(?))"


def stored_photos(ws: Workspace, photo_ids: list[str]) -> dict[str, Photo]:
    rows = ws.catalog.execute(
        f"SELECT photo_id, path, views FROM photos JOIN sketches USING (photo_id) WHERE photo_id IN {LISTED}",
        [json.dumps(photo_ids)],
    )
    return {key: Photo(key, f"{ws.root}/{path}", np.frombuffer(views, VIEW)) for key, path, views in rows}


def stored_photo(ws: Workspace, photo_id: str) -> Photo:
    return stored_photos(ws, [photo_id])[photo_id]


class Scope(NamedTuple):
    """All that the wide search needs of the catalog."""

    members: list[tuple[str, bytes, bool]]
    photos: dict[str, Photo]
    copies: set[tuple[str, str]]  # pairs that need no comparing
    effort: Effort


class Linker:
    """One run. Killed, the next takes up at the last batch of fingerprints or the last scope."""

    def __init__(self, ws: Workspace) -> None:
        self._ws, self._catalog = ws, ws.catalog
        self._codes: dict[str, bytes] = {}  # empty for a blank frame
        self.unreadable: dict[str, str] = {}  # photo_id: why
        self.matched = 0

    def run(self) -> None:
        filed = photos_by_species(self._catalog)
        self._codes = self._catalog.mapping("SELECT photo_id, iif(look = 'blank', x'', codes) FROM fingerprints")
        self._fingerprint(sorted(set().union(*filed.values()).difference(self._codes)))
        scopes = members_by_scope(self._catalog, filed, {key for key, codes in self._codes.items() if codes})
        with threadpool_limits(1, "blas"):  # the work is already spread over threads
            self._match(scopes)

    def _fingerprint(self, photo_ids: list[str]) -> None:
        rows = self._catalog.execute(
            f"SELECT photo_id, path, width, height FROM photos WHERE photo_id IN {LISTED}", [json.dumps(photo_ids)]
        ).fetchall()
        found = workers().map(partial(_read, self._ws.root), map(tuple, rows), PHOTOS_PER_TASK)
        with progress("Fingerprinting", len(rows)) as advance:
            while batch := dict(islice(found, ROWS_PER_COMMIT)):
                self.unreadable |= {key: why for key, why in batch.items() if isinstance(why, str)}
                read = {key: one for key, one in batch.items() if not isinstance(one, str)}
                store_fingerprints(self._catalog, read)
                self._codes |= {key: one.codes for key, one in read.items() if one.look != "blank"}
                advance(len(batch))

    def _match(self, scopes: Mapping[str, Members]) -> None:
        waiting = {name: members.new for name, members in scopes.items() if members.new}
        new = set().union(*waiting.values())
        self.matched = len(new)
        with progress("Matching", sum(map(len, waiting.values()))) as advance:
            if waiting and ALL not in waiting:
                rows = self._rows(Members(set().union(*(members.old for members in scopes.values())), new))
                self._store(Matcher(rows, partial(stored_photo, self._ws)).compact(self._not_yet_copies, workers()))
            searches = (self._scope(name, scopes[name]) for name in waiting)
            found = workers().stream(partial(map, _search), searches, len(waiting), per_task=1)
            for (scope, photos), matches in zip(waiting.items(), found, strict=True):
                with self._catalog.transaction():
                    # A cluster works ahead, and so may have compared a pair that another scope has settled since.
                    self._store(match for match in matches if self._not_yet_copies(match.a, match.b))
                    self._catalog.execute_many("INSERT INTO matched VALUES (?, ?)", [(key, scope) for key in photos])
                    self._retry_unreadable()
                advance(len(photos))

    def _rows(self, members: Members) -> list[tuple[str, bytes, bool]]:
        return [(key, self._codes[key], key not in members.old) for key in sorted(members.old | members.new)]

    def _scope(self, name: str, members: Members) -> Scope:
        rows = self._rows(members)
        keys = [key for key, *_ in rows]
        copies = self._catalog.execute(
            f"SELECT photo_a, photo_b FROM links WHERE kind = 'copy' AND photo_a IN {LISTED}", [json.dumps(keys)]
        )
        effort = FULL_EFFORT if name == ALL else effort_for(len(rows), full_up_to=GENUS_UP_TO)
        return Scope(rows, stored_photos(self._ws, keys), set(map(tuple, copies)), effort)

    def _not_yet_copies(self, a: str, b: str) -> bool:
        return bool(self._catalog.value("SELECT kind FROM links WHERE photo_a = ? AND photo_b = ?", [a, b]) != "copy")

    def _store(self, matches: Iterable[Match]) -> None:
        rows = []
        for match in matches:
            self.unreadable.update([match.unreadable] if match.unreadable else [])
            if match.kind:
                transform = None if match.b_to_a is None else json.dumps(match.b_to_a[:2].round(4).tolist())
                rows.append((match.a, match.b, match.kind, match.loss, transform))
        self._catalog.execute_many(
            """INSERT INTO links VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET kind = excluded.kind, loss = excluded.loss, transform = excluded.transform
               WHERE excluded.kind = 'copy'""",
            rows,
        )

    def _retry_unreadable(self) -> None:
        self._catalog.execute_many("DELETE FROM matched WHERE photo_id = ?", [[key] for key in self.unreadable])


def _read(root: Path, row: tuple[str, str, int, int]) -> tuple[str, Fingerprint | str]:
    """The photo's id and its fingerprint, or why it has none."""
    photo_id, path, width, height = row
    try:
        return photo_id, fingerprint_of(checked_bytes(root / path), (width, height))
    except UnreadableImage as error:
        return photo_id, str(error)


def _search(scope: Scope) -> list[Match]:
    matcher = Matcher(scope.members, scope.photos.__getitem__)
    return list(matcher.wide(lambda a, b: (a, b) not in scope.copies, scope.effort))
