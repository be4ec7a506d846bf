"""Makes a published dataset's classes, groups and boxes the workspace's own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from manifests.catalog import Catalog
from pipeline.cropping.cutting import save_crop
from pipeline.cropping.jobs import WHOLE
from pipeline.ingesting import rows
from pipeline.ingesting.storage import Photo
from pipeline.naming.register import Register
from pipeline.sources.published import Sample, Taxon
from pipeline.sources.record import Record
from pipeline.stored_images import open_stored
from pipeline.workspace import Workspace
from taxonomy.checklists import Entry
from taxonomy.names import parse_name
from taxonomy.resolutions import Resolution, now

PUBLISHED = "published"  # who resolved its names, found its boxes, accepted its crops and linked its photos
OUTSIDE = "its box lies outside the photo"


class Cut(NamedTuple):
    samples: Sequence[Sample]  # of one photo
    photo: Photo
    paths: list[str] | None  # None if the boxes do not fit


def adopt_classes(ws: Workspace, taxa: Mapping[str, Taxon]) -> None:
    """No service is asked, so no class is renamed. What the workspace already knows of a name or a label stays."""
    register, time = Register(ws), now()
    for species, taxon in taxa.items():
        name = parse_name(species)
        if name and name.binomial == species and not name.doubtful:
            register.resolutions.setdefault(species, Resolution(species, taxon.lineage, PUBLISHED, time))
            register.entries.setdefault(species, Entry(species))
        else:
            register.entries.setdefault(species, Entry(species, taxon.lineage, verbatim=True))
    classes = register.classify()
    with ws.catalog.transaction():
        ws.catalog.execute_many(
            "INSERT OR IGNORE INTO taxa (species, label, resolved_by, resolved_at) VALUES (?, ?, '', '')",
            [(name, label) for name, (label, _) in taxa.items() if label is not None and name in classes.taxa],
        )
        register.save(classes)


def adopt_groups(catalog: Catalog, groups: Iterable[Sequence[str]]) -> None:
    """Links each group's photos, in order of id, since whatever tied them may not have been published."""
    catalog.execute_many(
        "INSERT OR IGNORE INTO links (photo_a, photo_b, kind) VALUES (?, ?, ?)",
        ((group[0], other, PUBLISHED) for group in groups for other in group[1:]),
    )


def record_of(samples: Sequence[Sample]) -> Record:
    """The record of their photo."""
    first = samples[0].record
    if len(samples) > 1 and len({(one.record.sex, one.record.life_stage) for one in samples}) > 1:
        return first._replace(sex=None, life_stage=None)
    return first


def cut(ws: Workspace, margin: float, samples: Sequence[Sample], photo: Photo) -> Cut:
    """Safe for threads."""
    if any(one.x1 > photo.width or one.y1 > photo.height for one in samples):
        return Cut(samples, photo, None)
    image = open_stored(ws.root / photo.path)
    return Cut(samples, photo, [save_crop(ws.root, image, one.box, margin) for one in samples])


def adopt_boxes(catalog: Catalog, margin: float, cuts: Iterable[Cut]) -> None:
    """Each box is logged as accepted. So, like a reviewed one, it yields to no detector and to no better copy.

    A record counts as stored only along with its boxes, or a stage run after a kill would search its photo.
    """
    time = now()
    with catalog.transaction():
        for samples, photo, paths in cuts:
            record_id = samples[0].record.record_id
            if paths is None:
                rows.set_outcomes(catalog, [(record_id, None, "failed", OUTSIDE, False)])
                continue
            rows.set_outcomes(catalog, [(record_id, photo, "stored", None, False)])
            if catalog.value("SELECT 1 FROM decisions WHERE photo_id = ?", [photo.photo_id]):
                continue
            catalog.execute("DELETE FROM crops WHERE photo_id = ?", [photo.photo_id])
            for sample, path in zip(samples, paths, strict=True):
                finder = WHOLE if sample.box == (0, 0, photo.width, photo.height) else PUBLISHED
                crop, record = (sample.sample_id, photo.photo_id, *sample.box), sample.record
                catalog.execute(
                    """INSERT INTO crops (sample_id, photo_id, x0, y0, x1, y1, path, margin, detector, search)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                    [*crop, path, margin, finder, PUBLISHED],
                )
                catalog.execute(
                    """INSERT INTO decisions (sample_id, photo_id, x0, y0, x1, y1, given_name, sex, life_stage,
                                              decided_at, decided_by, action)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'accept')""",
                    [*crop, record.given_name, record.sex, record.life_stage, time, PUBLISHED],
                )
