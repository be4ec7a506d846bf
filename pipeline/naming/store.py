"""The naming tables of the catalog. Only rows that differ are written, since any write outdates the later stages."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from itertools import count

from manifests.catalog import Catalog
from taxonomy.answers import Answer
from taxonomy.checklists import Entry
from taxonomy.classes import Classes
from taxonomy.gbif import CHECKLIST_KEY
from taxonomy.inquiry import Answers
from taxonomy.lineage import RANKS, Lineage
from taxonomy.resolutions import Resolution, now


def load_entries(catalog: Catalog) -> dict[str, Entry]:
    rows = catalog.execute("SELECT given_name, given_lineage, verbatim FROM names")
    return {name: Entry(name, Lineage.from_json(lineage), bool(verbatim)) for name, lineage, verbatim in rows}


def load_classes(catalog: Catalog) -> dict[str, str | None]:
    return catalog.mapping("SELECT given_name, species FROM names")


def load_lineages(catalog: Catalog) -> dict[str, Lineage]:
    return {row["species"]: Lineage(*(row[rank] for rank in RANKS)) for row in catalog.execute("SELECT * FROM taxa")}


def load_resolutions(catalog: Catalog) -> dict[str, Resolution]:
    rows = catalog.execute("SELECT name, species, lineage, resolved_by, resolved_at FROM resolutions")
    return {name: Resolution(species, Lineage.from_json(lineage), by, at) for name, species, lineage, by, at in rows}


def load_answers(catalog: Catalog) -> Answers:
    rows = catalog.execute("SELECT service, name, answer FROM answers")
    return {(service, name): Answer(**json.loads(answer)) for service, name, answer in rows}


def names_with_photos(catalog: Catalog) -> list[str]:
    return [row[0] for row in catalog.execute("SELECT DISTINCT given_name FROM records WHERE photo_id IS NOT NULL")]


def unused_names(catalog: Catalog) -> list[str]:
    """Unresolved, and borne by no record or decision."""
    rows = catalog.execute(
        """SELECT given_name FROM names n WHERE species IS NULL
           AND NOT EXISTS (SELECT 1 FROM records WHERE given_name = n.given_name)
           AND given_name NOT IN (SELECT given_name FROM decisions WHERE given_name IS NOT NULL)"""
    )
    return [name for (name,) in rows]


def save_answer(catalog: Catalog, service: str, name: str, answer: Answer) -> None:
    checklist = CHECKLIST_KEY if service == "gbif" else None
    row = [service, name, checklist, json.dumps(asdict(answer)), now()]
    catalog.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", row)


def save_resolutions(catalog: Catalog, resolutions: Mapping[str, Resolution]) -> None:
    stored = load_resolutions(catalog)
    catalog.execute_many("DELETE FROM resolutions WHERE name = ?", [[name] for name in stored.keys() - resolutions])
    catalog.execute_many(
        "INSERT OR REPLACE INTO resolutions VALUES (?, ?, ?, ?, ?)",
        [
            (name, new.species, _json(new.lineage) or "{}", new.resolved_by, new.resolved_at)
            for name, new in resolutions.items()
            if name not in stored or stored[name][:3] != new[:3]
        ],
    )


def save_classes(catalog: Catalog, classes: Classes, reasons: Mapping[str, str]) -> None:
    before = load_classes(catalog)
    labels = _labels(catalog.mapping("SELECT species, label FROM taxa"), before, classes.species)
    stored = {row["species"]: tuple(row) for row in catalog.execute("SELECT * FROM taxa")}
    changed = []
    for species, label in labels.items():
        taxon = classes.taxa.get(species)
        rest = (*taxon.lineage, taxon.resolved_by, taxon.resolved_at) if taxon else stored[species][2:]
        if (species, label, *rest[:-1]) != stored.get(species, ())[:-1]:
            changed.append((species, label, *rest))
    catalog.execute_many("INSERT OR REPLACE INTO taxa VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", changed)
    names = {
        (name, classes.species[name], reasons.get(name), _json(entry.lineage), int(entry.verbatim))
        for name, entry in classes.entries.items()
    }
    names -= set(map(tuple, catalog.execute("SELECT * FROM names")))
    catalog.execute_many("INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?)", sorted(names))


def _labels(
    labels: dict[str, int], before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> dict[str, int]:
    """A new class gets the next number. One that is only renamed takes its number along, in exchange for the other."""
    heirs = defaultdict(set)
    for name, species in before.items():
        heirs[species].add(after.get(name))
    numbers = count(max(labels.values(), default=-1) + 1)
    in_use = set(filter(None, after.values()))
    labels = labels | {species: next(numbers) for species in sorted(in_use - labels.keys())}
    arrivals = in_use - heirs.keys()
    for old in sorted(labels.keys() & heirs.keys() - in_use, key=labels.__getitem__):
        if len(heirs[old]) == 1 and (new := heirs[old].pop()) in arrivals:
            arrivals.remove(new)
            labels[old], labels[new] = labels[new], labels[old]
    return labels


def _json(lineage: Lineage) -> str | None:
    return json.dumps(lineage.known()) if any(lineage) else None
