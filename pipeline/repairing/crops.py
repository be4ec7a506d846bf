"""Cuts missing and damaged crops again from their photos."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from detector.boxes import PixelBox
from pipeline.console import progress
from pipeline.cropping.cutting import cut_crop, with_margin
from pipeline.repairing.repairs import Repairs
from pipeline.stored_images import open_stored
from pipeline.threads import ahead
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

CORNERS = ("x0", "y0", "x1", "y1")
# The tables of version 0.1 do not hold the margin. The hash tells which one it was.
LIKELY_MARGINS = (0.1, *(hundredths / 100 for hundredths in range(101)))
OTHER_BYTES = "cutting it again gives other bytes, as another version of Pillow may"


class Cut(NamedTuple):
    box: PixelBox
    margin: float | None


def cut_again(ws: Workspace, faulty: Collection[str], tables: Iterable[Path], repairs: Repairs) -> None:
    """`tables` are the datasets of runs and releases, which may hold crops that the catalog has replaced since."""
    wanted: dict[str, dict[str, Cut]] = defaultdict(dict)  # by photo_id, then by path
    for photo_id, path, cut in _cuts(ws, faulty, tables):
        wanted[photo_id].setdefault(path, cut)
    photos = ws.catalog.mapping("SELECT photo_id, path FROM photos") if wanted else {}

    def cut_all(photo_id: str) -> dict[str, bytes | None]:
        with suppress(UserError, KeyError):
            photo = open_stored(ws.root / photos[photo_id])
            return {path: _nearest_cut(photo, cut, Path(path).stem) for path, cut in wanted[photo_id].items()}
        return dict.fromkeys(wanted[photo_id])

    with progress("Cutting crops again", len(wanted)) as advance:
        for photo_id, cuts in zip(wanted, ahead(cut_all, wanted), strict=True):
            for path, contents in cuts.items():
                if contents is None:
                    repairs.unmended[path] = "its photo is lost too"
                elif _hash(contents) == Path(path).stem:
                    repairs.put_back(ws.root, path, contents, "Crops cut again")
                else:
                    _replace(ws, photo_id, path, contents, repairs)
            advance(1)


def _nearest_cut(photo: Image.Image, cut: Cut, name: str) -> bytes:
    """The file of that hash, if any margin that it may have had gives it."""
    margins = LIKELY_MARGINS if cut.margin is None else [cut.margin]
    for margin in {with_margin(cut.box, margin, photo.size): margin for margin in margins}.values():
        if _hash(contents := cut_crop(photo, cut.box, margin)) == name:
            break
    return contents


def _replace(ws: Workspace, photo_id: str, path: str, contents: bytes, repairs: Repairs) -> None:
    """The catalog can take the same box under a new name. A run or a release must keep the bytes that it had."""
    if ws.catalog.value("SELECT 1 FROM crops WHERE photo_id = ? AND path = ?", [photo_id, path]):
        new = f"crops/{_hash(contents)[:2]}/{_hash(contents)}.jpg"
        repairs.put_back(ws.root, new, contents, "Crops cut again, under new names")
        ws.catalog.execute("UPDATE crops SET path = ? WHERE photo_id = ? AND path = ?", [new, photo_id, path])
    repairs.unmended[path] = OTHER_BYTES


def _cuts(ws: Workspace, faulty: Collection[str], tables: Iterable[Path]) -> Iterator[tuple[str, str, Cut]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not faulty:
        return
    for photo_id, path, margin, *box in ws.catalog.execute(
        f"SELECT photo_id, path, margin, {', '.join(CORNERS)} FROM crops"
    ):
        if path in faulty:
            yield photo_id, path, Cut(tuple(box), margin)
    for table in tables:
        with suppress(OSError, pa.ArrowException):  # which the check of the runs reports
            for row in pq.read_table(table, filters=[("path", "in", list(faulty))]).to_pylist():
                yield row["photo_id"], row["path"], Cut(tuple(map(row.get, CORNERS)), row.get("margin"))


def _hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()
