"""The [split] section."""

from pipeline.settings.section import Section


class SplitSettings(Section):
    section = "split"
