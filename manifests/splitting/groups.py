"""Finds the groups: the sets of photos that are connected by anything the catalog knows."""

from collections.abc import Iterator

from manifests.catalog import Catalog
from manifests.splitting.scope import Scope, select

# A node is a photo_id, or a kind and a value with a space between them, which no photo_id holds.
# A placeholder stands in for many unrelated photos, so it ties no observations or observers together.
RECORDS = """
WITH placeholders AS (
    SELECT photo_id FROM records
    WHERE status = 'rejected' AND reason LIKE '%placeholder%' AND photo_id IS NOT NULL AND photo_id {in_scope}
    UNION SELECT photo_id FROM verdicts v CROSS JOIN records USING (record_id)
          WHERE v.status = 'rejected' AND v.reason LIKE '%placeholder%' AND photo_id IS NOT NULL
)
SELECT CASE WHEN photo_id NOT IN placeholders OR photo_id IN (SELECT photo_id FROM pictures) THEN photo_id END,
       'observation ' || nullif(trim(observation_id), ''),
       CASE WHEN :by_observer THEN nullif(trim(observer), '') END
FROM records
WHERE (observation_id IS NOT NULL OR (:by_observer AND observer IS NOT NULL)) AND photo_id {in_scope}
"""
COPIES = """
SELECT photo_id, 'copies ' || duplicate_group FROM verdicts JOIN records USING (record_id)
WHERE photo_id IS NOT NULL AND photo_id {in_scope}
  AND duplicate_group IN (SELECT duplicate_group FROM verdicts GROUP BY duplicate_group HAVING count(*) > 1)
"""


def find_groups(catalog: Catalog, *, by_observer: bool, scope: Scope = None) -> dict[str, str]:
    """Maps each photo that is tied to anything to its group, which is named after its lowest photo_id."""
    import numpy as np
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes: dict[str, int] = {}
    ties = _ties(catalog, by_observer, scope)
    ends = np.fromiter((nodes.setdefault(end, len(nodes)) for tie in ties for end in tie), int)
    graph = coo_array((np.ones(len(ends) // 2, bool), (ends[::2], ends[1::2])), shape=(len(nodes), len(nodes)))
    components = connected_components(graph, directed=False)[1].tolist()
    names: dict[int, str] = {}
    photos = sorted(node for node in nodes if " " not in node)
    return {photo_id: names.setdefault(components[nodes[photo_id]], photo_id) for photo_id in photos}


def _ties(catalog: Catalog, by_observer: bool, scope: Scope) -> Iterator[tuple[str, str]]:
    yield from select(catalog, "SELECT photo_a, photo_b FROM links WHERE photo_a {in_scope}", scope)
    yield from select(catalog, COPIES, scope)
    for photo_id, observation, observer in select(catalog, RECORDS, scope, by_observer=by_observer):
        if photo_id and observation:
            yield photo_id, observation
        if observer and (photo_id or observation):
            yield photo_id or observation, "observer " + " ".join(observer.casefold().split())
