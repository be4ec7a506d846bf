"""The interface of a source that is searched by name: a function from a `Query` to `Page`s of records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pipeline.settings.ingest import IngestSettings
from pipeline.sources.licenses import allowed_families
from pipeline.sources.record import Record, digest

if TYPE_CHECKING:
    from pipeline.web.session import Session


@dataclass(frozen=True)
class Query:
    given_name: str  # what the records are filed under
    name: str  # the accepted Latin name
    key: str | None  # the taxon's key at this service
    settings: IngestSettings

    @property
    def licenses(self) -> frozenset[str]:
        return allowed_families(self.settings.allow_licenses)

    def hit(self, source: str, identity: str, url: str, **facts: Any) -> Record:
        """A text search's result. It is no identification, and the same photo may be a hit for other species."""
        record_id = f"{source}:{digest(identity, self.name)}"
        return Record(record_id, self.given_name, source, url, **{"label_basis": "search", **facts})

    def engine_hit(self, source: str, url: str, page_url: str | None) -> Record:
        """To choose a search engine is to accept photos whose licence is unknown."""
        return self.hit(source, url, url, page_url=page_url, attribution=page_url, license_checked=False)


@dataclass(frozen=True)
class Page:
    records: list[Record]
    results: list[str] = field(default_factory=list)  # an id for each result, usable or not: repeats show by them
    total: int | None = None  # the results of the whole query, where the service says
    withheld: int = 0  # results that the service itself left out for their licence


@dataclass(frozen=True)
class Source:
    service: str
    search: Callable[["Session", Query], Iterator[Page]]
    filters: frozenset[str] = frozenset()  # the settings that it can apply; it is skipped when others are set
    by_key: bool = False  # it needs the taxon's key, not its name
