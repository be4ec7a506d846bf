"""The [review] section."""

import os

from pydantic import Field

from pipeline.settings.section import Section


class ReviewSettings(Section):
    section = "review"

    check_species: bool = Field(default_factory=lambda: os.environ.get("PIPELINE_CHECK_SPECIES") != "0")
    min_side: int = Field(default=48, ge=0)  # pixels along the box's longer side
    min_sharpness: float = Field(default=0.42, ge=0, le=1)
    spot_checks: float = Field(default=0.015, ge=0, le=1)  # as a share of the unflagged crops
    max_spot_checks: int = Field(default=300, ge=0)
    reviewer: str | None = Field(default=None, min_length=1)  # by default, the login name
    port: int | None = Field(default=None, ge=1, le=65535)
    wait: float = Field(default=60, ge=0)  # with no terminal: seconds without a browser before the App closes
