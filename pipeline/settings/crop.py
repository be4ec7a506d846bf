"""The [crop] section."""

from pydantic import Field

from pipeline.settings.section import Section

AUTO = "auto"
TEACHER = "teacher"


class CropSettings(Section):
    section = "crop"

    target: str = Field(AUTO, min_length=2, max_length=40)
    larvae: bool = False
    whole: bool = False
    margin: float = Field(0.1, ge=0, le=1)
    detector: str = AUTO  # or TEACHER, or the path of a trained one
