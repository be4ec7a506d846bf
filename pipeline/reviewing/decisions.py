"""Writes the append-only log of what people decided."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from detector.boxes import PixelBox
from pipeline.reviewing.reasons import LABEL_CONFLICT, OTHER_SPECIES, SIGHTING, reasons_in
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

Action = Literal["accept", "reject", "unidentifiable"]

SEXES = ("female", "male", "unknown")
LIFE_STAGES = ("adult", "egg", "larva", "nymph", "pupa", "unknown")
BY_HAND = "review"  # the `detector` of a box that a person moved or drew
BOX = ("x0", "y0", "x1", "y1")
GONE = "Crop {} is gone: its photo was cropped again. Start the review again."
UNDECIDED: dict[str, Any] = {"action": "none", "given_name": None, "sex": None, "life_stage": None}


@dataclass(frozen=True)
class Change:
    """What a person says of one crop. Whatever is None stays as it was."""

    sample_id: str
    action: Action | None = None
    given_name: str | None = None  # a row of `names`
    sex: str | None = None
    life_stage: str | None = None
    box: PixelBox | None = None
    seen: PixelBox | None = None  # the box that they looked at, which a detector may have replaced since


@contextmanager
def deciding(workspace: Workspace, reviewer: str) -> Iterator["Step"]:
    """One click or one file: all of it is on disk when the block ends, even if the power then fails, or none is."""
    catalog = workspace.catalog
    usual = catalog.value("PRAGMA synchronous")
    catalog.execute("PRAGMA synchronous = FULL")
    try:
        with catalog.transaction():
            yield Step(workspace, reviewer)
    finally:
        catalog.execute(f"PRAGMA synchronous = {usual}")


class Step:
    def __init__(self, workspace: Workspace, reviewer: str) -> None:
        self._workspace, self._catalog = workspace, workspace.catalog
        self.number = 1 + self._catalog.value(
            """SELECT max((SELECT coalesce(max(step), 0) FROM decisions),
                          (SELECT coalesce(max(step), 0) FROM duplicate_decisions))"""
        )
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._signature = {"decided_at": now, "decided_by": reviewer, "step": self.number}
        self.changed = 0
        self.undoable = False  # whether it did more than take things back
        self.photo_ids: set[str] = set()

    def change(self, change: Change, sheet: str | None = None) -> None:
        """Saying again what already holds adds no row."""
        crop = self._crop(change.sample_id)
        latest = self._latest(change.sample_id)
        state = {key: getattr(change, key) or value for key, value in (latest or UNDECIDED).items()}
        if state["action"] == "accept" and not state["given_name"]:
            state["given_name"] = crop["given_name"]
        box = change.box or (None if latest else change.seen) or box_of(crop)
        if state != (latest or UNDECIDED) or box != box_of(crop):
            self._append(crop, state, box, sheet=sheet)

    def draw(self, beside: str, box: PixelBox) -> str:
        """Adds a crop to the photo of another, as the same species, and returns its sample_id."""
        from pipeline.cropping.storing import next_sample_id

        other = self._crop(beside)
        photo_id, margin = other["photo_id"], other["margin"]
        new_id = next_sample_id(self._catalog, photo_id)
        row = {"sample_id": new_id, "photo_id": photo_id, "path": self._cut(photo_id, box, margin), "margin": margin}
        reasons = set(reasons_in(other["flags"]))
        doubt = SIGHTING if SIGHTING in reasons else None
        self._insert("crops", **row, **_corners(box), detector=BY_HAND, search=other["search"], doubt=doubt)
        name = (self._latest(beside) or UNDECIDED)["given_name"]
        state = UNDECIDED | {"action": "accept", "given_name": name or other["given_name"]}
        if (doubt and other["decision"] != "accept") or (not name and {LABEL_CONFLICT, OTHER_SPECIES} & reasons):
            state = UNDECIDED  # drawing a box says nothing of a species that is in doubt
        self._append(self._crop(new_id), state, box, earlier_box="{}")
        return new_id

    def undo(self, sample_id: str) -> None:
        """Takes back the crop's last decision that still stands."""
        last = self._catalog.execute(
            """SELECT * FROM decisions WHERE sample_id = :id AND undoes IS NULL AND decision_id NOT IN
                   (SELECT undoes FROM decisions WHERE sample_id = :id AND undoes IS NOT NULL)
               ORDER BY decision_id DESC""",
            {"id": sample_id},
        ).fetchone()
        if last:
            crop = self._crop(sample_id)
            drawn = last["earlier_box"] == "{}"  # its row stays, so it is rejected
            state = self._latest(sample_id, last["decision_id"]) or UNDECIDED | ({"action": "reject"} if drawn else {})
            earlier = json.loads(last["earlier_box"] or "{}") or crop
            origin = earlier["detector"], earlier["score"]
            self._append(crop, state, box_of(earlier), origin, undoes=last["decision_id"])

    def undo_step(self, number: int) -> None:
        """Takes back what still stands of an earlier step."""
        standing = """SELECT sample_id FROM decisions d WHERE step = ? AND undoes IS NULL AND NOT EXISTS
                          (SELECT 1 FROM decisions WHERE sample_id = d.sample_id AND undoes = d.decision_id)"""
        for (sample_id,) in self._catalog.execute(standing, [number]).fetchall():
            self.undo(sample_id)
        separated = self._catalog.execute("SELECT photo_id FROM duplicate_decisions WHERE step = ?", [number])
        self.separate([photo_id for (photo_id,) in separated], False)

    def separate(self, photo_ids: Iterable[str], separate: bool = True) -> None:
        """Says that these photos are not duplicates, or takes that back. The next dedup acts on it."""
        for photo_id in photo_ids:
            if bool(self._catalog.value("SELECT 1 FROM separate_photos WHERE photo_id = ?", [photo_id])) != separate:
                self._insert("duplicate_decisions", **self._signature, photo_id=photo_id, separate=separate)
                self._count(photo_id, separate)

    def _crop(self, sample_id: str) -> Any:
        crop = self._catalog.execute(
            """SELECT s.*, margin, search, given_name FROM crop_state s JOIN crops USING (sample_id)
               LEFT JOIN records USING (record_id) WHERE sample_id = ?""",
            [sample_id],
        ).fetchone()
        if crop is None:
            raise UserError(GONE.format(sample_id))
        return crop

    def _latest(self, sample_id: str, before: int = 2**62) -> dict[str, Any] | None:
        row = self._catalog.execute(
            f"""SELECT {", ".join(UNDECIDED)} FROM decisions WHERE sample_id = ? AND decision_id < ?
                ORDER BY decision_id DESC""",
            [sample_id, before],
        ).fetchone()
        return dict(row) if row else None

    def _append(
        self, crop: Any, state: dict[str, Any], box: PixelBox, origin: tuple[Any, Any] = (BY_HAND, None), **columns: Any
    ) -> None:
        subject = {key: crop[key] for key in ("sample_id", "photo_id", "flags")}
        if box != box_of(crop):
            columns["earlier_box"] = json.dumps({key: crop[key] for key in (*BOX, "detector", "score")})
            self._catalog.execute(
                """UPDATE crops SET x0 = ?, y0 = ?, x1 = ?, y1 = ?, path = ?, detector = ?, score = ?
                   WHERE sample_id = ?""",
                [*box, self._cut(crop["photo_id"], box, crop["margin"]), *origin, crop["sample_id"]],
            )
        self._insert("decisions", **self._signature, **subject, **state, **_corners(box), **columns)
        self._count(crop["photo_id"], "undoes" not in columns)

    def _cut(self, photo_id: str, box: PixelBox, margin: float) -> str:
        from pipeline.cropping.cutting import save_crop
        from pipeline.stored_images import open_stored

        root = self._workspace.root
        path = self._catalog.value("SELECT path FROM photos WHERE photo_id = ?", [photo_id])
        photo = open_stored(root / path)
        if not (0 <= box[0] < box[2] <= photo.width and 0 <= box[1] < box[3] <= photo.height):
            raise UserError(f"The box {box} does not lie within the photo {path}.")
        return save_crop(root, photo, box, margin)

    def _insert(self, table: str, **row: Any) -> None:
        self._catalog.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)

    def _count(self, photo_id: str, undoable: bool) -> None:
        self.changed += 1
        self.undoable |= undoable
        self.photo_ids.add(photo_id)


def box_of(row: Any) -> PixelBox:
    return row["x0"], row["y0"], row["x1"], row["y1"]


def _corners(box: Sequence[int]) -> dict[str, int]:
    return dict(zip(BOX, box, strict=True))
