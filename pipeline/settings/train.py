"""The [train] section."""

from pipeline.settings.section import Section


class TrainSettings(Section):
    section = "train"
