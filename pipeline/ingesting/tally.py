"""The counts behind `ingest`'s summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from manifests.catalog import Catalog
from pipeline.ingesting.rows import LICENSE_REASON
from pipeline.naming.store import load_classes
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


def counting_new(catalog: Catalog) -> Callable[[], int]:
    """Returns a function that counts the records stored since now. No record is deleted, so new ones come last."""
    last, others = catalog.execute(
        """SELECT (SELECT coalesce(max(rowid), 0) FROM records), json_group_array(rowid)
           FROM records WHERE status != 'stored'"""
    ).fetchone()
    stored = "SELECT count(*) FROM records WHERE status = 'stored' AND rowid"
    query = f"SELECT ({stored} > ?) + ({stored} IN (SELECT value FROM json_each(?)))"
    return lambda: int(catalog.value(query, [last, others]))


def count(
    catalog: Catalog, targets: Sequence["Target"], searched: Sequence[str], settings: IngestSettings, notes: list[str]
) -> IngestResult:
    reasons: dict[str, Counter[str]] = {status: Counter() for status in ("listed", "stored", "rejected", "failed")}
    sources, left_out, unknown = Counter[str](), Counter[str](), 0
    census = _census(catalog)
    for status, reason, source, license, downloaded, number in census["groups"]:
        reasons[status][(reason or "").partition(":")[0]] += number
        if status == "stored":
            sources[source] += number
            unknown += number if downloaded and licenses.family(license) == licenses.UNKNOWN else 0
        elif reason == LICENSE_REASON:
            left_out[licenses.family(license)] += number
    by_species = census["species"]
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
        specimens=census["specimens"],
        short={name: have for name in wanted if (have := by_species.get(name, 0)) < settings.per_species},
        per_species=settings.per_species,
        notes=[*notes, *early[:3], *([f"So did {len(early) - 3:,} more searches."] if len(early) > 3 else [])],
    )


def _census(catalog: Catalog) -> Any:
    """Remembered, for a rerun with nothing to do."""
    last, stamp = catalog.recall("ingest.counts", {}), catalog.stamp(["records", "names"])
    if last.get("stamp") != stamp:
        classes, groups, species = load_classes(catalog), Counter[Any](), Counter[str]()
        for *group, name, number in catalog.execute(
            """SELECT status, reason, source, license, record_id NOT LIKE 'file:%', given_name, count(*)
               FROM records NOT INDEXED GROUP BY 6, 1, 2, 3, 4, 5"""
        ):
            groups[tuple(group)] += number
            if group[0] == "stored" and (known := classes.get(name)):
                species[known] += number
        specimens = catalog.value(
            "SELECT count(DISTINCT observation_id) FROM records WHERE setting = 'specimen' AND status = 'stored'"
        )
        ordered = [[*group, groups[group]] for group in sorted(groups, key=lambda group: [str(g or "") for g in group])]
        last = {"stamp": stamp, "groups": ordered, "species": species, "specimens": specimens}
        catalog.remember("ingest.counts", last)
    return last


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
