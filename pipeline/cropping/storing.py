"""Runs a search over photos, and stores its boxes and crops a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from detector.boxes import Find
from detector.views import View
from manifests.catalog import Catalog
from pipeline.cluster.workers import workers
from pipeline.console import progress
from pipeline.cropping.cutting import save_crop
from pipeline.cropping.jobs import Job
from pipeline.stored_images import open_stored
from pipeline.threads import ahead
from pipeline.workspace import Workspace

Search = Callable[[Sequence[Job], Sequence[View]], list[list[Find]]]
Searched = tuple[Job, View, list[Find]]
Rows = list[tuple[Any, ...]]  # of one photo
# Photos are decoded once, at full size, and held until they are cut. This bounds a batch to about 400 MB.
BATCH_PIXELS = 100_000_000
# The values of crops.next_step, in order.
COMPARE, SECOND_LOOK, COMPARE_AGAIN = "compare", "second look", "compare again"


def sample_id(photo_id: str, index: int) -> str:
    return f"{photo_id[:20]}-{index}"


def next_sample_id(catalog: Catalog, photo_id: str) -> str:
    """For one more box. The photo's numbers may have gaps, as in a dataset that was rebuilt from a published one."""
    taken = catalog.execute("SELECT sample_id FROM crops WHERE photo_id = ?", [photo_id])
    return sample_id(photo_id, 1 + max((int(key.rpartition("-")[2]) for (key,) in taken), default=-1))


def batch_size_for(jobs: Sequence[Job], most: int) -> int:
    return max(1, min(most, BATCH_PIXELS // max(job.size[0] * job.size[1] for job in jobs)))


def crop_photos(
    root: Path,
    search: Search,
    side: int | None,
    batch_size: int,
    margin: float,
    next_step: str | None,
    jobs: Iterable[Job],
) -> Iterator[Rows]:
    """Each photo's rows, once its crops are on disk.

    Threads decode the next batch, and resize it to the detector's `side`, while this one is searched.
    """

    def load(job: Job) -> tuple[Job, View]:
        view = View(open_stored(root / job.path), job.target)
        if side:
            view.pixels(side)
        return job, view

    def searched() -> Iterator[Searched]:
        loaded = ahead(load, jobs, depth=batch_size)
        while batch := list(islice(loaded, batch_size)):
            some, views = zip(*batch, strict=True)
            yield from zip(some, views, search(some, views), strict=True)

    def cut(result: Searched) -> Rows:
        job, view, finds = result
        rows = []
        for index, find in enumerate(finds):
            box = find.box.in_whole_pixels(view.photo.size)
            path = save_crop(root, view.photo, box, margin)
            score = round(find.score, 6)  # SQLite prints 15 digits, and the manifest must equal the catalog
            facts = margin, score, find.detector, job.search, find.doubt, next_step
            rows.append((sample_id(job.photo_id, index), job.photo_id, path, *box, *facts))
        return rows

    return ahead(cut, searched())


def store_crops(catalog: Catalog, cropped: Iterable[Rows], label: str, total: int) -> None:
    """A photo's rows are replaced as a whole."""
    with progress(label, total) as advance:
        for rows in cropped:
            photo_id = rows[0][1]
            with catalog.transaction():
                # Review may be running beside this stage.
                if not catalog.value("SELECT 1 FROM decisions WHERE photo_id = ?", [photo_id]):
                    catalog.execute("DELETE FROM crops WHERE photo_id = ?", [photo_id])
                    catalog.execute_many(
                        """INSERT INTO crops (sample_id, photo_id, path, x0, y0, x1, y1, margin, score, detector,
                                              search, doubt, next_step)
                           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                        rows,
                    )
            advance(1)


def recut(workspace: Workspace, margin: float) -> int:
    """Cuts again, from the same boxes, the crops that have another margin. Returns their number."""
    outdated = workspace.catalog.execute(
        """SELECT photos.path, sample_id, x0, y0, x1, y1 FROM crops JOIN photos USING (photo_id)
           JOIN pictures USING (photo_id) WHERE margin != ? ORDER BY photo_id""",
        [margin],
    ).fetchall()

    root = workspace.root

    def cut(rows: Rows) -> list[tuple[str, float, str]]:
        photo = open_stored(root / rows[0][0])
        return [(save_crop(root, photo, tuple(box), margin), margin, key) for _, key, *box in rows]

    by_photo = (list(map(tuple, rows)) for _, rows in groupby(outdated, lambda row: row["path"]))
    with progress("Cutting crops again", len(outdated)) as advance:
        for updates in workers().map(cut, by_photo, per_task=16):
            workspace.catalog.execute_many("UPDATE crops SET path = ?, margin = ? WHERE sample_id = ?", updates)
            advance(len(updates))
    return len(outdated)
