"""Reads as little of the catalog as gives the same split as reading all of it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from manifests.catalog import Catalog
from manifests.growth import growth
from manifests.splitting import store
from manifests.splitting.plan import Sample, Totals
from manifests.splitting.scope import WATCHED, Scope, touched_photos

MEMORY = "split.totals"


@dataclass(frozen=True)
class Reading:
    scope: Scope
    samples: list[Sample]  # the accepted crops in it
    rest: Totals  # the dataset outside it
    marks: dict[str, Any] | None  # by which the next split sees what was added


def read_all(catalog: Catalog, marks: dict[str, Any] | None = None) -> Reading:
    return Reading(None, store.accepted_samples(catalog), Totals(), marks)


def read_changes(catalog: Catalog, settings: object, min_per_species: int, *, afresh: bool) -> Reading:
    """Keeps to the touched groups if rows were only added since `remember_totals`, with the same `settings`."""
    last = {} if afresh else catalog.recall(MEMORY, {})
    marks, since = growth(catalog, WATCHED, last.get("marks"))
    as_left = last.get("stamp") == catalog.stamp(store.OUTPUT_TABLES, settings)
    if since and as_left and (scope := touched_photos(catalog, since)) is not None:
        totals = Totals(Counter({tuple(cell): n for *cell, n in last["samples"]}), Counter(dict(last["groups"])))
        if rest := store.without(catalog, totals, scope):
            samples = store.accepted_samples(catalog, scope)
            sizes, gained = rest.by_species(), Counter(sample.species for sample in samples)
            # A species that has become too rare loses its other samples too.
            if all(size + gained[species] >= min_per_species for species, size in sizes.items()):
                return Reading(scope, samples, rest, marks)
    return read_all(catalog, marks)


def remember_totals(catalog: Catalog, reading: Reading, totals: Totals, settings: object) -> None:
    """Call it in the transaction that saves the split."""
    samples = [(*cell, count) for cell, count in totals.samples.items()]
    stamp = catalog.stamp(store.OUTPUT_TABLES, settings)
    catalog.remember(
        MEMORY, {"stamp": stamp, "marks": reading.marks, "samples": samples, "groups": [*totals.groups.items()]}
    )
