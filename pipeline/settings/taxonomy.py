"""The [taxonomy] section."""

from pipeline.settings.section import Section


class TaxonomySettings(Section):
    section = "taxonomy"
