"""Fingerprints and matches the workspace's new photos, and stores the links that it finds."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from manifests.catalog import Catalog
from pipeline.cluster.workers import workers
from pipeline.console import progress
from pipeline.images import UnreadableImage
from pipeline.matching.comparison import Match, Photo
from pipeline.matching.fingerprints import Fingerprint, fingerprint_of, store_fingerprints
from pipeline.matching.matcher import Matcher
from pipeline.matching.views import VIEW
from pipeline.stored_images import checked_bytes
from pipeline.workspace import Workspace

# The wide search is slow, so its scope is the whole collection or a genus only while those are small.
ALL_UP_TO = 2500  # photos
GENUS_UP_TO = 400
ALL = "all"
ROWS_PER_COMMIT = 500
PHOTOS_PER_TASK = 32

# A photo that has ever been in a split is matched for good, so that a later copy of it cannot land in another.
TAKING_PART = """records r LEFT JOIN names n USING (given_name)
WHERE (r.status = 'stored' AND n.species IS NOT NULL OR r.photo_id IN (SELECT photo_id FROM placements))"""


def stored_photo(ws: Workspace, photo_id: str) -> Photo:
    path, views = ws.catalog.execute(
        "SELECT path, views FROM photos JOIN sketches USING (photo_id) WHERE photo_id = ?", [photo_id]
    ).fetchone()
    return Photo(photo_id, ws.root / path, np.frombuffer(views, VIEW))


class Scope(NamedTuple):
    """All that the wide search needs of the catalog."""

    members: list[tuple[str, bytes, bool]]
    photos: dict[str, Photo]
    copies: set[tuple[str, str]]  # pairs that need no comparing


class Linker:
    """One run. Killed, the next takes up at the last batch of fingerprints or the last scope."""

    def __init__(self, ws: Workspace) -> None:
        self._ws, self._catalog = ws, ws.catalog
        self.unreadable: dict[str, str] = {}  # photo_id: why
        self.matched = 0

    def run(self) -> None:
        self._fingerprint()
        _list_members(self._catalog)
        with threadpool_limits(1, "blas"):  # the work is already spread over threads
            self._match()
        self._catalog.execute("DROP TABLE members")

    def _fingerprint(self) -> None:
        rows = self._catalog.execute(
            f"""SELECT photo_id, path, width, height FROM photos WHERE photo_id IN
                (SELECT r.photo_id FROM {TAKING_PART} AND r.photo_id NOT IN (SELECT photo_id FROM fingerprints))"""
        ).fetchall()
        found = workers().map(partial(_read, self._ws.root), map(tuple, rows), PHOTOS_PER_TASK)
        with progress("Fingerprinting", len(rows)) as advance:
            while batch := dict(islice(found, ROWS_PER_COMMIT)):
                self.unreadable |= {key: why for key, why in batch.items() if isinstance(why, str)}
                store_fingerprints(self._catalog, {key: one for key, one in batch.items() if not isinstance(one, str)})
                advance(len(batch))

    def _match(self) -> None:
        waiting = self._catalog.mapping("SELECT scope, count(*) FROM members WHERE new GROUP BY scope")
        self.matched = self._catalog.value("SELECT count(DISTINCT photo_id) FROM members WHERE new")
        with progress("Matching", sum(waiting.values())) as advance:
            if waiting and ALL not in waiting:
                rows = self._catalog.execute("SELECT photo_id, codes, min(new) FROM members GROUP BY 1 ORDER BY 1")
                everyone = Matcher(rows.fetchall(), partial(stored_photo, self._ws))
                self._store(everyone.compact(self._not_yet_copies, workers()))
            found = workers().stream(partial(map, _search), map(self._scope, waiting), len(waiting), per_task=1)
            for (scope, count), matches in zip(waiting.items(), found, strict=True):
                # A cluster works ahead, and so may have compared a pair that another scope has settled since.
                self._store(match for match in matches if self._not_yet_copies(match.a, match.b))
                with self._catalog.transaction():
                    self._catalog.execute(
                        "INSERT INTO matched SELECT photo_id, scope FROM members WHERE scope = ? AND new",
                        [scope],
                    )
                    self._retry_unreadable()
                advance(count)

    def _scope(self, name: str) -> Scope:
        rows = self._catalog.execute("SELECT photo_id, codes, new FROM members WHERE scope = ? ORDER BY 1", [name])
        members = list(map(tuple, rows))
        copies = self._catalog.execute(
            """SELECT photo_a, photo_b FROM links
               WHERE kind = 'copy' AND photo_a IN (SELECT photo_id FROM members WHERE scope = ?)""",
            [name],
        )
        return Scope(members, {key: stored_photo(self._ws, key) for key, *_ in members}, set(map(tuple, copies)))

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
    return list(Matcher(scope.members, scope.photos.__getitem__).wide(lambda a, b: (a, b) not in scope.copies))


def _list_members(catalog: Catalog) -> None:
    """Makes the temporary table `members`: each photo under the scopes of its species, and whether it is new there."""
    for table in "members", "filed":
        catalog.execute(f"DROP TABLE IF EXISTS temp.{table}")
    catalog.execute(
        f"CREATE TEMP TABLE filed AS SELECT DISTINCT r.photo_id, ifnull(n.species, '') AS species FROM {TAKING_PART}"
    )
    sizes = catalog.mapping("SELECT species, count(*) FROM filed GROUP BY species")
    catalog.execute(
        """CREATE TEMP TABLE members AS
           WITH scopes AS MATERIALIZED (SELECT key AS species, value AS scope FROM json_each(?))
           SELECT DISTINCT scope, photo_id, codes,
                  NOT EXISTS (SELECT 1 FROM matched m WHERE m.photo_id = filed.photo_id AND m.scope = s.scope) AS new
           FROM filed JOIN scopes s USING (species) JOIN fingerprints USING (photo_id) WHERE look != 'blank'""",
        [json.dumps(scopes_of(sizes, catalog.mapping("SELECT species, genus FROM taxa")))],
    )
    catalog.execute("DROP TABLE filed")
    catalog.execute("CREATE INDEX temp.members_by_scope ON members (scope, photo_id)")
    # A photo that leaves a scope misses those that arrive meanwhile, so it is new if it comes back.
    catalog.execute(
        """DELETE FROM matched WHERE NOT EXISTS
           (SELECT 1 FROM members m WHERE m.scope = matched.scope AND m.photo_id = matched.photo_id)"""
    )


def scopes_of(sizes: dict[str, int], genera: dict[str, str | None]) -> dict[str, str]:
    """The scope of each species, given its number of photos."""
    if sum(sizes.values()) <= ALL_UP_TO:
        return dict.fromkeys(sizes, ALL)
    in_genus: Counter[str | None] = Counter()
    for species, size in sizes.items():
        in_genus[genera.get(species)] += size
    return {
        species: f"genus {genus}"
        if (genus := genera.get(species)) and in_genus[genus] <= GENUS_UP_TO
        else f"species {species}"
        for species in sizes
    }
