"""Which photos take part in matching, in which scopes, and which of them are new there."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from manifests.catalog import Catalog

# The wide search is slow, so its scope is the whole collection or a genus only while those are small.
ALL_UP_TO = 2500  # photos
GENUS_UP_TO = 400
ALL = "all"

# A photo that has ever been in a split is matched for good, so that a later copy of it cannot land in another.
TAKING_PART = """SELECT ifnull(n.species, ''), r.photo_id FROM records r LEFT JOIN names n USING (given_name)
WHERE r.status = 'stored' AND n.species IS NOT NULL OR r.photo_id IN (SELECT photo_id FROM placements)"""


class Members(NamedTuple):
    old: set[str]
    new: set[str]


def photos_by_species(catalog: Catalog) -> dict[str, set[str]]:
    return _sets(catalog, TAKING_PART)


def members_by_scope(catalog: Catalog, filed: Mapping[str, set[str]], usable: Container[str]) -> dict[str, Members]:
    """Also forgets the photos that have left a scope: they miss those that arrive meanwhile, so are new if back."""
    scope_of = scopes_of({species: len(photos) for species, photos in filed.items()}, catalog)
    scopes = defaultdict[str, set[str]](set)
    for species, photos in filed.items():
        scopes[scope_of[species]].update(photo for photo in photos if photo in usable)
    matched = _sets(catalog, "SELECT scope, photo_id FROM matched")
    catalog.execute_many(
        "DELETE FROM matched WHERE photo_id = ? AND scope = ?",
        [(photo, scope) for scope, photos in matched.items() for photo in photos - scopes.get(scope, set())],
    )
    return {name: Members(scopes[name] & matched[name], scopes[name] - matched[name]) for name in sorted(scopes)}


def scopes_of(sizes: Mapping[str, int], catalog: Catalog) -> dict[str, str]:
    """The scope of each species, given its number of photos."""
    if sum(sizes.values()) <= ALL_UP_TO:
        return dict.fromkeys(sizes, ALL)
    genera = catalog.mapping("SELECT species, genus FROM taxa")
    in_genus: Counter[str | None] = Counter()
    for species, size in sizes.items():
        in_genus[genera.get(species)] += size
    return {
        species: f"genus {genus}"
        if (genus := genera.get(species)) and in_genus[genus] <= GENUS_UP_TO
        else f"species {species}"
        for species in sizes
    }


def _sets(catalog: Catalog, query: str) -> defaultdict[str, set[str]]:
    sets = defaultdict(set)
    for name, photo in catalog.execute(query):
        sets[name].add(photo)
    return sets
