"""The photos that a split has to look at: after additions, only the groups that the new rows touch."""

import json
import sqlite3
from collections.abc import Mapping, Set

from manifests.catalog import Catalog

Scope = Set[str] | None  # photo ids, which make up whole groups; None for all

# All that the splitter reads of its inputs. Rows that change in other columns do not matter to it.
WATCHED = {
    "records": """record_id, photo_id, given_name, observation_id, setting, label_basis, sex, life_stage, given_split,
                  status = 'rejected' AND reason LIKE '%placeholder%'""",
    "verdicts": "record_id, duplicate_group, status = 'rejected' AND reason LIKE '%placeholder%'",
    "pictures": "photo_id, record_id, conflict",
    "crops": "sample_id, photo_id, doubt IS NULL",
    "links": "photo_a, photo_b",
    "decisions": "sample_id, action, given_name, sex, life_stage",
    "names": "given_name, species",
}
# Crops that were left out are looked at each time, since their species may have enough by now.
TOUCHED = """
WITH new_names AS (SELECT given_name FROM names WHERE rowid > :names)
SELECT photo_id FROM records WHERE rowid > :records
UNION ALL SELECT photo_id FROM verdicts v CROSS JOIN records USING (record_id) WHERE v.rowid > :verdicts
UNION ALL SELECT photo_id FROM pictures WHERE rowid > :pictures
UNION ALL SELECT photo_id FROM crops WHERE rowid > :crops
UNION ALL SELECT photo_a FROM links WHERE rowid > :links
UNION ALL SELECT photo_id FROM decisions WHERE rowid > :decisions OR given_name IN new_names
UNION ALL SELECT photo_id FROM records WHERE given_name IN new_names
UNION ALL SELECT photo_id FROM left_out CROSS JOIN crops USING (sample_id)
"""
# The ties of groups.py, and those through placeholders too: a photo that has just become one divides a group.
NEIGHBOURS = """
WITH known AS (SELECT value FROM json_each(:scope)),
     own AS (SELECT record_id, nullif(trim(observation_id), '') AS observation FROM records WHERE photo_id IN known)
SELECT photo_b FROM links WHERE photo_a IN known
UNION ALL SELECT photo_a FROM links WHERE photo_b IN known
UNION ALL SELECT photo_id FROM verdicts CROSS JOIN records USING (record_id)
          WHERE duplicate_group IN (SELECT duplicate_group FROM own CROSS JOIN verdicts USING (record_id))
UNION ALL SELECT photo_id FROM records
          WHERE (SELECT count(observation) FROM own) AND trim(observation_id) IN (SELECT observation FROM own)
"""
MOST_ROUNDS = 12  # each reads all the records, so a longer chain of ties is left to the full pass


def touched_photos(catalog: Catalog, since: Mapping[str, int]) -> Scope:
    """`since` has the last old rowid of each watched table. Observers are not followed."""
    photos = {photo_id for (photo_id,) in catalog.execute(TOUCHED, since) if photo_id}
    latest = photos
    for _ in range(MOST_ROUNDS):
        latest = {photo_id for (photo_id,) in select(catalog, NEIGHBOURS, latest) if photo_id} - photos
        if not latest:
            return photos
        photos |= latest
    return None


def select(catalog: Catalog, query: str, scope: Scope, **parameters: object) -> sqlite3.Cursor:
    """Plain tuples. In the query, `{in_scope}` follows a photo's id."""
    test = "IS NOT ''" if scope is None else "IN (SELECT value FROM json_each(:scope))"
    cursor = catalog.execute(query.format(in_scope=test), parameters | {"scope": json.dumps([*(scope or ())])})
    cursor.row_factory = None
    return cursor
