"""Settings: the defaults, then pipeline.toml, then options. Of the last two, the more recent choice holds."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from manifests.catalog import Catalog
from pipeline.settings.crop import CropSettings
from pipeline.settings.dedup import DedupSettings
from pipeline.settings.detector import DetectorSettings
from pipeline.settings.ingest import IngestSettings
from pipeline.settings.review import ReviewSettings
from pipeline.settings.section import Section
from pipeline.settings.services import ServicesSettings
from pipeline.settings.split import SplitSettings
from pipeline.settings.taxonomy import TaxonomySettings
from pipeline.settings.train import TrainSettings
from taxonomy.errors import UserError

S = TypeVar("S", bound=Section)


class SettingsFile(Section):
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    services: ServicesSettings = Field(default_factory=ServicesSettings)
    taxonomy: TaxonomySettings = Field(default_factory=TaxonomySettings)
    dedup: DedupSettings = Field(default_factory=DedupSettings)
    crop: CropSettings = Field(default_factory=CropSettings)
    detector: DetectorSettings = Field(default_factory=DetectorSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    split: SplitSettings = Field(default_factory=SplitSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)


class Settings:
    """A workspace's settings."""

    def __init__(self, path: Path, catalog: Catalog) -> None:
        self._catalog = catalog
        try:
            self._file = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(
                f"{path} is not valid TOML in UTF-8: {error}. "
                'Text goes in quotes and a list in brackets, as in size = "large" or ratio = [0.6, 0.1, 0.3].'
            ) from error
        if self._file:
            validated(SettingsFile, self._file, f"{path}: ")

    def resolve(self, model: type[S], /, **options: Any) -> S:
        """One section, with the options that are not None laid over it."""
        given = _given(options)
        earlier = self._remembered(model) if model.options_add_up or not given else {}
        return validated(model, {**self._file.get(model.section, {}), **earlier, **given})

    def remember(self, model: type[Section], /, **options: Any) -> None:
        """Makes these options hold for later commands too. Call it once they are known to work."""
        if given := _given(options):
            values = self.resolve(model, **given).model_dump(mode="json")
            in_file = self._file.get(model.section, {})
            chosen = {key: {"option": values[key], "file": in_file.get(key)} for key in given}
            key = f"options.{model.section}"
            self._catalog.remember(key, self._catalog.recall(key, {}) | chosen if model.options_add_up else chosen)

    def _remembered(self, model: type[Section]) -> dict[str, Any]:
        """Earlier options, except those whose line in the file has been edited since."""
        in_file = self._file.get(model.section, {})
        earlier = self._catalog.recall(f"options.{model.section}", {})
        return {key: choice["option"] for key, choice in earlier.items() if choice["file"] == in_file.get(key)}


def validated(model: type[S], values: Mapping[str, Any], where: str = "") -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error":
            message += f", not {problem['input']!r}."
        raise UserError(f"{where}{key}: {message}" if key else where + message) from None


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}
