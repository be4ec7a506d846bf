"""Predictions as a table: one row for each animal, and one for each photo that has none."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from manifests.atomic import replacing
from pipeline.exporting.spreadsheets import write_csv
from pipeline.predicting.answers import NAMED_RANKS, Animal, Prediction

SUFFIXES = (".csv", ".json", ".parquet")
COLUMNS = {
    **dict.fromkeys(("file", "status", "reason", "name", "rank"), "string"),
    "probability": "double",
    **{f"{rank}{end}": kind for rank in NAMED_RANKS for end, kind in (("", "string"), ("_probability", "double"))},
    "top5": "string",
    "top5_probabilities": "double",
    "familiar": "bool",
    **dict.fromkeys(("x0", "y0", "x1", "y1", "width", "height"), "int64"),
    "detector": "string",
    "score": "double",
}
LISTS = ("top5", "top5_probabilities")
UNFAMILIAR = "unlike the training crops"


def table_rows(predictions: Sequence[Prediction]) -> Iterator[dict[str, Any]]:
    for photo in predictions:
        for facts in [_columns(animal) for animal in photo.animals] or [{}]:
            known = vars(photo) | facts
            yield {column: known.get(column) for column in COLUMNS}


def write_predictions(predictions: Sequence[Prediction], path: Path) -> None:
    """In the format that the suffix names."""
    if path.suffix.lower() == ".csv":
        rows = (row | {key: "; ".join(map(str, row[key] or ())) for key in LISTS} for row in table_rows(predictions))
        write_csv(path, COLUMNS, (row.values() for row in rows))
        return
    with replacing(path) as partial:
        if path.suffix.lower() == ".json":
            partial.write_text(json.dumps(list(map(asdict, predictions)), indent=2) + "\n", encoding="utf-8")
            return
        import pyarrow as pa
        import pyarrow.parquet as pq

        types = {name: pa.type_for_alias(kind) for name, kind in COLUMNS.items()}
        schema = pa.schema(types | {name: pa.list_(types[name]) for name in LISTS})
        pq.write_table(pa.Table.from_pylist(list(table_rows(predictions)), schema), partial)


def table_text(predictions: Sequence[Prediction]) -> str:
    """For a terminal."""
    rows: list[tuple[str, ...]] = [("Photo", "Answer", "Family", "Subfamily", "Genus", "Species", "Box")]
    for photo in predictions:
        file = photo.file if photo.file.isprintable() else ascii(photo.file)
        for animal in photo.animals:
            taxa = (animal.lineage[rank] for rank in NAMED_RANKS[1:])
            ranks = (f"{taxon.name} {percent(taxon.probability or 0)}" if taxon.name else "-" for taxon in taxa)
            answer = animal.name if animal.rank == "species" else f"{animal.rank or 'not'} {animal.name or 'sure'}"
            box = ",".join(map(str, animal.box)) + ("" if animal.familiar else f"  ({UNFAMILIAR})")
            rows.append((file, str(answer), *ranks, box))
        if not photo.animals:
            rows.append((file, ": ".join(filter(None, [photo.status, photo.reason]))))
    # A row's last cell may run on, so that a long reason does not widen its column.
    widths = [max((len(row[column]) for row in rows if column < len(row) - 1), default=0) for column in range(7)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def percent(probability: float) -> str:
    """Never 100%, which rounding alone would claim."""
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def _columns(animal: Animal) -> dict[str, Any]:
    columns = vars(animal) | dict(zip(("x0", "y0", "x1", "y1"), animal.box, strict=True))
    for rank, taxon in animal.lineage.items():
        columns |= {rank: taxon.name, f"{rank}_probability": taxon.probability}
    columns["top5"] = [taxon.name for taxon in animal.candidates]
    columns["top5_probabilities"] = [taxon.probability for taxon in animal.candidates]
    return columns
