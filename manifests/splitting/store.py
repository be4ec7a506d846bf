"""Reads what the splitter needs from the catalog, and writes its plan back."""

from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from sys import intern

from manifests.bulk import replace_rows
from manifests.catalog import Catalog
from manifests.splitting.plan import Known, Plan, Sample, Totals
from manifests.splitting.scope import Scope, select

INPUT_TABLES = ("crops", "pictures", "records", "names", "taxa", "decisions", "links", "verdicts")
OUTPUT_TABLES = ("samples", "left_out", "placements")

ACCEPTED = """
SELECT c.sample_id, c.photo_id, c.record_id, c.species, c.sex, c.life_stage, coalesce(r.setting, ''),
       CASE WHEN r.label_basis = 'search' AND c.decision IS NOT 'accept' THEN NOT EXISTS (
           SELECT 1 FROM verdicts own
           JOIN verdicts copy USING (duplicate_group)
           JOIN records other ON other.record_id = copy.record_id
           WHERE own.record_id = c.record_id AND other.label_basis IS NOT 'search'
       ) ELSE 0 END
FROM crop_state c JOIN records r USING (record_id)
WHERE c.status = 'accepted' AND c.photo_id {in_scope}
"""
PLACED = """
SELECT species, coalesce(setting, ''), label_basis IS 'search', split, group_id
FROM samples s CROSS JOIN records USING (record_id) WHERE s.photo_id {in_scope}
"""
# Only a doubt or a conflict makes a crop wait, and asking the view about those alone takes a tenth of the time.
PENDING = """
SELECT count(*) FROM crop_state WHERE status = 'pending' AND photo_id IN (
    SELECT photo_id FROM crops WHERE doubt IS NOT NULL UNION ALL SELECT photo_id FROM pictures WHERE conflict
)
"""
SOURCE_PHOTOS = """
WITH own AS (SELECT record_id, photo_id FROM records
             WHERE photo_id IS NOT NULL AND :name IN (source, dataset_key))
SELECT photo_id FROM own
UNION
SELECT photo_id FROM verdicts JOIN records USING (record_id)
WHERE duplicate_group IN (SELECT duplicate_group FROM verdicts JOIN own USING (record_id))
"""
# A published photo that has gone hands its split to the photos of its observation, and to what its link now gives.
GIVEN_SPLITS = """
WITH gone AS MATERIALIZED (
    SELECT observation_id, nullif(source_ref, '') AS source_ref, given_split FROM records
    WHERE record_id GLOB 'published:*' AND photo_id IS NULL
)
SELECT photo_id, given_split FROM records WHERE photo_id IS NOT NULL AND given_split IN ('train', 'val', 'test')
UNION SELECT photo_id, gone.given_split FROM gone JOIN records USING (observation_id) WHERE photo_id IS NOT NULL
UNION SELECT photo_id, gone.given_split FROM gone JOIN records USING (source_ref) WHERE photo_id IS NOT NULL
"""


def accepted_samples(catalog: Catalog, scope: Scope = None) -> list[Sample]:
    return [
        Sample(sample_id, photo_id, record_id, intern(species), sex, stage, intern(setting), search_hit)
        for sample_id, photo_id, record_id, species, sex, stage, setting, search_hit in select(catalog, ACCEPTED, scope)
    ]


def without(catalog: Catalog, totals: Totals, scope: Scope) -> Totals | None:
    """The last split's totals, less these photos. None if one came from a search: whether it was a hit is not kept."""
    rows = select(catalog, PLACED, scope).fetchall()
    if any(map(itemgetter(2), rows)):
        return None
    sizes = Counter(map(itemgetter(4), rows))
    return Totals(totals.samples - Counter(row[:4] for row in rows), totals.groups - Counter(sizes.values()))


def source_names(catalog: Catalog) -> list[str]:
    """What can be held out: the sources, and the datasets within a source such as GBIF."""
    query = "SELECT source FROM records UNION SELECT dataset_key FROM records WHERE dataset_key IS NOT NULL"
    return [name for (name,) in catalog.execute(query)]


def source_photos(catalog: Catalog, names: Iterable[str]) -> set[str]:
    """The photos of these sources and their copies, since the copy that is kept may come from elsewhere."""
    return {photo_id for name in names for (photo_id,) in catalog.execute(SOURCE_PHOTOS, {"name": name})}


def given_splits(catalog: Catalog) -> list[tuple[str, str]]:
    return [(photo_id, split) for photo_id, split in catalog.execute(GIVEN_SPLITS)]


def placements(catalog: Catalog, scope: Scope) -> dict[str, str]:
    rows = select(catalog, "SELECT photo_id, split FROM placements WHERE photo_id {in_scope}", scope)
    return {photo_id: intern(split) for photo_id, split in rows}


def save(catalog: Catalog, plan: Plan, known: Known, scope: Scope, *, afresh: bool) -> Counter[tuple[str, str]]:
    """Writes the rows that changed. Returns how many samples moved, by their photo's old and new split."""
    rows = {
        row[0]: row[:6] + place
        for row, place in zip(plan.samples, zip(plan.splits, plan.groups, strict=True), strict=True)
    }
    # Once a source is no longer held out, its photos return to where they were: so they leave no placement.
    placed = {
        photo_id: split
        for photo_id, split in zip(map(itemgetter(1), plan.samples), plan.splits, strict=True)
        if known.placements.get(photo_id) != split and photo_id not in known.held_out
    }
    gone, was = [], {}
    for old in select(catalog, "SELECT * FROM samples WHERE photo_id {in_scope}", scope):
        if rows.get(old[0]) == old:
            del rows[old[0]]
            continue
        was[old[1]] = old[-2]
        if old[0] not in rows:
            gone.append(old[:1])
    left_out = {sample.sample_id: reason for sample, reason in plan.left_out.items()}

    with catalog.transaction():
        catalog.execute_many("DELETE FROM samples WHERE sample_id = ?", gone)
        replace_rows(catalog, "samples", list(map(rows.__getitem__, sorted(rows))))
        if afresh:
            catalog.execute("DELETE FROM placements")
        replace_rows(catalog, "placements", [(photo_id, placed[photo_id]) for photo_id in sorted(placed)])
        if left_out != catalog.mapping("SELECT sample_id, reason FROM left_out"):
            catalog.execute("DELETE FROM left_out")
            replace_rows(catalog, "left_out", list(left_out.items()))
    earlier = {**known.placements, **was}
    moves = ((earlier.get(row[1]), row[-2]) for row in (rows.values() if earlier else ()))
    return Counter((old, new) for old, new in moves if old and old != new)
