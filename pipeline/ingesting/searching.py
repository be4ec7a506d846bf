"""Asks the services for each species' photos, and lists the chosen ones in the catalog."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from manifests.catalog import Catalog
from pipeline.console import progress
from pipeline.ingesting import rows
from pipeline.ingesting.choosing import is_varied, spread
from pipeline.settings.ingest import IngestSettings
from pipeline.sources.record import Record
from pipeline.sources.registry import SOURCES
from pipeline.sources.search import Page, Query
from pipeline.web.errors import BadStatus, Blocked, Unavailable, WebError
from pipeline.web.services import SERVICES
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.web.session import Session
    from taxonomy.targets import Target

LOOK_AT_LEAST = 1000  # results, while the choice is not yet varied
LOOK_PER_PHOTO = 5
LOOK_FURTHER = 10  # times as far, while too few results are usable at all
FAILURES_TO_GIVE_UP = 3
_TAKEN = f"""(found_by IN (SELECT value FROM json_each(?1)) OR source IN (SELECT value FROM json_each(?1)))
             AND {rows.COUNTS_TOWARDS_SPECIES}"""


@dataclass
class Findings:
    candidates: dict[str, Record] = field(default_factory=dict)
    unlicensed: list[Record] = field(default_factory=list)
    total: int | None = None
    withheld: int = 0
    ended: bool = False  # the source has no more
    note: str | None = None


def _usable_sources(settings: IngestSettings) -> tuple[list[str], list[str]]:
    """The chosen sources that can apply the filters, and a note on each that cannot."""
    usable, notes = [], []
    for name in settings.sources:
        service = SERVICES[SOURCES[name].service]
        if service.key_variable and not os.environ.get(service.key_variable, "").strip():
            raise UserError(f"{service.title} needs a key. Put it in the environment variable {service.key_variable}.")
        if lacking := sorted(set(settings.filters) - SOURCES[name].filters):
            notes.append(f"{service.title} was not asked: it cannot filter by {lacking[0].replace('_', ' ')}.")
        else:
            usable.append(name)
    if not usable:
        raise UserError(f"{' '.join(notes)} Choose another --source, or lift the filter with the value 'any'.")
    if settings.filters:
        notes.append(f"Filters: {', '.join(f'{key} {value}' for key, value in settings.filters.items())}.")
    return usable, notes


@dataclass
class SearchLog:
    """What all the searches of a run have met."""

    trouble: dict[str, str] = field(default_factory=dict)  # by service, why it did not answer
    failures: Counter[str] = field(default_factory=Counter)  # by service, in a row
    totals: dict[str, dict[str, int]] = field(default_factory=dict)  # by species, then by source


class Searcher:
    """Searches with one choice of sources and filters. The sources fill each species in their order."""

    def __init__(
        self, catalog: Catalog, web: Callable[[], "Session"], settings: IngestSettings, log: SearchLog
    ) -> None:
        self._catalog, self._web, self._settings, self._log = catalog, web, settings, log
        self.sources, self.notes = _usable_sources(settings)
        self.names: list[str] = []
        self._chosen_sources = json.dumps(settings.sources)

    def search(self, targets: Sequence["Target"], stale_before: datetime | None) -> None:
        """A source that had no more is asked again if its answer is older than `stale_before`."""
        if not targets:
            return
        by_species = defaultdict(list)
        for target in sorted(targets, key=lambda target: (target.species, target.name)):
            by_species[target.species].append(target)
        by_name = f"SELECT given_name, count(*) AS taken FROM records NOT INDEXED WHERE {_TAKEN} GROUP BY 1"
        query = f"SELECT species, sum(taken) FROM ({by_name}) JOIN names USING (given_name) GROUP BY 1"
        have = Counter(self._catalog.mapping(query, [self._chosen_sources]))
        with progress("Finding photos", len(by_species)) as advance:
            for species, taxa in by_species.items():
                for source in self.sources:
                    # Taxa that the name map merges share one number. What some lack, the second pass makes up.
                    for sharers in (range(len(taxa), 0, -1), [1] * len(taxa))[: 2 if len(taxa) > 1 else 1]:
                        for target, among in zip(taxa, sharers, strict=True):
                            missing = self._settings.per_species - have[species]
                            if missing > 0 and self._ask(source, target, -(-missing // among), stale_before):
                                have[species] = len(self._taken(species))
                advance(1)

    def _taken(self, species: str) -> list[tuple[str | None, str | None]]:
        found = self._catalog.execute(
            f"""SELECT observation_id, observer FROM records
                WHERE given_name IN (SELECT given_name FROM names WHERE species = ?2) AND {_TAKEN}""",
            [self._chosen_sources, species],
        )
        return [(observation, observer) for observation, observer in found]

    def _ask(self, source: str, target: "Target", count: int, stale_before: datetime | None) -> bool:
        """Returns whether there was cause to ask."""
        service, settings = SOURCES[source].service, self._settings
        query = Query(target.given_name, target.name, target.keys.get(service), settings)
        if (SOURCES[source].by_key and not query.key) or self._log.failures[service] >= FAILURES_TO_GIVE_UP:
            return False
        terms = json.dumps([query.name, query.key, settings.life_stage, settings.filters, sorted(query.licenses)])
        if self._catalog.value(
            """SELECT 1 FROM photo_searches WHERE given_name = ? AND source = ? AND terms = ?
               AND exhausted AND wanted >= ? AND searched_at >= ?""",
            [query.given_name, source, terms, settings.per_species, stale_before.isoformat() if stale_before else ""],
        ):
            return False
        found, answered = Findings(), True
        try:
            self._gather(SOURCES[source].search(self._web(), query), query, count, found)
            self._log.failures[service] = 0
        except (WebError, LookupError, TypeError, ValueError, AttributeError) as error:
            answered = False  # what came before the failure is still taken
            self._note_failure(service, error)
        if found.total is not None:
            self._log.totals.setdefault(target.species, {})[source] = found.total
        chosen = spread(found.candidates.values(), count, self._taken(target.species))
        with self._catalog.transaction():
            rows.add_records(self._catalog, chosen + found.unlicensed, source, query.licenses)
            rows.restore(self._catalog, [record.record_id for record in chosen], rows.LICENSE_REASON)
            if answered:
                exhausted = len(chosen) < count or (found.ended and len(chosen) == len(found.candidates))
                answer = [terms, settings.per_species, exhausted, found.withheld, found.note]
                self._catalog.execute(
                    "INSERT OR REPLACE INTO photo_searches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    [query.given_name, source, *answer, datetime.now(UTC).isoformat()],
                )
        return True

    def _gather(self, pages: Iterator[Page], query: Query, count: int, found: Findings) -> None:
        seen: set[str] = set()
        allowed, look = query.licenses, max(LOOK_AT_LEAST, LOOK_PER_PHOTO * query.settings.per_species)
        for page in pages:
            found.total = page.total if found.total is None else found.total
            found.withheld += page.withheld
            if page.results and seen.issuperset(page.results):
                found.note = f"its results began to repeat after {len(seen):,}"
                break
            seen.update(page.results)
            for record in page.records:
                if not rows.is_allowed(record, allowed):
                    found.unlicensed.append(record)
                elif self._is_open(record):
                    found.candidates.setdefault(record.record_id, record)
            enough = len(found.candidates) >= count
            if is_varied(found.candidates.values(), count) or len(seen) >= look * (1 if enough else LOOK_FURTHER):
                return
        found.ended = True

    def _is_open(self, record: Record) -> bool:
        """Whether it is new, or was passed over for a licence that is now allowed."""
        query = "SELECT reason IS ? FROM records WHERE record_id = ?"
        return self._catalog.value(query, [rows.LICENSE_REASON, record.record_id]) in (None, True)

    def _note_failure(self, service: str, error: Exception) -> None:
        if isinstance(error, BadStatus) and error.status in (401, 403):
            variable = SERVICES[service].key_variable
            error = Blocked(f"it refuses the key in {variable}" if variable else f"blocked: {error}")
        self._log.trouble[service] = str(error) if isinstance(error, WebError) else "its reply is not in the known form"
        self._log.failures[service] += FAILURES_TO_GIVE_UP if isinstance(error, Unavailable) else 1
