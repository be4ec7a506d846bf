"""Files a visitor's photo in the workspace, as a pending crop that only review can accept."""

import hashlib
from datetime import UTC, datetime

from detector.boxes import PixelBox
from manifests.catalog import Catalog
from pipeline.cropping.cutting import JPEG_QUALITY, save_crop
from pipeline.cropping.storing import next_sample_id
from pipeline.images import MAX_PIXELS, as_jpeg, open_image
from pipeline.ingesting import rows
from pipeline.ingesting.storage import Storage
from pipeline.matching.verdicts import GROUP_ID_LENGTH
from pipeline.reviewing.decisions import Change, Step, deciding
from pipeline.reviewing.reasons import SIGHTING
from pipeline.reviewing.species import SpeciesNames
from pipeline.settings.crop import CropSettings
from pipeline.sources.record import Record, digest
from pipeline.stored_images import open_stored
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

VISITOR = "a visitor"  # in the log of decisions


class AlreadyThere(UserError):
    pass


def add_sighting(ws: Workspace, upload: bytes, box: PixelBox, species: str, visitor: str, observer: str | None) -> str:
    """Returns the crop's sample_id. Sent again, a sighting takes the new name until someone has reviewed it."""
    catalog, now = ws.catalog, datetime.now(UTC)
    name = SpeciesNames(catalog).given_name(species)
    # Encoded anew, so that where the visitor stood is never on disk.
    untagged = as_jpeg(open_image(upload), JPEG_QUALITY)
    for contents in upload, untagged:
        known = "SELECT 1 FROM records WHERE photo_id = ? AND source != ?"
        if catalog.value(known, [hashlib.sha256(contents).hexdigest(), SIGHTING]):
            raise AlreadyThere("This photo is in the workspace already. `pipeline review --all` can rename it.")
    photo, _ = Storage(ws.root, MAX_PIXELS).store(untagged)
    margin = ws.settings.resolve(CropSettings).margin
    path = save_crop(ws.root, open_stored(ws.root / photo.path), box, margin)
    record = Record(
        f"{SIGHTING}:{digest(photo.photo_id)}",
        name,
        SIGHTING,
        f"{SIGHTING} of {now.isoformat(timespec='seconds')}",
        label_basis="community",
        # One visitor's photos of one species on one day may well be of one animal, and must share a split.
        observation_id=f"{SIGHTING}:{digest(visitor, name, now.date().isoformat())}",
        observer=observer,
        attribution=observer,
        license_checked=False,
    )
    with deciding(ws, VISITOR) as step:
        reviewed = "SELECT 1 FROM decisions WHERE photo_id = ? AND decided_by != ?"
        if catalog.value(reviewed, [photo.photo_id, VISITOR]):
            raise AlreadyThere("This photo has been reviewed already.")
        sample_id = catalog.value(
            "SELECT sample_id FROM crops WHERE photo_id = ? AND (x0, y0, x1, y1) = (?, ?, ?, ?)", [photo.photo_id, *box]
        ) or next_sample_id(catalog, photo.photo_id)
        if not catalog.value("SELECT 1 FROM crops WHERE photo_id = ? AND sample_id != ?", [photo.photo_id, sample_id]):
            rows.add_local_records(catalog, [record], SIGHTING)
            rows.set_outcomes(catalog, [(record.record_id, photo, "stored", None, False)])
            _show_until_dedup(catalog, photo.photo_id, record.record_id)
        # Its doubt keeps the crop pending, and its `search` keeps every detector from replacing it.
        catalog.execute(
            """INSERT OR IGNORE INTO crops (sample_id, photo_id, path, x0, y0, x1, y1, margin, detector, search, doubt)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [sample_id, photo.photo_id, path, *box, margin, SIGHTING, SIGHTING, SIGHTING],
        )
        _name_apart(catalog, step, sample_id, name)
    return str(sample_id)


def _show_until_dedup(catalog: Catalog, photo_id: str, record_id: str) -> None:
    """So that `status` counts it at once. The new record outdates dedup, which then has the last word."""
    if not catalog.value("SELECT 1 FROM verdicts WHERE record_id = ?", [record_id]):
        row = photo_id, record_id, photo_id[:GROUP_ID_LENGTH]
        catalog.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, 0)", row)


def _name_apart(catalog: Catalog, step: Step, sample_id: str, name: str) -> None:
    """A photo's record has one name. Another species in it gets a row in the log, which holds no verdict."""
    shown = catalog.value("SELECT species FROM crop_state WHERE sample_id = ?", [sample_id])
    if shown not in (None, catalog.value("SELECT species FROM names WHERE given_name = ?", [name])):
        step.change(Change(sample_id, given_name=name))
