"""What all sections of pipeline.toml share."""

from difflib import get_close_matches
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)
    section: ClassVar[str] = ""  # its heading in pipeline.toml, if it has one
    options_add_up: ClassVar[bool] = True  # else a command's options replace all the earlier ones

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting '{key}'. {cls._remedy(key)}")
        return values

    @classmethod
    def _remedy(cls, key: str) -> str:
        homes = [f"[{kind.section}]" for kind in Section.__subclasses__() if kind.section and key in kind.model_fields]
        elsewhere = f"It is a key of {' and '.join(homes)} in pipeline.toml. " if homes else ""
        close = get_close_matches(key, cls.model_fields, n=1)
        return elsewhere + (f"Did you mean '{close[0]}'?" if close else f"Known here: {', '.join(cls.model_fields)}.")
