"""The [crop] section."""

from pipeline.settings.section import Section


class CropSettings(Section):
    section = "crop"
