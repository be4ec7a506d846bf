"""The [services] section."""

from pipeline.settings.section import Section


class ServicesSettings(Section):
    section = "services"
