"""Decides what becomes of each record, from the stored links."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from manifests.catalog import Catalog
from pipeline.matching.grouping import Copy, Pair, group_copies
from pipeline.matching.touched import Touched, touched_photos
from pipeline.matching.views import VIEW
from pipeline.reviewing.reasons import SIGHTING
from pipeline.settings.dedup import DedupSettings
from pipeline.sources.licenses import PUBLIC_DOMAIN, family

GROUP_ID_LENGTH = 16
FREEST_FIRST = ("cc0", PUBLIC_DOMAIN, "cc-by", "cc-by-sa", "cc-by-nc", "cc-by-nc-sa", "cc-by-nd", "cc-by-nc-nd")
LABEL_BASES = {"expert": 0, "community": 1, "search": 3}  # the best founded first; an unknown one is 2

RECORDS = """
SELECT r.photo_id, r.record_id, n.species, r.license, r.label_basis, r.source, r.source_ref, f.look
FROM records r JOIN names n USING (given_name) LEFT JOIN fingerprints f USING (photo_id)
WHERE r.status = 'stored' AND n.species IS NOT NULL AND {touched} ORDER BY r.photo_id"""

# A person may have said that a photo is a picture of its own. It stays linked, and so in the same split.
COPY_LINKS = """
SELECT photo_a, photo_b, loss, transform FROM links WHERE kind = 'copy' AND transform IS NOT NULL
AND photo_a NOT IN separate_photos AND photo_b NOT IN separate_photos AND {touched}"""


class Record(NamedTuple):
    photo_id: str
    record_id: str
    species: str
    license: str | None
    label_basis: str | None
    source: str
    source_ref: str
    look: str | None


class Verdict(NamedTuple):
    record_id: str
    duplicate_group: str
    status: str
    reason: str | None
    picture: str | None  # the photo that goes on to be cropped with this record's credit


def write_verdicts(catalog: Catalog, settings: DedupSettings, unreadable: Mapping[str, str]) -> None:
    """Brings `verdicts` and `pictures` up to date, touching only the rows that change."""
    with touched_photos(catalog, settings, trusted=not unreadable) as touched:
        catalog.execute("DROP TABLE IF EXISTS temp.fresh")
        catalog.execute("CREATE TEMP TABLE fresh (record_id, duplicate_group, status, reason, picture)")
        catalog.execute("SAVEPOINT fresh")  # one commit, yet no write lock on the catalog while this takes its time
        try:
            rows = _verdicts(catalog, settings, unreadable, touched)
            catalog.execute_many("INSERT INTO fresh VALUES (?, ?, ?, ?, ?)", rows)
        finally:
            catalog.execute("RELEASE fresh")
        with catalog.transaction():
            _make_equal(
                catalog,
                "verdicts",
                "record_id",
                "SELECT record_id, duplicate_group, status, reason FROM fresh",
                f"record_id IN (SELECT record_id FROM records WHERE {touched('photo_id')})" if touched.some else "1",
            )
            _make_equal(
                catalog,
                "pictures",
                "photo_id",
                "SELECT picture AS photo_id, record_id, duplicate_group, status = 'conflict' FROM fresh "
                "WHERE picture IS NOT NULL",
                touched("photo_id"),
            )
        catalog.execute("DROP TABLE fresh")


def _make_equal(catalog: Catalog, table: str, key: str, query: str, part: str) -> None:
    catalog.execute(f"DELETE FROM {table} WHERE {part} AND {key} NOT IN (SELECT {key} FROM ({query}))")
    catalog.execute(f"INSERT OR REPLACE INTO {table} {query} EXCEPT SELECT * FROM {table} WHERE {part}")


def _verdicts(
    catalog: Catalog, settings: DedupSettings, unreadable: Mapping[str, str], touched: Touched
) -> Iterator[Verdict]:
    reviewed = {row[0] for row in catalog.execute("SELECT DISTINCT photo_id FROM decisions")}
    pairs = [
        Pair(a, b, loss, np.array([*json.loads(transform), (0, 0, 1)]))
        for a, b, loss, transform in catalog.execute(COPY_LINKS.format(touched=touched("photo_a")))
    ]
    paired = {photo for pair in pairs for photo in (pair.a, pair.b)}
    waiting: dict[str, list[Record]] = {}
    stored = map(Record._make, catalog.execute(RECORDS.format(touched=touched("r.photo_id"))))
    for photo, rows in groupby(stored, attrgetter("photo_id")):
        records = sorted(rows, key=_credit_order)
        if photo in unreadable or (records[0].look == "blank" and photo not in reviewed):
            fault = f"stored file unreadable ({unreadable[photo]})" if photo in unreadable else "blank frame"
            yield from (Verdict(one.record_id, photo[:GROUP_ID_LENGTH], "rejected", fault, None) for one in records)
        elif photo in paired:
            waiting[photo] = records
        else:
            yield from _judge([records], reviewed, settings)

    copies = {photo: _copy(catalog, records[0], photo in reviewed) for photo, records in waiting.items()}
    bursts = catalog.execute(f"SELECT photo_a, photo_b FROM links WHERE kind = 'burst' AND {touched('photo_a')}")
    apart = {(a, b) for a, b in bursts}
    for group in group_copies(copies, [pair for pair in pairs if pair.a in copies and pair.b in copies], apart):
        yield from _judge([waiting.pop(photo) for photo in group], reviewed, settings)
    for records in waiting.values():  # their copies no longer take part
        yield from _judge([records], reviewed, settings)


def _judge(group: Sequence[list[Record]], reviewed: set[str], settings: DedupSettings) -> Iterator[Verdict]:
    """`group` holds the records of each copy: the best copy first, and each copy's crediting record first."""
    best = group[0][0]
    group_id = min(records[0].photo_id for records in group)[:GROUP_ID_LENGTH]
    species = sorted({record.species for records in group for record in records})
    placeholder = None if best.photo_id in reviewed else _placeholder(group, species, settings)
    for records in group:
        for record in records:
            stays = record is best or (record is records[0] and record.photo_id in reviewed)
            picture = record.photo_id if stays else None
            if placeholder:
                yield Verdict(record.record_id, group_id, "rejected", placeholder, None)
            elif len(species) > 1:
                yield Verdict(
                    record.record_id, group_id, "conflict", f"filed under {' and '.join(species[:5])}", picture
                )
            elif stays:
                yield Verdict(record.record_id, group_id, "kept", None, picture)
            else:
                reason = f"{'exact copy' if record.photo_id == best.photo_id else 'copy'} of {best.record_id}"
                yield Verdict(record.record_id, group_id, "duplicate", reason, None)


