"""The counts behind `ingest`'s summary."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from manifests.catalog import Catalog
from pipeline.ingesting.rows import LICENSE_REASON
from pipeline.settings.ingest import IngestSettings
from pipeline.sources import licenses
from pipeline.sources.folder import Folder
from pipeline.stages.ingest_result import Available, IngestResult

if TYPE_CHECKING:
    from taxonomy.targets import Target

# Rough sizes of a JPEG at 500, 1024 and 2048 px, for a workspace that has no downloads yet to go by.
TYPICAL_BYTES = {"medium": 100_000, "large": 400_000, "original": 1_500_000}
_BY_SPECIES = """SELECT coalesce(species, given_name), count(*) FROM records LEFT JOIN names USING (given_name)
                 WHERE {} GROUP BY 1"""


def stored_rows(catalog: Catalog) -> set[int]:
    return {row for (row,) in catalog.execute("SELECT rowid FROM records WHERE status = 'stored'")}


def count(
    catalog: Catalog, targets: Sequence["Target"], searched: Sequence[str], settings: IngestSettings, notes: list[str]
) -> IngestResult:
    reasons: dict[str, Counter[str]] = {status: Counter() for status in ("listed", "stored", "rejected", "failed")}
    sources, left_out, unknown = Counter[str](), Counter[str](), 0
    for status, reason, source, license, downloaded, number in catalog.execute(
        """SELECT status, reason, source, license, record_id NOT LIKE 'file:%', count(*) FROM records
           GROUP BY 1, 2, 3, 4, 5"""
    ):
        reasons[status][(reason or "").partition(":")[0]] += number
        if status == "stored":
            sources[source] += number
            unknown += number if downloaded and licenses.family(license) == licenses.UNKNOWN else 0
        elif reason == LICENSE_REASON:
            left_out[licenses.family(license)] += number
    by_species = catalog.mapping(_BY_SPECIES.format("status = 'stored' AND species IS NOT NULL"))
    searches = catalog.execute("SELECT * FROM photo_searches ORDER BY given_name, source").fetchall()
    asked = {target.given_name for target in targets}
    searches = [row for row in searches if row["given_name"] in asked and row["source"] in searched]
    early = [
        f"{row['source']} stopped short for {row['given_name']}: {row['note']}." for row in searches if row["note"]
    ]
    wanted = sorted({target.species for target in targets})
    return IngestResult(
        new=0,
        stored=reasons["stored"].total(),
        species=len(by_species),
        sources=dict(sources.most_common()),
        rejected=dict(reasons["rejected"].most_common()),
        failed=dict(reasons["failed"].most_common()),
        waiting=reasons["listed"].total(),
        left_out_by_license=dict(left_out.most_common()),
        withheld_by_license=sum(row["withheld"] for row in searches),
        unknown_license=unknown,
        specimens=catalog.value(
            "SELECT count(DISTINCT observation_id) FROM records WHERE setting = 'specimen' AND status = 'stored'"
        ),
        short={name: have for name in wanted if (have := by_species.get(name, 0)) < settings.per_species},
        per_species=settings.per_species,
        notes=[*notes, *early[:3], *([f"So did {len(early) - 3:,} more searches."] if len(early) > 3 else [])],
    )


def available(
    catalog: Catalog,
    species: Iterable[str],
    folders: Sequence[Folder],
    totals: Mapping[str, dict[str, int]],
    settings: IngestSettings,
) -> list[Available]:
    have = catalog.mapping(_BY_SPECIES.format("status = 'stored'"))
    to_get = Counter(
        catalog.mapping(_BY_SPECIES.format("status IN ('listed', 'failed') AND record_id NOT LIKE 'file:%'"))
    )
    each = catalog.value(
        "SELECT avg(bytes) FROM records JOIN photos USING (photo_id) WHERE record_id NOT LIKE 'file:%'"
    )
    size = Counter({name: int(number * (each or TYPICAL_BYTES[settings.size])) for name, number in to_get.items()})
    classes = catalog.mapping("SELECT given_name, coalesce(species, given_name) FROM names")
    stamps = catalog.mapping("SELECT path, stamp FROM files")
    for local in (local for folder in folders for local in folder.photos if not local.problem):
        if not stamps.get(local.record.source_ref, "").startswith(local.file.stamp):
            name = classes.get(local.record.given_name, local.record.given_name)
            to_get[name] += 1
            size[name] += local.file.size
    return [
        Available(name, have.get(name, 0), to_get[name], size[name] / 1e6, totals.get(name, {}))
        for name in sorted({*species, *to_get})
    ]
