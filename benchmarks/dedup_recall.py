"""Recall per edit, and every pair that was linked without having been planted.

    python -m benchmarks.dedup_recall PHOTOS... --seed N --sheets DIR
    python -m benchmarks.dedup_recall --planted FOLDER --sheets DIR

PHOTOS hold one folder per species. A planted FOLDER has FOLDER.csv beside it, with the columns copy, original, edit.
Real collections hold copies of their own, so look at the contact sheets before counting a pair as false.
"""

import argparse
import csv
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import pipeline
from benchmarks.dedup_edits import plant
from pipeline.images import open_image
from pipeline.workspace import open_workspace

CELL, COLUMNS, ROWS = 150, 5, 7


def score(folder: Path, workspace: Path, sheets: Path | None) -> None:
    with folder.with_suffix(".csv").open(newline="", encoding="utf-8") as file:
        truth = list(csv.DictReader(file))
    pipeline.ingest(folder, workspace=workspace, offline=True)
    pipeline.dedup(workspace)
    with open_workspace(workspace) as ws:
        group = ws.catalog.mapping("SELECT photo_id, duplicate_group FROM records JOIN verdicts USING (record_id)")
        paths = ws.catalog.mapping("SELECT photo_id, path FROM photos")
        kept = ws.catalog.mapping("SELECT duplicate_group, photo_id FROM pictures")
        links = {(a, b) for a, b in ws.catalog.execute("SELECT photo_a, photo_b FROM links")}

    source, outcomes, missed = {}, defaultdict(list), []
    for row in truth:
        copy, original = (hashlib.sha256((folder / row[key]).read_bytes()).hexdigest() for key in ("copy", "original"))
        source[copy] = original
        grouped = group.get(copy, "not stored") == group.get(original)
        outcome = (
            grouped,
            grouped or (min(copy, original), max(copy, original)) in links,
            kept.get(group.get(copy)) != copy,
        )
        outcomes[row["edit"]].append(outcome)
        if not grouped:
            missed.append((folder / row["original"], folder / row["copy"], row["edit"]))
    print(f"{'edit':<34}{'copies':>7}{'grouped':>9}{'or linked':>11}{'copy dropped':>14}")
    for edit, rows in [*sorted(outcomes.items()), ("all", list(chain(*outcomes.values())))]:
        grouped, linked, dropped = (sum(column) / len(rows) for column in zip(*rows, strict=True))
        print(f"{edit:<34}{len(rows):>7}{grouped:>9.1%}{linked:>11.1%}{dropped:>14.1%}")

    merged: dict[tuple[str, ...], bool] = {}
    for a, b in sorted(links):
        if len(pair := tuple(sorted({source.get(a, a), source.get(b, b)}))) == 2:
            merged[pair] = merged.get(pair, False) or group[a] == group[b]
    unplanted = [
        (workspace / paths[a], workspace / paths[b], "merged" if merged[a, b] else "linked")
        for a, b in sorted(merged, key=lambda pair: not merged[pair])
    ]
    print(
        f"Unplanted pairs of originals: {sum(merged.values())} merged, {len(merged) - sum(merged.values())} linked only"
    )
    if sheets:
        draw_sheets(unplanted, sheets, "unplanted")
        draw_sheets(missed, sheets, "missed")


def draw_sheets(pairs: Sequence[tuple[Path, Path, str]], folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    width, height = 2 * CELL + 12, CELL + 16
    for start in range(0, len(pairs), COLUMNS * ROWS):
        some = pairs[start : start + COLUMNS * ROWS]
        sheet = Image.new("RGB", (COLUMNS * width, -(-len(some) // COLUMNS) * height), "white")
        for number, (*photos, caption) in enumerate(some):
            left, top = number % COLUMNS * width, number // COLUMNS * height
            ImageDraw.Draw(sheet).text((left, top), f"{start + number + 1} {caption}", "black", font_size=13)
            for place, photo in enumerate(photos):
                sheet.paste(ImageOps.contain(open_image(photo), (CELL, CELL)), (left + place * CELL, top + 16))
        sheet.save(folder / f"{name}-{start // (COLUMNS * ROWS) + 1}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="*")
    parser.add_argument("--planted", type=Path, help="score this folder instead of planting one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="copy one photo in this many")
    parser.add_argument("--sheets", type=Path, help="where to draw the unplanted and the missed pairs")
    args = parser.parse_args()
    if bool(args.photos) == bool(args.planted):
        parser.error("give either PHOTOS or --planted")
    with tempfile.TemporaryDirectory() as scratch:
        planted = args.planted or Path(scratch, "planted")
        if not args.planted:
            plant((path for one in args.photos for path in one.glob("*/*.jpg")), planted, args.seed, every=args.every)
        score(planted, Path(scratch, "dataset"), args.sheets)
