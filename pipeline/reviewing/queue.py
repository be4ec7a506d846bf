"""What a review shows: crops and dropped copies, worst first."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from manifests.catalog import Catalog
from pipeline.reviewing.reasons import ADVICE, DUPLICATE, reasons_in, urgency
from pipeline.reviewing.species import SpeciesNames
from pipeline.reviewing.words import plain
from taxonomy.errors import UserError

CROPS = """
SELECT s.*, c.margin, p.path AS photo_path, p.width, p.height, t.family, t.genus, r.source, r.source_ref, m.split,
       k.duplicate_group,
       EXISTS (SELECT 1 FROM verdicts v WHERE v.duplicate_group = k.duplicate_group AND v.record_id != s.record_id)
           AS has_copies
FROM crop_state s
JOIN crops c USING (sample_id)
JOIN photos p ON p.photo_id = s.photo_id
JOIN pictures k ON k.photo_id = s.photo_id
JOIN records r ON r.record_id = s.record_id
JOIN taxa t ON t.species = s.species
LEFT JOIN samples m USING (sample_id)"""
# Files with equal bytes are one photo, so only other files can be wrongly dropped.
COPIES = """
SELECT r.photo_id, t.species, t.family, t.genus, r.source, r.source_ref, v.duplicate_group,
       r.photo_id IN separate_photos AS separate, min(r.record_id)
FROM verdicts v JOIN records r USING (record_id) JOIN names USING (given_name) JOIN taxa t USING (species)
WHERE v.status != 'rejected' AND (r.photo_id NOT IN (SELECT photo_id FROM pictures) OR r.photo_id IN separate_photos)"""
OF_PHOTOS = "photo_id IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Selection:
    species: Collection[str] = ()
    reasons: Collection[str] = ()
    everything: bool = False  # also the crops that are not queued

    @classmethod
    def as_typed(
        cls, catalog: Catalog, species: Collection[str], reasons: Collection[str], everything: bool
    ) -> "Selection":
        names = SpeciesNames(catalog)
        return cls([names.species(name) for name in species], list(map(_reason, reasons)), everything)

    def holds(self, species: str, reasons: list[str]) -> bool:
        return (not self.species or species in self.species) and (
            not self.reasons or any(reason in self.reasons for reason in reasons)
        )


def selected_crops(catalog: Catalog, selection: Selection) -> list[Any]:
    rows = catalog.execute(CROPS if selection.everything else CROPS.replace("FROM crop_state", "FROM queued_crops"))
    return sorted((row for row in rows if selection.holds(row["species"], reasons_in(row["flags"]))), key=_worst_first)


def selected_copies(catalog: Catalog, selection: Selection) -> list[Any]:
    rows = catalog.execute(f"{COPIES} GROUP BY r.photo_id ORDER BY t.species, v.duplicate_group")
    return [row for row in rows if selection.holds(row["species"], [DUPLICATE])]


def crops_of(catalog: Catalog, photo_ids: Collection[str]) -> list[Any]:
    return catalog.execute(f"{CROPS} WHERE s.{OF_PHOTOS} ORDER BY sample_id", [json.dumps(list(photo_ids))]).fetchall()


def copies_among(catalog: Catalog, photo_ids: Collection[str]) -> list[Any]:
    query = f"{COPIES} AND r.{OF_PHOTOS} GROUP BY r.photo_id"
    return catalog.execute(query, [json.dumps(list(photo_ids))]).fetchall()


def group_members(catalog: Catalog, duplicate_group: str) -> list[Any]:
    """Every record of one picture, the kept one first."""
    return catalog.execute(
        """SELECT r.photo_id, p.path, p.width, p.height, n.species, r.source_ref, k.record_id IS NOT NULL AS kept
           FROM verdicts v JOIN records r USING (record_id) JOIN photos p USING (photo_id)
           JOIN names n USING (given_name) LEFT JOIN pictures k USING (photo_id, record_id)
           WHERE v.duplicate_group = ? ORDER BY kept DESC, r.record_id""",
        [duplicate_group],
    ).fetchall()


def _worst_first(crop: Any) -> tuple[Any, ...]:
    worst = min(map(urgency, reasons_in(crop["flags"])), default=len(ADVICE))
    score = crop["score"] if crop["status"] == "pending" else None
    return not crop["queued"], worst, -(crop["suspicion"] or 0), score or 0, crop["species"], crop["sample_id"]


def _reason(text: str) -> str:
    words = plain(text)
    matches = [words] if words in ADVICE else [reason for reason in ADVICE if words and words in f"{reason}s"]
    if len(matches) != 1:
        close = matches or get_close_matches(words, ADVICE, n=1)
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else f"Choose from: {', '.join(ADVICE)}."
        raise UserError(f"'{text}' is not a reason for review. {hint}")
    return matches[0]
