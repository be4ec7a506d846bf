"""Flags the accepted crops that deserve a look. The detector's doubts and label conflicts need no triage."""

import hashlib
import heapq
from typing import Any, NamedTuple

from manifests.catalog import Catalog
from pipeline.console import warn
from pipeline.reviewing.reasons import BLURRED, OTHER_SPECIES, SPOT_CHECK, TOO_SMALL
from pipeline.reviewing.sharpness import sharpness_of
from pipeline.settings.review import ReviewSettings
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

# Not `decisions`: a queue that filled again after each review would never end.
TABLES = ("crops", "pictures", "records", "names")
SETTINGS = {"check_species", "min_side", "min_sharpness", "spot_checks", "max_spot_checks"}
FEWEST_CROPS = 12  # to say anything about species


class Flagged(NamedTuple):
    flags: str
    suggested_species: str | None = None
    suspicion: float | None = None


def triage(workspace: Workspace, *, retry: bool = False) -> None:
    """Does nothing if nothing changed. With `retry`, tries again a species check that could not get its weights."""
    catalog, settings = workspace.catalog, workspace.settings.resolve(ReviewSettings)
    stamp = catalog.stamp(TABLES, settings.model_dump(include=SETTINGS))
    if catalog.recall("triage") == stamp and not (retry and catalog.recall("triage.incomplete")):
        return
    accepted, undecided, decided, pending = _read_crops(catalog)
    stored = {row[0]: Flagged(*row[1:]) for row in map(tuple, catalog.execute("SELECT * FROM triage"))}
    sharpness = sharpness_of(workspace, [path for _, path, _ in undecided]) if settings.min_sharpness else {}
    try:
        suspects, typical = _check_species(workspace, accepted, pending) if settings.check_species else ({}, [])
    except UserError as error:
        warn(f"Species were not checked for wrong labels, and `pipeline review` will try again. {error}")
        suspects = {key: (row[1], row[2]) for key, row in stored.items() if row.suggested_species}
        typical = None

    # A decided crop keeps the flags that it was decided under.
    checked = {key for key in decided & set(stored) if stored[key].flags == SPOT_CHECK}
    rows = {key: stored[key] for key in decided & set(stored) - checked}
    unflagged = list(checked)
    for key, path, side in undecided:
        flags = [OTHER_SPECIES] if key in suspects else []
        if side < settings.min_side:
            flags.append(TOO_SMALL)
        elif sharpness.get(path, 1) < settings.min_sharpness:
            flags.append(BLURRED)
        if flags:
            rows[key] = Flagged(";".join(flags), *suspects.get(key, ()))
        else:
            unflagged.append(key)
    # The lowest hashes are a random sample that stays much the same as the dataset grows.
    count = min(int(settings.spot_checks * len(unflagged)), settings.max_spot_checks)
    drawn = heapq.nsmallest(count, unflagged, key=lambda key: hashlib.sha256(key.encode()).digest())
    rows |= dict.fromkeys(drawn, Flagged(SPOT_CHECK))
    with catalog.transaction():
        _store(catalog, stored, rows, typical)
        catalog.remember("triage", stamp)
        catalog.remember("triage.incomplete", typical is None)


def _read_crops(catalog: Catalog) -> tuple[list[tuple[str, str, str]], list[tuple[str, str, int]], set[str], int]:
    """The accepted crops, oldest first; those of them that are undecided; all the decided; and the number pending."""
    accepted, undecided, decided, pending = [], [], set(), 0
    for key, path, species, side, status, decision in catalog.execute(
        """SELECT sample_id, c.path, species, max(c.x1 - c.x0, c.y1 - c.y0), status, decision
           FROM crops c CROSS JOIN crop_state USING (sample_id) ORDER BY c.rowid"""
    ):
        pending += status == "pending"
        if decision:
            decided.add(key)
        if status == "accepted":
            accepted.append((key, path, species))
            if not decision:
                undecided.append((key, path, side))
    return accepted, undecided, decided, pending


def _check_species(
    workspace: Workspace, crops: list[tuple[str, str, str]], pending: int
) -> tuple[dict[str, tuple[Any, Any]], list[str] | None]:
    if len(crops) < FEWEST_CROPS or not 1 < len({species for _, _, species in crops}) < len(crops):
        return {}, []
    from pipeline.reviewing.species_check import check_species

    return check_species(workspace, crops, pending)


def _store(catalog: Catalog, stored: dict[str, Flagged], rows: dict[str, Flagged], typical: list[str] | None) -> None:
    catalog.execute_many("DELETE FROM triage WHERE sample_id = ?", [[key] for key in stored if key not in rows])
    changed = [(key, *row) for key, row in rows.items() if stored.get(key) != row]
    catalog.execute_many("INSERT OR REPLACE INTO triage VALUES (?, ?, ?, ?)", changed)
    if typical is not None:
        catalog.execute("DELETE FROM typical_crops")
        catalog.execute_many("INSERT INTO typical_crops VALUES (?)", [[key] for key in typical])
