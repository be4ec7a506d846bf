"""The [split] section."""

from math import isclose, isfinite
from typing import Any, Literal

from pydantic import Field, field_validator

from pipeline.settings.section import Section

GroupBy = Literal["observation", "observer"]


class SplitSettings(Section):
    section = "split"

    ratio: tuple[float, float, float] = (0.6, 0.1, 0.3)
    seed: int = 0
    group_by: GroupBy = "observation"
    min_per_species: int = Field(default=1, ge=1)
    test_source: str = ""  # empty: none is held out
    given_splits: bool = True

    @field_validator("ratio", mode="before")
    @classmethod
    def _as_fractions(cls, given: Any) -> tuple[float, ...]:
        remedy = "Give the shares of train, val and test, such as 0.6 0.1 0.3, 60 10 30 or 0.8 0 0.2."
        try:
            train, val, test = shares = [] if isinstance(given, str) else [_number(share) for share in given]
        except (TypeError, ValueError):
            raise ValueError(f"{given!r} is not three numbers. {remedy}") from None
        total, shown = sum(shares), f"{train:g} {val:g} {test:g}"
        if not isfinite(total) or min(shares) < 0:
            raise ValueError(f"{shown} has a share that is negative or not a number. {remedy}")
        if not any(isclose(total, whole, rel_tol=0.0101) for whole in (1, 100)):  # thirds are typed as 0.33
            raise ValueError(f"{shown} adds up to {total:g}, not to 1 or 100. {remedy}")
        fractions = tuple(round(share / total, 12) for share in shares)
        if not fractions[0]:
            raise ValueError(f"{shown} leaves nothing to train on. {remedy}")
        return fractions


def _number(share: object) -> float:
    """Also as people type it: '60%', '0,6', or '0.6,' in a list."""
    return float(str(share).rstrip("%,").replace(",", "."))
