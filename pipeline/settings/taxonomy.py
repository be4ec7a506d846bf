"""The [taxonomy] section."""

from typing import Literal

from pipeline.settings.section import Section


class TaxonomySettings(Section):
    section = "taxonomy"

    services: tuple[Literal["inaturalist", "gbif"], ...] = ("inaturalist", "gbif")  # by authority
    subspecies: bool = False  # makes each a class of its own
    insects_only: bool = True
