"""What prediction says of a photo. The command's JSON and the server's API are these classes."""

from dataclasses import dataclass, field
from typing import Literal

from detector.boxes import PixelBox
from taxonomy.errors import UserError

SURE = 0.8  # the default probability from which a taxon is given as the answer
NAMED_RANKS = ("order", "family", "subfamily", "genus", "species")


@dataclass(frozen=True)
class Taxon:
    """A taxon and its calibrated probability. Both are null at a rank that the lineage lacks."""

    name: str | None
    probability: float | None


@dataclass(frozen=True)
class Animal:
    """`name` is the deepest taxon that the model is sure of; null if there is none."""

    box: PixelBox  # tight, in pixels of the upright photo
    name: str | None
    rank: str | None
    probability: float | None
    lineage: dict[str, Taxon]  # by rank: that of the likeliest species within `name`
    candidates: list[Taxon]  # the likeliest species
    familiar: bool  # False if it looks unlike the training crops, so that its species may be unknown to the model
    detector: str
    score: float | None


@dataclass(frozen=True)
class Prediction:
    """`reason` says why there is no animal, or why the file is unreadable."""

    file: str
    status: Literal["named", "no animal", "unreadable"]
    reason: str | None = None
    width: int | None = None
    height: int | None = None
    animals: list[Animal] = field(default_factory=list)


def check_sure(sure: float) -> None:
    if not 0.5 < sure <= 1:
        raise UserError(f"--sure is a probability over 0.5 and at most 1, such as {SURE}; not {sure:g}.")
