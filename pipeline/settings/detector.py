"""The [detector] section."""

from pipeline.settings.section import Section


class DetectorSettings(Section):
    section = "detector"
