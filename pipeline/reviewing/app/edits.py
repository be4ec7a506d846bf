"""Reads decisions out of a document that was edited in the App: its tags, and its boxes."""

from collections.abc import Callable, Sequence
from typing import Any

from detector.boxes import Box
from pipeline.reviewing.app.mirror import Document, Item, Mirror, ShownBox, is_unboxed
from pipeline.reviewing.decisions import Action, Change, PixelBox, Step, box_of
from pipeline.reviewing.queue import crops_of, group_members
from pipeline.reviewing.reasons import BOX_REASONS, LABEL_CONFLICT, reasons_in
from pipeline.reviewing.species import SpeciesNames
from pipeline.reviewing.words import NOT_A_DUPLICATE, UNDO, meaning_of
from pipeline.workspace import Workspace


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
        if document["group"]["name"] == "photo":
            self._read_boxes(item, (document.get("boxes") or {}).get("detections") or [])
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

    def _read_boxes(self, item: Item, detections: list[Document]) -> None:
        photo_id, size = item.row["photo_id"], (item.row["width"], item.row["height"])
        present = {detection["_id"] for detection in detections}
        for label_id, shown in item.boxes.items():
            if label_id not in present:
                self.step.change(Change(shown.sample_id, "reject", seen=shown.box))
        for detection in detections:
            if len(detection.get("bounding_box") or []) == 4:
                self._read_box(photo_id, detection, _in_pixels(detection, size), item.boxes.get(detection["_id"]))

    def _read_box(self, photo_id: str, detection: Document, box: PixelBox, shown: ShownBox | None) -> None:
        crops = {crop["sample_id"]: crop for crop in crops_of(self._catalog, [photo_id])}
        known = {label_id: key for key in crops if (label_id := self._mirror.label_ids.get(key))}
        sample_id = known.get(detection["_id"]) or next((key for key in crops if is_unboxed(crops[key])), None)
        label = detection.get("label")
        # On a new box the App fills in a label unasked, so there it says nothing.
        said, _ = self._read_tags(
            [*detection.get("tags", []), *([label] if shown and label != shown.label and label else [])]
        )
        if said.pop("command", None) == UNDO and sample_id:
            self.step.undo(sample_id)
        if sample_id is None:
            in_conflict = any(LABEL_CONFLICT in reasons_in(crop["flags"]) for crop in crops.values())
            sample_id = self.step.draw(photo_id, box, None if in_conflict else "accept", None)
            self.drawn.append(sample_id)
        elif not shown or box != shown.box:
            said = {"box": box, "action": _verdict_of_boxing(crops[sample_id])} | said
        self.step.change(Change(sample_id, seen=shown.box if shown else None, **said))
        self._mirror.label_ids[sample_id] = detection["_id"]


def _verdict_of_boxing(crop: Any) -> Action | None:
    """Placing a box settles any doubt about the box, and no other."""
    only_the_box = set(reasons_in(crop["flags"])) <= set(BOX_REASONS)
    return "accept" if crop["decision"] == "reject" or (crop["decision"] is None and only_the_box) else None


def _in_pixels(detection: Document, size: tuple[int, int]) -> PixelBox:
    (left, top, across, down), (width, height) = detection["bounding_box"], size
    return Box(left * width, top * height, (left + across) * width, (top + down) * height).in_whole_pixels(size)
