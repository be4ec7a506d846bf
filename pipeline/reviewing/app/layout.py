"""The FiftyOne dataset's fields, sidebar and saved views."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import fiftyone as fo
from fiftyone import ViewField
from fiftyone.core.odm.dataset import ActiveFields, SidebarGroupDocument
from fiftyone.core.utils import to_slug

from pipeline.reviewing.reasons import ADVICE, DUPLICATE, urgency

# Opening a crop shows its slices side by side.
SLICES = ("crop", "photo", "compare", "copies")
SIDEBAR = {
    "review": ["species", "doubt", "reasons", "status", "decided_by"],
    "taxon": ["family", "genus", "suggested", "sex", "life_stage"],
    "origin": ["source", "split", "source_ref"],
    "labels": ["boxes"],
    "other": ["queued", "score", "rank", "crop_id"],
}
FIELD_TYPES = {"queued": fo.BooleanField, "score": fo.FloatField, "rank": fo.IntField}
AS_FILED = "same species"  # the label of a new box
COLOURS = {"species": "#1f4e9c", "doubt": "#a34a00", "boxes": "#ff00aa"}
ON_TILES = ["species", "doubt", "boxes", "tags"]


def new_dataset(root: Path, species: list[str]) -> Any:
    name = f"review-{to_slug(f'{root.name[:40]} {hashlib.sha256(bytes(root)).hexdigest()[:6]}')}"
    # Persistent, since any other FiftyOne client may clear away a dataset that is not.
    dataset = fo.Dataset(name, persistent=True, overwrite=True)
    dataset.add_group_field("group", default=SLICES[0])
    for slice_name in SLICES:
        dataset.add_group_slice(slice_name, "image")
    dataset.add_sample_field("boxes", fo.EmbeddedDocumentField, embedded_doc_type=fo.Detections)
    dataset.add_sample_field("reasons", fo.ListField, subfield=fo.StringField)
    for field in {field for fields in SIDEBAR.values() for field in fields} - {"boxes", "reasons"}:
        dataset.add_sample_field(field, FIELD_TYPES.get(field, fo.StringField))
    dataset.app_config.sidebar_groups = [
        *(SidebarGroupDocument(name=name, paths=paths, expanded=name != "other") for name, paths in SIDEBAR.items()),
        SidebarGroupDocument(name="tags", paths=["tags", "_label_tags"], expanded=False),
        SidebarGroupDocument(name="metadata", paths=[], expanded=False),
        SidebarGroupDocument(name="primitives", paths=[], expanded=False),
    ]
    dataset.app_config.color_scheme = fo.ColorScheme(
        fields=[{"path": field, "fieldColor": colour} for field, colour in COLOURS.items()]
    )
    dataset.app_config.active_fields = ActiveFields(paths=ON_TILES, exclude=False)
    labels = {"component": "dropdown", "classes": [AS_FILED, *species], "default": AS_FILED}
    dataset.set_label_schemas({"boxes": {"type": "detections", "attributes": [], **labels}})
    dataset.active_label_schemas = ["boxes"]
    dataset.save()
    return dataset


def save_views(dataset: Any, reasons: Collection[str], everything: bool) -> str:
    """Returns the slug of the view to open first."""
    queued, has_reason = ViewField("queued") == True, ViewField("reasons").contains  # noqa: E712
    views: dict[str, tuple[Any, str | None]] = {}
    if everything:
        views["all crops"] = ~has_reason(DUPLICATE), "Queued or not."
    if set(reasons) - {DUPLICATE}:
        views["queue"] = queued, "All that awaits you, worst first."
    for reason in sorted(reasons, key=urgency):
        views[reason] = has_reason(reason) if reason == DUPLICATE else has_reason(reason) & queued, ADVICE.get(reason)
    views["decided"] = ViewField("decided_by").exists(), "Select crops here to change or undo a decision."
    for name, (condition, description) in views.items():
        dataset.save_view(name, dataset.match(condition).sort_by("rank"), description=description)
    return str(to_slug(next(iter(views))))
