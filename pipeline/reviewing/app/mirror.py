"""The FiftyOne dataset, as a view of the catalog.

Documents go straight to MongoDB: building `fo.Sample` objects takes many times as long.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from bson import ObjectId
from pymongo import UpdateOne

from detector.boxes import PixelBox
from pipeline.cropping.cutting import with_margin
from pipeline.reviewing.app import pictures
from pipeline.reviewing.app.layout import AS_FILED, new_dataset, save_views
from pipeline.reviewing.decisions import box_of
from pipeline.reviewing.queue import Selection, copies_among, crops_of, selected_copies, selected_crops
from pipeline.reviewing.reasons import DUPLICATE, NOTHING_FOUND, reasons_in
from pipeline.reviewing.species import SpeciesNames
from pipeline.workspace import Workspace

Document = dict[str, Any]
ORIGIN = ("species", "family", "genus", "source", "source_ref")
STATE = ("split", "sex", "life_stage", "score", "decided_by")


@dataclass(frozen=True)
class ShownBox:
    sample_id: str
    box: PixelBox
    label: str | None
    tags: tuple[str, ...] = ()


@dataclass
class Item:
    """One tile of the grid: a crop, or a dropped copy, which has no crop."""

    row: Any
    group: ObjectId
    rank: int
    framed: Any = None  # the row that the crop slice's picture was cut from
    boxes: dict[str, dict[ObjectId, ShownBox]] = field(default_factory=dict)  # by slice, as its document has them

    @property
    def sample_id(self) -> str | None:
        return dict(self.row).get("sample_id")

    def frame(self, slice_name: str) -> PixelBox:
        """The part of the photo that the crop slice or the photo slice shows."""
        size = self.row["width"], self.row["height"]
        return with_margin(box_of(self.framed), self.framed["margin"], size) if slice_name == "crop" else (0, 0, *size)

    def show(self, slice_name: str, boxes: dict[ObjectId, ShownBox]) -> Document:
        """The fields that replace a slice's boxes. A new time makes an editor that has the old ones reload."""
        edited = {"last_modified_at": datetime.now(UTC)} if slice_name in self.boxes else {}
        self.boxes[slice_name] = boxes
        detections = [_detection(*entry, (self.row["width"], self.row["height"])) for entry in boxes.items()]
        return {"boxes": {"_cls": "Detections", "detections": detections}, **edited}


