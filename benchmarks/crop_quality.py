"""What `crop` accepted in a workspace, by species or by kind of photo, with contact sheets to judge it by.

    python -m benchmarks.crop_quality WORKSPACE OUT [--kinds FILE.csv]

FILE.csv has the columns `file` (species/name.jpg) and `kind`.
"""

import argparse
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from pipeline.images import open_image

COLUMNS, ROWS, CELL = 14, 10, 110


def contact_sheets(root, crops, prefix):
    for start in range(0, len(crops), COLUMNS * ROWS):
        paths = crops.path[start : start + COLUMNS * ROWS]
        sheet = Image.new("RGB", (COLUMNS * CELL, -(-len(paths) // COLUMNS) * CELL))
        for index, path in enumerate(paths):
            cell = ImageOps.pad(open_image(root / path), (CELL - 2, CELL - 2))
            ImageDraw.Draw(cell).text((1, 1), str(start + index), stroke_width=1, stroke_fill="black")
            sheet.paste(cell, (index % COLUMNS * CELL, index // COLUMNS * CELL))
        sheet.save(f"{prefix}-{start}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--kinds", type=Path)
    arguments = parser.parse_args()
    photos, crops = (pd.read_parquet(arguments.workspace / f"manifests/{name}.parquet") for name in ("photos", "crops"))
    photos = photos[photos.status == "kept"].copy()
    accepted = crops[crops.status == "accepted"].sort_values("species")
    photos["accepted"] = photos.photo_id.isin(accepted.photo_id)
    photos["kind"] = photos.species
    if arguments.kinds:
        files = photos.source_ref.map(lambda path: "/".join(Path(path).parts[-2:]))
        photos["kind"] = files.map(pd.read_csv(arguments.kinds).set_index("file").kind).fillna(photos.species)
    print(photos.groupby("kind").accepted.agg(photos="size", accepted="mean").round(3).to_string())
    print(f"All: {photos.accepted.mean():.1%} of {len(photos)} photos")
    arguments.out.mkdir(parents=True, exist_ok=True)
    contact_sheets(arguments.workspace, accepted, arguments.out / "accepted")
    contact_sheets(arguments.workspace, crops[crops.status == "pending"], arguments.out / "pending")


if __name__ == "__main__":
    main()
