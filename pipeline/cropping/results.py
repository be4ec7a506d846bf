"""What the crop and detector commands return. Light to import."""

from dataclasses import dataclass
from pathlib import Path

from detector.boxes import TEACHER_NAME
from pipeline.console import counted, tallied
from pipeline.cropping.jobs import WHOLE

SECOND_OPINION = "second opinion"
CLOSER_LOOK = "closer look"


@dataclass(frozen=True)
class DetectorResult:
    name: str
    path: Path
    targets: list[str]
    trained_on: int
    held_out: int
    found: float  # the share of held-out animals that its top box is on
    sure: float  # the share of held-out photos where it can be trusted on its own

    def summary(self) -> str:
        trust = f"can be trusted alone on {self.sure:.0%}" if self.sure else "is too weak to be trusted alone"
        return (
            f"detector: {self.name} learnt from {counted(self.trained_on, 'photo')}, and is in {self.path}\n"
            f"  On {counted(self.held_out, 'held-out photo')} it finds the animal in {self.found:.0%}, and {trust}."
        )


@dataclass(frozen=True)
class EvaluationResult:
    detector: str
    photos: int
    left_out: int  # photos that the detector trained on
    ap: float
    ap50: float
    ap75: float
    top_iou50: float
    top_iou75: float

    def summary(self) -> str:
        seen = f" Left out: {counted(self.left_out, 'photo')} that it trained on." if self.left_out else ""
        return (
            f"detector: {self.detector} on {counted(self.photos, 'photo')}: AP {self.ap:.3f}, AP50 {self.ap50:.3f}, "
            f"AP75 {self.ap75:.3f}.{seen}\n"
            f"  Its top box has IoU 0.5 or more in {self.top_iou50:.1%}, and 0.75 or more in {self.top_iou75:.1%}."
        )


@dataclass(frozen=True)
class CropResult:
    accepted: int
    pending: int
    rejected: int
    pending_reasons: dict[str, int]
    searched: dict[str, int]  # photos of this call, by the detector that looked first; and the further looks
    notes: list[str]

    def summary(self) -> str:
        reasons = tallied(self.pending_reasons)
        pending = f"{self.pending:,} pending review ({reasons})" if self.pending else "none pending"
        rejected = f", {self.rejected:,} rejected" if self.rejected else ""
        ways = {
            WHOLE: "taken whole",
            TEACHER_NAME: "searched by the teacher, OWL-ViT",
            SECOND_OPINION: "given to the teacher for a second opinion",
            CLOSER_LOOK: "looked at more closely",
        }
        work = [f"{counted(n, 'photo')} {ways.get(name, f'searched by {name}')}" for name, n in self.searched.items()]
        lines = [f"crop: {counted(self.accepted, 'crop')} accepted, {pending}{rejected}."]
        return "\n  ".join([*lines, "; ".join(work) + "." if work else "No photo needed searching.", *self.notes])
