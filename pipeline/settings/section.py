"""What all sections of pipeline.toml share."""

from difflib import get_close_matches
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)
    section: ClassVar[str]
    options_add_up: ClassVar[bool] = True  # else a command's options replace all the earlier ones

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, n=1)
                remedy = f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown setting '{key}'. {remedy}")
        return values
