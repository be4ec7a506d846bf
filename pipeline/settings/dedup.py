"""The [dedup] section."""

from pipeline.settings.section import Section


class DedupSettings(Section):
    section = "dedup"
