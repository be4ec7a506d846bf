"""The terms of the photos behind a dataset, for its card and for that of a model trained on it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.console import counted
from pipeline.exporting import markdown
from pipeline.exporting.privacy import public_text
from pipeline.sources import licenses

ROWS_SHOWN = 30

Terms = tuple[str, str | None]  # a photo's source and licence


def terms_section(dataset: Path) -> str:
    """Markdown under a heading of level two, from a dataset.parquet: the live one, a release's or a run's."""
    import pyarrow.parquet as pq

    photos = pq.ParquetFile(dataset).read(["source", "license", "photo_id"])
    groups = photos.group_by(["source", "license"]).aggregate([("photo_id", "count_distinct")]).to_pylist()
    return describe_terms({(row["source"], row["license"]): row["photo_id_count_distinct"] for row in groups})


def describe_terms(photos: Mapping[Terms, int]) -> str:
    shown, families, sources = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    for (source, license), count in photos.items():
        shown[public_text(source), public_text(license or licenses.UNKNOWN)] += count
        families[licenses.family(license)] += count
        sources[source] += count
    rows = [(*terms, count) for terms, count in sorted(shown.items(), key=lambda item: (-item[1], item[0]))]
    if rest := rows[ROWS_SHOWN:]:
        rows[ROWS_SHOWN:] = [("others", "various", sum(row[2] for row in rest))]
    parts = [
        "## Terms of the photos",
        "Each photo keeps its own licence, as its source stated it.",
        markdown.table(("Source", "Licence", "Photos"), rows),
        "\n".join(f"- {duty}" for duty in _duties(families, sources)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _duties(families: Counter[str], sources: Counter[str]) -> Iterable[str]:
    def having(term: str) -> int:
        return sum(count for family, count in families.items() if term in family.split("-"))

    duties = {
        "Credit is required for {}.": having("by"),
        "Commercial use is not licensed for {}.": having("nc"),
        "Adaptations of {} may be shared only under the same licence.": having("sa"),
        "Adaptations of {}, such as crops, may not be shared.": having("nd"),
        "All rights are reserved on {}.": families[licenses.RESERVED],
        "No licence is known for {}: assume that all rights are reserved.": families[licenses.UNKNOWN],
        "iNaturalist, the source of {}, is reported to forbid training models on its data for commercial purposes.": (
            sources["inaturalist"]
        ),
    }
    return (duty.format(counted(count, "photo")) for duty, count in duties.items() if count)
