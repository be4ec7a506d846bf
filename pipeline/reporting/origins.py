"""Where the photos came from, on what terms, and what is known of the animals in them. All need a census."""

from collections import Counter
from typing import Any, NamedTuple

from manifests.catalog import Catalog
from manifests.splitting.model import SPLITS
from pipeline.sources import licenses

MOST_ROWS = 30  # a table of URLs can give each photo a licence or a sex of its own
FACTS = {"Setting": "setting", "Life stage": "life_stage", "Sex": "sex", "Named by": "label_basis"}


class Licence(NamedTuple):
    name: str
    photos: int
    allows: str


def sources(catalog: Catalog) -> list[dict[str, Any]]:
    usable = catalog.mapping("SELECT source, sum(usable) FROM items GROUP BY 1")
    rows = catalog.execute("SELECT source, split, count(*) FROM samples JOIN records USING (record_id) GROUP BY 1, 2")
    splits = {(source, split): count for source, split, count in rows}
    return [
        {"name": source, "met": met, "distinct": distinct, "usable": usable.get(source, 0)}
        | {split: splits.get((source, split), 0) for split in SPLITS}
        for source, met, distinct in catalog.execute(
            "SELECT source, count(*), sum(goes_on) FROM met GROUP BY 1 ORDER BY 2 DESC, 1"
        )
    ]


def licences(catalog: Catalog) -> list[Licence]:
    counts = _tally(catalog, "license", "count(DISTINCT record_id)")
    return [Licence(name, count, _allows(licenses.family(name))) for name, count in counts.items()]


def facts(catalog: Catalog) -> dict[str, dict[str, int]]:
    """Only those that are known for some photo."""
    tallies = {heading: _tally(catalog, column, "count(*)") for heading, column in FACTS.items()}
    return {heading: tally for heading, tally in tallies.items() if tally.keys() - {licenses.UNKNOWN}}


def _tally(catalog: Catalog, column: str, counting: str) -> dict[str, int]:
    counts = Counter(
        catalog.mapping(
            f"""SELECT coalesce({column}, '{licenses.UNKNOWN}'), {counting}
                FROM items WHERE usable GROUP BY 1"""
        )
    )
    shown = Counter(dict(counts.most_common(MOST_ROWS)))
    return dict(shown + Counter({"various others": counts.total() - shown.total()}))


def _allows(family: str) -> str:
    if family in licenses.COMMERCIAL:
        return "Sharing, also commercially"
    if family in licenses.OPEN:
        return "Sharing, not commercially"
    return "No sharing of crops" if family in licenses.CREATIVE_COMMONS else "Ask before sharing"
