"""Predictions as a table: one row for each animal, and one for each photo that has none."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from textwrap import indent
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
ROW_GROUP = 10_000
UNFAMILIAR = "unlike the training crops"


def table_rows(predictions: Iterable[Prediction]) -> Iterator[dict[str, Any]]:
    for photo in predictions:
        for facts in [_columns(animal) for animal in photo.animals] or [{}]:
            known = vars(photo) | facts
            yield {column: known.get(column) for column in COLUMNS}


def write_predictions(predictions: Iterable[Prediction], path: Path) -> None:
    """In the format that the suffix names, as they come. The file appears when it is whole."""
    if path.suffix.lower() == ".csv":
        rows = (row | {key: "; ".join(map(str, row[key] or ())) for key in LISTS} for row in table_rows(predictions))
        write_csv(path, COLUMNS, (row.values() for row in rows))
        return
    with replacing(path) as partial:
        if path.suffix.lower() == ".json":
            with partial.open("w", encoding="utf-8") as file:
                file.write("[")
                for number, photo in enumerate(predictions):
                    file.write((",\n" if number else "\n") + indent(json.dumps(asdict(photo), indent=2), "  "))
                file.write("\n]\n")
            return
        import pyarrow as pa
        import pyarrow.parquet as pq

        types = {name: pa.type_for_alias(kind) for name, kind in COLUMNS.items()}
        schema = pa.schema(types | {name: pa.list_(types[name]) for name in LISTS})
        with pq.ParquetWriter(partial, schema) as writer:
            left = table_rows(predictions)
            while group := list(islice(left, ROW_GROUP)):
                writer.write_table(pa.Table.from_pylist(group, schema))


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
    """Rounded down, so that a shown 80% has reached a `sure` of 0.8. Never 100%."""
    return ">99%" if probability > 0.99 else f"{int(round(100 * probability, 4))}%"


def _columns(animal: Animal) -> dict[str, Any]:
    columns = vars(animal) | dict(zip(("x0", "y0", "x1", "y1"), animal.box, strict=True))
    for rank, taxon in animal.lineage.items():
        columns |= {rank: taxon.name, f"{rank}_probability": taxon.probability}
    columns["top5"] = [taxon.name for taxon in animal.candidates]
    columns["top5_probabilities"] = [taxon.probability for taxon in animal.candidates]
    return columns
