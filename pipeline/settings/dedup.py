"""The [dedup] section."""

from pydantic import Field

from pipeline.settings.section import Section


class DedupSettings(Section):
    section = "dedup"

    placeholder_species: int = Field(3, ge=3, description="One picture under this many species is a placeholder.")
    placeholder_urls: int = Field(10, ge=2, description="One file at this many web addresses is a placeholder.")
