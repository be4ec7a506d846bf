"""Copies between two workspaces, from the fingerprints that both have stored. Stores nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

from pipeline.console import progress
from pipeline.matching.comparison import Match, Photo
from pipeline.matching.linking import stored_photo
from pipeline.matching.matcher import Matcher
from pipeline.matching.membership import ALL, scopes_of
from pipeline.stored_images import damage_error
from pipeline.workspace import Workspace


def copies_across(ws: Workspace, ours: Mapping[str, str], other: Workspace, theirs: Mapping[str, str]) -> set[str]:
    """Those of their photos that are copies of ours, or near-identical to one.

    `ours` and `theirs` map each photo_id to its species, and share none. The search is at least as wide as dedup's
    would be if all were in one workspace.
    """
    codes = _codes(ws, ours) | _codes(other, theirs)
    species = {**ours, **theirs}
    scope_of = scopes_of(Counter(species.values()), ws.catalog)
    scopes = defaultdict(list)
    for photo_id in codes:
        scopes[scope_of[species[photo_id]]].append(photo_id)
    found: set[str] = set()

    def fetch(photo_id: str) -> Photo:
        return stored_photo(other if photo_id in theirs else ws, photo_id)

    def matcher(photo_ids: Iterable[str]) -> Matcher:
        return Matcher([(key, codes[key], key in theirs) for key in sorted(photo_ids)], fetch)

    def wanted(a: str, b: str) -> bool:
        return (a in theirs) != (b in theirs) and found.isdisjoint((a, b))

    def note(matches: Iterable[Match]) -> None:
        for match in matches:
            if match.unreadable:
                photo_id, why = match.unreadable
                raise damage_error(Path(fetch(photo_id).path), why)
            if match.kind:
                found.add(match.a if match.a in theirs else match.b)

    with progress("Looking for copies", len(codes)) as advance, threadpool_limits(1, "blas"):
        if theirs and scopes and ALL not in scopes:
            note(matcher(codes).compact(wanted))
        for members in scopes.values():
            if len({photo_id in theirs for photo_id in members}) == 2:
                note(matcher(members).wide(wanted))
            advance(len(members))
    return found


def _codes(ws: Workspace, photo_ids: Mapping[str, str]) -> dict[str, bytes]:
    rows = ws.catalog.execute("SELECT photo_id, codes FROM fingerprints WHERE look != 'blank'")
    return {photo_id: codes for photo_id, codes in rows if photo_id in photo_ids}
