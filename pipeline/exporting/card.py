"""The dataset card: README.md, with the header that the Hugging Face Hub and `datasets` read."""

import json
from collections.abc import Mapping
from pathlib import Path

from manifests.splitting.model import SPLITS
from pipeline.console import counted, tallied
from pipeline.exporting import citation, markdown
from pipeline.exporting.formats.writer import Writer
from pipeline.exporting.terms import describe_terms
from pipeline.exporting.writing import Tally
from pipeline.releases import Release

FILES = (
    (
        "dataset.parquet",
        "Each crop: box, lineage, split, group, link, licence and credit. Its path is the file that holds it",
    ),
    ("classes.csv", "Each species: class number, lineage, and crops per split"),
    ("credits.csv", "Each photo: whom to credit, the licence and the link"),
    ("links.csv", "The crops whose pixels are withheld"),
    (citation.FILE, "Each GBIF dataset: its key, and the occurrences taken from it"),
)
REBUILDING = """## Rebuilding

These fetch each photo from its link, check its SHA-256 (`photo_id`), and cut the same boxes into the same splits,
withheld crops included. Photos that have changed or gone, or have no link, are listed.

```sh
pipeline ingest dataset.parquet
pipeline split
```"""
LIMITS = """## Limits

- A species is the name that its source gave, unless it was corrected in review. `label_basis` says who gave it.
- Boxes were found by a detector, drawn in review, or are the whole photo. A photo may show animals that have no box.
- Crops of one photo, copies, burst shots and photos of one observation have one `group_id`, and share a split.
  Photos of one animal that neither look alike nor share an observation count as independent.
- The numbers of crops follow what was photographed, and not what is common."""


def write_card(
    folder: Path, kind: type[Writer], tally: Tally, release: Release | None, gbif: Mapping[str, int]
) -> None:
    species = len({name for name, _ in tally.crops})
    title = f"Images of {species:,} species" + (f", release {release.name}" if release else "")
    filled = [split for split in SPLITS if tally.included_in(split)]
    parts = [
        _header(title, kind, filled),
        f"# {markdown.escaped(title)}",
        f"{counted(tally.crops.total(), 'crop')} from {counted(tally.photos.total(), 'photo')}, labelled at each rank, "
        "made with butterfly-pipeline." + (f" The release's SHA-256 is `{release.sha256}`." if release else ""),
        *_pixels(tally, kind),
        markdown.table(("Split", "Species", "Crops", "With pixels"), [_split_row(tally, split) for split in SPLITS]),
        *([f"## Loading\n\n```python\n{kind.usage(filled[0])}\n```"] if filled else []),
        "## Files\n\n" + markdown.table(("File", "One row for"), FILES),
        *([REBUILDING] if tally.linked_photos else []),
        describe_terms(tally.photos).strip(),
        *_citation(gbif),
        LIMITS,
    ]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _header(title: str, kind: type[Writer], splits: list[str]) -> str:
    fields: dict[str, object] = {
        "pretty_name": title,
        "license": "other",  # each photo has its own
        "task_categories": ["object-detection" if kind.whole_photos else "image-classification"],
        "tags": ["biology"],
    }
    if files := kind.hub_files(splits):
        data_files = [{"split": split, "path": path} for split, path in files.items()]
        fields["configs"] = [{"config_name": "default", "data_files": data_files}]
    return "\n".join(
        ["---", *(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()), "---"]
    )


def _pixels(tally: Tally, kind: type[Writer]) -> list[str]:
    changes = "are upright JPEG files" if kind.whole_photos else "are cut from the photos and encoded again"
    parts = [f"The images {changes}, with no GPS or other tags."]
    if tally.restricted:
        parts.append(
            "**Do not share this copy without the owners' permission.** It holds the pixels of "
            f"{counted(tally.restricted.total(), 'crop')} whose licence does not allow that "
            f"({tallied(tally.restricted)})."
        )
    if tally.withheld:
        unlinked = f" Of those, {tally.unlinked.total():,} have no link." if tally.unlinked.total() else ""
        parts.append(
            f"The pixels of {counted(tally.withheld.total(), 'crop')} are withheld for their licence "
            f"({tallied(tally.withheld)}), and `links.csv` lists them.{unlinked} Scores on the rest are not scores on "
            "the whole dataset."
        )
    return parts


def _split_row(tally: Tally, split: str) -> tuple[str, int, int, int]:
    counts = [count for (_, its), count in tally.crops.items() if its == split]
    return split, len(counts), sum(counts), tally.included_in(split)


def _citation(gbif: Mapping[str, int]) -> list[str]:
    if not gbif:
        return ["## Citation\n\nCredit the photos as `credits.csv` does. None has the key of a GBIF dataset."]
    return [
        "## Citation",
        f"Credit the photos as `credits.csv` does. {counted(sum(gbif.values()), 'occurrence')} came through GBIF, from "
        f"{counted(len(gbif), 'dataset')}. GBIF asks that such data be cited by the DOI of a derived dataset, which is "
        f"registered at https://www.gbif.org/derived-dataset/register with the counts in `{citation.FILE}`.",
    ]
