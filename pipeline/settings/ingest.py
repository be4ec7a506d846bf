"""The [ingest] section, and the options that describe one folder or table."""

import re
from calendar import monthrange
from datetime import date
from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from pipeline.settings.section import Section
from pipeline.sources.licenses import allowed_families

SOURCE_NAMES = (
    *("inaturalist", "gbif", "observation.org", "artportalen"),
    *("commons", "flickr", "openverse", "bing", "google", "baidu"),
)
ANY = "any"  # lifts a filter that an earlier command set


class IngestSettings(Section):
    section = "ingest"

    sources: tuple[str, ...] = Field(("inaturalist", "gbif"), min_length=1)
    per_species: int = Field(500, ge=1)
    allow_licenses: tuple[str, ...] = Field(("open",), min_length=1)
    size: Literal["medium", "large", "original"] = "large"
    life_stage: Literal["adult", "larva", "nymph", "pupa", "egg", "any"] = "adult"
    basis: Literal["field", "specimen", "any"] = "any"
    country: str = ANY
    bbox: str = ANY
    since: str = ANY
    until: str = ANY
    max_megabytes: float = Field(200, gt=0)
    max_megapixels: float = Field(120, gt=0, le=175)

    @field_validator("sources", "allow_licenses", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        texts = [value] if isinstance(value, str) else value
        if not isinstance(texts, list | tuple):
            return value
        words = (word.strip().lower() for text in texts for word in str(text).split(","))
        return tuple(dict.fromkeys(filter(None, words)))

    @field_validator("sources")
    @classmethod
    def _check_sources(cls, sources: tuple[str, ...]) -> tuple[str, ...]:
        for source in sources:
            if source not in SOURCE_NAMES:
                close = get_close_matches(source, SOURCE_NAMES, n=1)
                remedy = f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(SOURCE_NAMES)}."
                raise ValueError(f"unknown source '{source}'. {remedy} (--source-name names a folder's source.)")
        return sources

    @field_validator("allow_licenses")
    @classmethod
    def _check_licenses(cls, choices: tuple[str, ...]) -> tuple[str, ...]:
        allowed_families(choices)
        return choices

    @field_validator("country")
    @classmethod
    def _check_countries(cls, text: str) -> str:
        if text.lower() == ANY:
            return ANY
        codes = [code.strip().upper() for code in text.split(",")]
        if not all(re.fullmatch("[A-Z]{2}", code) for code in codes):
            raise ValueError(f"give two-letter country codes, such as SE or SE,NO, not {text!r}.")
        return ",".join("GB" if code == "UK" else code for code in codes)

    @field_validator("bbox")
    @classmethod
    def _check_box(cls, text: str) -> str:
        if text != ANY:
            try:
                west, south, east, north = map(float, text.split(","))
                valid = -180 <= west < east <= 180 and -90 <= south < north <= 90
            except ValueError:
                valid = False
            if not valid:
                raise ValueError(f"give WEST,SOUTH,EAST,NORTH in degrees, such as -11,35,32,71, not {text!r}.")
        return text

    @field_validator("since", "until", mode="before")
    @classmethod
    def _complete_date(cls, value: Any, info: ValidationInfo) -> str:
        """A year or a month stands for its first day in `since`, and for its last in `until`."""
        if value == ANY:
            return ANY
        last = info.field_name == "until"
        try:
            if not (match := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", str(value))):
                raise ValueError
            year, month = int(match[1]), int(match[2] or (12 if last else 1))
            return date(year, month, int(match[3] or (monthrange(year, month)[1] if last else 1))).isoformat()
        except ValueError:
            raise ValueError(f"give a date as 2024, 2024-06 or 2024-06-30, not {value!r}.") from None

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if ANY not in (self.since, self.until) and self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until}).")
        return self

    @property
    def box(self) -> tuple[float, ...] | None:
        """West, south, east, north."""
        return None if self.bbox == ANY else tuple(map(float, self.bbox.split(",")))

    @property
    def filters(self) -> dict[str, str]:
        """Those that narrow a search. 'adult' is left out: it only drops what is known to be something else."""
        chosen = {key: getattr(self, key) for key in ("life_stage", "basis", "country", "bbox", "since", "until")}
        return {key: value for key, value in chosen.items() if value not in (ANY, "adult")}

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 1e6)

    @property
    def max_pixels(self) -> int:
        return int(self.max_megapixels * 1e6)


class Description(Section):
    """What the user says of a folder or a table. It is remembered for that input alone."""

    source_name: str | None = Field(None, min_length=1)
    license: str | None = None
    credit: str | None = None
    setting: Literal["field", "specimen"] | None = None
    label_basis: Literal["expert", "community", "search"] | None = None
    species: str | None = Field(None, min_length=1)
    pattern: str | None = None
    own_labels: bool = False
    own_splits: bool = False
