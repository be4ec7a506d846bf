"""Reads decisions out of a document that was edited in the App: its tags, and its boxes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bson import ObjectId

from detector.boxes import Box, PixelBox
from pipeline.reviewing.app.layout import AS_FILED
from pipeline.reviewing.app.mirror import Document, Item, Mirror, ShownBox, is_unboxed
from pipeline.reviewing.decisions import GONE, Action, Change, Step, box_of
from pipeline.reviewing.queue import crops_of, group_members
from pipeline.reviewing.reasons import BOX_REASONS, reasons_in
from pipeline.reviewing.species import SpeciesNames
from pipeline.reviewing.words import NOT_A_DUPLICATE, UNDO, meaning_of
from pipeline.workspace import Workspace
from taxonomy.errors import UserError


class Editor:
    """Turns what was said of tiles into rows of one step."""

    def __init__(self, workspace: Workspace, mirror: Mirror, step: Step, notify: Callable[[str], None]) -> None:
        self._catalog, self._mirror, self.step, self._notify = workspace.catalog, mirror, step, notify
        self._names = SpeciesNames(self._catalog)
        self.drawn: list[str] = []

    def say(self, item: Item, **said: Any) -> None:
        """`said` holds fields of Change, or a command: undo or separate."""
        command = said.pop("command", None)
        if item.sample_id and said:
            self.step.change(Change(item.sample_id, seen=box_of(item.row), **said))
        if command == UNDO:
            if item.sample_id:
                self.step.undo(item.sample_id)
            else:
                self.step.separate([item.row["photo_id"]], False)
        elif command == NOT_A_DUPLICATE:
            own = {item.row["photo_id"]}
            others = {record["photo_id"] for record in group_members(self._catalog, item.row["duplicate_group"])} - own
            self.step.separate(sorted(others if item.sample_id else own))

    def read(self, item: Item, document: Document) -> list[str]:
        """Returns the document's tags that have become decisions."""
        detections = (document.get("boxes") or {}).get("detections") or []
        if item.sample_id and document["group"]["name"] in ("crop", "photo"):
            self._read_boxes(item, document["group"]["name"], detections)
        elif detections:
            self._notify("A box on a sheet of several pictures cannot be saved. Draw it on the photo or the crop.")
        said, used = self._read_tags(document.get("tags") or [])
        if not item.sample_id and set(said) - {"command"}:
            self._notify("A dropped copy has no crop to decide on. Its tags are 'not a duplicate' and 'undo'.")
            return []
        self.say(item, **said)
        return used

    def _read_tags(self, tags: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
        said: dict[str, Any] = {}
        used = []
        for tag in tags:
            if not (meaning := meaning_of(tag, self._names)):
                self._notify(f"The tag '{tag}' is no decision and no species of this dataset, so it will not be saved.")
            elif any(said.get(key, value) != value for key, value in meaning.items()):
                self._notify(f"The tags {', '.join(map(repr, tags))} on one crop contradict each other. Remove one.")
                return {}, []
            else:
                said |= meaning
                used.append(tag)
        return said, used

    def _read_boxes(self, item: Item, slice_name: str, detections: list[Document]) -> None:
        before = item.boxes.get(slice_name, {})
        now: dict[ObjectId, ShownBox] = {}
        present = {detection["_id"] for detection in detections}
        for gone in (shown for label_id, shown in before.items() if label_id not in present):
            if slice_name == "crop" and gone.sample_id == item.sample_id:
                self.step.change(Change(gone.sample_id, box=box_of(item.framed)))
            else:
                self.step.change(Change(gone.sample_id, "reject", seen=gone.box))
        for detection in detections:
            if len(detection.get("bounding_box") or []) != 4:
                continue
            crops = {crop["sample_id"]: crop for crop in crops_of(self._catalog, [item.row["photo_id"]])}
            if shown := before.get(detection["_id"]):
                sample_id: str | None = shown.sample_id
            elif slice_name == "crop":  # the first box on a crop is that crop's new box
                sample_id = None if now or present & set(before) else item.sample_id
            else:
                restored = (key for key in crops if self._mirror.label_ids.get(key) == detection["_id"])
                sample_id = next(restored, None) or next((key for key in crops if is_unboxed(crops[key])), None)
            box = _in_pixels(detection, item.frame(slice_name))
            if sample_id is None:
                sample_id = self.step.draw(item.row["sample_id"], box)
                self.drawn.append(sample_id)
            elif sample_id not in crops:
                raise UserError(GONE.format(sample_id))
            elif not shown or box != shown.box:
                self.step.change(Change(sample_id, _verdict_of_boxing(crops[sample_id]), box=box))
            now[detection["_id"]] = self._read_label(detection, ShownBox(sample_id, box, None), shown)
            if slice_name == "photo":
                self._mirror.label_ids[sample_id] = detection["_id"]
        item.boxes[slice_name] = now

    def _read_label(self, detection: Document, box: ShownBox, before: ShownBox | None) -> ShownBox:
        """A box's label and tags count when they change."""
        now = replace(box, label=detection.get("label"), tags=tuple(detection.get("tags") or ()))
        words = [tag for tag in now.tags if not before or tag not in before.tags]
        if now.label and now.label not in (before and before.label, AS_FILED):
            words.append(now.label)
        said, _ = self._read_tags(words)
        if said.pop("command", None) == UNDO:
            self.step.undo(box.sample_id)
        if said:
            self.step.change(Change(box.sample_id, seen=box.box, **said))
        return now


def _verdict_of_boxing(crop: Any) -> Action | None:
    """Placing a box settles any doubt about the box, and no other."""
    only_the_box = set(reasons_in(crop["flags"])) <= set(BOX_REASONS)
    return "accept" if crop["decision"] == "reject" or (crop["decision"] is None and only_the_box) else None


def _in_pixels(detection: Document, frame: PixelBox) -> PixelBox:
    """From fractions of the picture that it was drawn on, to pixels of the photo."""
    (left, top, across, down), width, height = detection["bounding_box"], frame[2] - frame[0], frame[3] - frame[1]
    drawn = Box(left * width, top * height, (left + across) * width, (top + down) * height)
    x0, y0, x1, y1 = drawn.in_whole_pixels((width, height))
    return x0 + frame[0], y0 + frame[1], x1 + frame[0], y1 + frame[1]