def _placeholder(group: Sequence[list[Record]], species: list[str], settings: DedupSettings) -> str | None:
    if len(species) >= settings.placeholder_species:
        return f"placeholder: one picture under {len(species)} species"
    for records in group:
        if len(records) >= settings.placeholder_urls:
            urls = {one.source_ref for one in records if one.source_ref.startswith(("http://", "https://"))}
            if len(urls) >= settings.placeholder_urls:
                return f"placeholder: one file at {len(urls)} addresses"
    return None


def _copy(catalog: Catalog, credit: Record, reviewed: bool) -> Copy:
    pixels, size, views = catalog.execute(
        "SELECT width * height, bytes, views FROM photos JOIN sketches USING (photo_id) WHERE photo_id = ?",
        [credit.photo_id],
    ).fetchone()
    box = tuple(np.frombuffer(views, VIEW)["box"][-1].tolist())
    sighting = credit.source == SIGHTING
    return Copy(pixels, box, credit.look == "colour", licence_rank(credit.license), size, reviewed, sighting)


def _credit_order(record: Record) -> tuple[int, int, str]:
    return licence_rank(record.license), LABEL_BASES.get(record.label_basis or "", 2), record.record_id


@cache
def licence_rank(licence: str | None) -> int:
    name = family(licence)
    return FREEST_FIRST.index(name) if name in FREEST_FIRST else len(FREEST_FIRST)
