"""The [detector] section. What is left as None is sized to the device."""

from typing import Literal

from pydantic import Field

from pipeline.settings.section import Section


class DetectorSettings(Section):
    section = "detector"

    model: Literal["light", "resnet50"] = "light"
    epochs: int | None = Field(None, ge=1)
    sample: int | None = Field(None, ge=20)  # the most photos that the teacher labels for a detector
    teach_from: int | None = Field(None, ge=30)  # the number of photos from which `crop` teaches one by itself
