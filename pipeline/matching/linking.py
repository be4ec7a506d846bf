"""Fingerprints and matches the workspace's new photos, and stores the links that it finds."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from manifests.catalog import Catalog
from pipeline.console import progress
from pipeline.images import UnreadableImage
from pipeline.matching.comparison import Match, Photo
from pipeline.matching.fingerprints import Fingerprint, fingerprint_of, store_fingerprints
from pipeline.matching.matcher import Matcher
from pipeline.matching.views import VIEW
from pipeline.threads import ahead
from pipeline.workspace import Workspace

# The wide search is slow, so its scope is the whole collection or a genus only while those are small.
ALL_UP_TO = 2500  # photos
GENUS_UP_TO = 400
ALL = "all"
ROWS_PER_COMMIT = 500

# A photo that has ever been in a split is matched for good, so that a later copy of it cannot land in another.
TAKING_PART = """records r LEFT JOIN names n USING (given_name)
WHERE (r.status = 'stored' AND n.species IS NOT NULL OR r.photo_id IN (SELECT photo_id FROM placements))"""


def stored_photo(ws: Workspace, photo_id: str) -> Photo:
    path, views = ws.catalog.execute(
        "SELECT path, views FROM photos JOIN sketches USING (photo_id) WHERE photo_id = ?", [photo_id]
    ).fetchone()
    return Photo(photo_id, ws.root / path, np.frombuffer(views, VIEW))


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

        def read(row: tuple[str, str, int, int]) -> tuple[str, Fingerprint | None]:
            photo_id, path, width, height = row
            try:
                return photo_id, fingerprint_of(self._ws.root / path, (width, height))
            except UnreadableImage as error:
                self.unreadable[photo_id] = str(error)
                return photo_id, None

        found = ahead(read, rows)
        with progress("Fingerprinting", len(rows)) as advance:
            while batch := list(islice(found, ROWS_PER_COMMIT)):
                store_fingerprints(self._catalog, {photo_id: one for photo_id, one in batch if one})
                advance(len(batch))

    def _match(self) -> None:
        waiting = self._catalog.mapping("SELECT scope, count(*) FROM members WHERE new GROUP BY scope")
        self.matched = self._catalog.value("SELECT count(DISTINCT photo_id) FROM members WHERE new")
        with progress("Matching", sum(waiting.values())) as advance:
            if waiting and ALL not in waiting:
                everyone = self._matcher("SELECT photo_id, codes, min(new) FROM members GROUP BY photo_id ORDER BY 1")
                self._store(everyone.compact(self._not_yet_copies))
            for scope, count in waiting.items():
                some = self._matcher("SELECT photo_id, codes, new FROM members WHERE scope = ? ORDER BY 1", scope)
                self._store(some.wide(self._not_yet_copies))
                with self._catalog.transaction():
                    self._catalog.execute(
                        "INSERT INTO matched SELECT photo_id, scope FROM members WHERE scope = ? AND new",
                        [scope],
                    )
                    self._retry_unreadable()
                advance(count)

    def _matcher(self, query: str, *parameters: str) -> Matcher:
        return Matcher(self._catalog.execute(query, parameters).fetchall(), lambda key: stored_photo(self._ws, key))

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