class Mirror:
    def __init__(self, workspace: Workspace, selection: Selection) -> None:
        self._root, catalog = workspace.root, workspace.catalog
        self.dataset = new_dataset(self._root, SpeciesNames(catalog).all())
        self.documents = self.dataset._sample_collection
        self.built_at = datetime.now(UTC) - timedelta(seconds=1)  # any later time on a document marks an edit
        self.items: dict[str, Item] = {}
        self._by_document: dict[str, Item] = {}
        self.label_ids: dict[str, ObjectId] = defaultdict(ObjectId)
        crops, copies = selected_crops(catalog, selection), selected_copies(catalog, selection)
        siblings = _by_photo(crops_of(catalog, {crop["photo_id"] for crop in crops}))
        self.documents.insert_many(document for row in crops + copies for document in self._add(row, siblings))
        reasons = {reason for crop in crops if crop["queued"] for reason in reasons_in(crop["flags"])}
        self.first_view = save_views(self.dataset, reasons | ({DUPLICATE} if copies else set()), selection.everything)

    def item_of(self, document_id: object) -> Item | None:
        return self._by_document.get(str(document_id))

    def refresh(self, workspace: Workspace, photo_ids: Collection[str], drawn: Collection[str] = ()) -> None:
        """Shows these photos as the catalog has them now, and adds tiles for the crops just drawn."""
        crops = crops_of(workspace.catalog, photo_ids)
        siblings, updates = _by_photo(crops), []
        for row in crops + copies_among(workspace.catalog, photo_ids):
            if item := self.items.get(_key(row)):
                item.row = row
                for name, fields in self._slices(item, siblings).items():
                    updates.append(UpdateOne({"group._id": item.group, "group.name": name}, {"$set": fields}))
            elif _key(row) in drawn:
                self.documents.insert_many(self._add(row, siblings))
        if updates:
            self.documents.bulk_write(updates)

    def _add(self, row: Any, siblings: dict[str, list[Any]]) -> Iterator[Document]:
        item = self.items[_key(row)] = Item(row, ObjectId(), len(self.items) + 1)
        times = {"created_at": self.built_at, "last_modified_at": self.built_at}
        constant = {"_dataset_id": self.dataset._doc.id, "_media_type": "image", "_rand": 0.999, "tags": [], **times}
        for name, fields in self._slices(item, siblings).items():
            self._by_document[str(document_id := ObjectId())] = item
            yield {"_id": document_id, "group": {"_id": item.group, "_cls": "Group", "name": name}} | constant | fields

    def _slices(self, item: Item, siblings: dict[str, list[Any]]) -> dict[str, Document]:
        row = item.row
        shared = {key: row[key] for key in ORIGIN} | {"rank": item.rank}
        if not item.sample_id:
            doubt = "✓ not a duplicate" if row["separate"] else "kept | dropped"
            shared |= {"reasons": [DUPLICATE], "doubt": doubt, "queued": False}
            return {"crop": shared | self._drawn("pair", row["photo_id"], pictures.PAIR_SIZE)}
        shared |= {key: row[key] for key in STATE} | {
            "crop_id": row["sample_id"],
            "reasons": reasons_in(row["flags"]),
            "doubt": _doubt(row),
            "suggested": row["suggested_species"],
            "status": "unidentifiable" if row["decision"] == "unidentifiable" else row["status"],
            "queued": bool(row["queued"]),
        }
        size = row["width"], row["height"]
        boxes = {
            self.label_ids[crop["sample_id"]]: ShownBox(crop["sample_id"], box_of(crop), crop["species"])
            for crop in siblings[row["photo_id"]]
            if crop["decision"] != "reject" and not is_unboxed(crop)
        }
        # Boxes are written only if the catalog disagrees with them, since the App may be editing them.
        slices: dict[str, Document] = {"crop": {}, "photo": self._drawn("photo", row["photo_id"], size)}
        if not _agree(item.boxes.get("crop", {}), boxes):
            slices["crop"] |= item.show("crop", {})
        shown = item.boxes.get("photo")
        if shown is None or len(shown) != len(boxes) or not _agree(shown, boxes):
            slices["photo"] |= item.show("photo", boxes)
        if not item.boxes.get("crop"):  # a picture must not change under a box that was drawn on it
            item.framed = row
        x0, y0, x1, y1 = item.frame("crop")
        slices["crop"] |= _media(f"{self._root}/{item.framed['path']}", (x1 - x0, y1 - y0))
        slices["compare"] = self._drawn("compare", row["sample_id"], pictures.SHEET_SIZE)
        if row["has_copies"]:
            slices["copies"] = self._drawn("copies", row["photo_id"], pictures.SHEET_SIZE)
        return {name: shared | fields for name, fields in slices.items()}

    def _drawn(self, kind: str, key: str, size: tuple[int, int]) -> Document:
        return _media(pictures.address(self._root, kind, key), size)


def is_unboxed(crop: Any) -> bool:
    """The whole frame stands in for a box that nobody has found or drawn."""
    return NOTHING_FOUND in reasons_in(crop["flags"]) and box_of(crop) == (0, 0, crop["width"], crop["height"])


def _agree(shown: dict[ObjectId, ShownBox], stored: dict[ObjectId, ShownBox]) -> bool:
    labels = {(box.sample_id, box.box, label) for box in stored.values() for label in (box.label, AS_FILED)}
    return all((box.sample_id, box.box, box.label) in labels for box in shown.values())


def _doubt(crop: Any) -> str | None:
    """One short line for the tile, which more would cover."""
    if crop["decision"]:
        return {"accept": "✓ accepted", "reject": "✗ rejected"}.get(crop["decision"], "✗ cannot tell")
    return (
        f"→ {crop['suggested_species']}?" if crop["suggested_species"] else ", ".join(reasons_in(crop["flags"])) or None
    )


def _key(row: Any) -> str:
    return str(row[0])  # a crop's sample_id, or a copy's photo_id


def _by_photo(crops: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for crop in crops:
        grouped[crop["photo_id"]].append(crop)
    return grouped


def _media(path: str, size: tuple[int, int]) -> Document:
    metadata = {"_cls": "ImageMetadata", "mime_type": "image/jpeg", "width": size[0], "height": size[1]}
    return {"filepath": path, "metadata": metadata}


def _detection(label_id: ObjectId, shown: ShownBox, size: tuple[int, int]) -> Document:
    (x0, y0, x1, y1), (width, height) = shown.box, size
    fractions = [x0 / width, y0 / height, (x1 - x0) / width, (y1 - y0) / height]
    return {"_id": label_id, "_cls": "Detection", "tags": [], "label": shown.label, "bounding_box": fractions}
