"""The [ingest] section."""

from pipeline.settings.section import Section


class IngestSettings(Section):
    section = "ingest"
