"""One run of `ingest`, step by step."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pipeline.ingesting import rows, tally
from pipeline.ingesting.downloading import download
from pipeline.ingesting.folders import FolderInput
from pipeline.ingesting.inputs import Input, Plan, names_asked_for
from pipeline.ingesting.listing import Listing
from pipeline.ingesting.rebuilding import Rebuild
from pipeline.ingesting.searching import Searcher, SearchLog
from pipeline.settings.ingest import IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.sources.licenses import allowed_families
from pipeline.sources.registry import SOURCES
from pipeline.stages.ingest_result import IngestResult, Rebuilt
from pipeline.stages.naming import Resolved, resolve_names
from pipeline.web.errors import Postponed
from pipeline.web.services import SERVICES
from pipeline.workspace import Workspace
from taxonomy.checklists import Entry, read_checklist
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.web.session import Session

TOP_UP_AFTER = timedelta(hours=12)
ROUNDS = 3  # of searching and downloading: the later ones replace photos that proved unusable


class Job(ExitStack):
    def __init__(
        self,
        ws: Workspace,
        inputs: Mapping[Input, Plan],
        settings: IngestSettings,
        services: ServicesSettings,
        *,
        top_up: bool,
        refresh: bool,
    ) -> None:
        super().__init__()
        self._ws, self._inputs, self._settings, self._services = ws, inputs, settings, services
        self._top_up, self._refresh = top_up, refresh
        self._folders: list[FolderInput] = []
        self._listings: list[Listing] = []
        self._rebuilds: list[Rebuild] = []
        self._rebuilt: list[Rebuilt] = []
        self._searchers: dict[IngestSettings, Searcher] = {}
        self._log = SearchLog()
        self._notes: list[str] = []
        self._resolved = Resolved({}, {}, {}, [])

    def __enter__(self) -> Self:
        return self

    def read_inputs(self, subspecies: bool | None) -> None:
        """Finds every mistake in the inputs, and resolves their names, before any record is written."""
        entries: list[Entry] = []
        for source, plan in self._inputs.items():
            if source.is_list_of_names:
                names = [Entry(source.location)] if source.kind == "name" else read_checklist(source.path)
                if plan.settings not in self._searchers:
                    searcher = Searcher(self._ws.catalog, lambda: self._web, plan.settings, self._log)
                    self._searchers[plan.settings] = searcher
                    self._notes += searcher.notes
                self._searchers[plan.settings].names += [entry.name for entry in names]
                entries += names
            elif source.kind == "folder":
                folder = FolderInput(self._ws, source.path, plan.description, self._settings, refresh=self._refresh)
                self._folders.append(folder)
                entries += folder.entries()
            elif source.kind == "published":
                self._rebuilds.append(self.enter_context(closing(Rebuild(self._ws, source, plan.settings))))
                self._rebuilds[-1].read()
            else:
                listing = self.enter_context(closing(Listing(source, plan.description, plan.settings)))
                if self._refresh or not listing.is_current(self._ws.catalog):
                    self._listings.append(listing)
                    entries += listing.read(self._ws.catalog, refresh=self._refresh)
        fetch = [name for searcher in self._searchers.values() for name in searcher.names]
        services = list(dict.fromkeys(SOURCES[source].service for source in self._sources))
        only_names = all(source.is_list_of_names for source in self._inputs)
        searched_before = self._ws.catalog.value("SELECT 1 FROM photo_searches")
        if fetch and only_names and self._services.is_offline() and not searched_before:
            raise UserError(
                "Photos for Latin names come from online services, and this run is offline (--offline or "
                "PIPELINE_OFFLINE). Run it online, or give a folder of photos."
            )
        for rebuild in self._rebuilds:  # first, so that the other inputs' names join its classes
            rebuild.adopt_classes()
        self._resolved = resolve_names(
            self._ws,
            entries,
            self._get_json,
            fetch=fetch,
            sources=services,
            subspecies=subspecies,
            listed_elsewhere=lambda: names_asked_for(self._ws.catalog, self._ws.root),
        )

    def run(self) -> IngestResult:
        ws, settings = self._ws, self._settings
        count_new = tally.counting_new(ws.catalog)
        self._list_tables()
        for folder in self._folders:
            self._notes += folder.copy()
        for rebuild in self._rebuilds:
            rebuilt, waits = rebuild.run(lambda: self._web)
            self._rebuilt.append(rebuilt)
            self._notes += [f"Downloads stopped: {reason}." for reason in waits]
        remote = [source.key for source in self._inputs if source.kind in ("table", "archive")] + self._sources
        for round_number in range(ROUNDS if remote else 0):
            self._search(None if round_number else self._stale_before())
            unfinished = ws.catalog.stamp(["records"])
            waits = download(ws, lambda: self._web, settings, None if self._top_up else remote, retry=not round_number)
            rows.reject_placeholders(ws.catalog)
            if waits or unfinished == ws.catalog.stamp(["records"]):
                self._notes += [f"Downloads stopped: {reason}." for reason in waits]
                break
        return self._result(count_new())

    def survey(self) -> IngestResult:
        """A dry run, on a copy of the catalog: lists all that `run` would, and fetches nothing."""
        self._list_tables()
        self._search(self._stale_before())
        folders = [one.folder for one in self._folders]
        self._notes += [note for folder in folders for note in folder.notes]
        species = {*self._resolved.species.values(), *self._resolved.unresolved}
        available = tally.available(self._ws.catalog, species, folders, self._log.totals, self._settings)
        return replace(self._result(0), available=available)

    def has_photos(self) -> bool:
        """Whether these inputs have given any, in this run or an earlier one."""
        catalog = self._ws.catalog
        if any(one.rebuilt for one in self._rebuilt):
            return True
        if self._top_up:
            return bool(catalog.value("SELECT 1 FROM records WHERE status = 'stored'"))
        names = [*self._resolved.species, *self._resolved.unresolved]
        return bool(
            catalog.value(
                """SELECT 1 FROM records LEFT JOIN names USING (given_name) WHERE status = 'stored' AND (
                       found_by IN (SELECT value FROM json_each(?)) OR given_name IN (SELECT value FROM json_each(?))
                       OR species IN (SELECT value FROM json_each(?)))""",
                list(map(json.dumps, ([one.key for one in self._inputs], names, [*self._resolved.species.values()]))),
            )
        )

    @cached_property
    def _web(self) -> "Session":
        """Made on first use: a folder whose names are known needs no HTTP library."""
        from pipeline.web.session import Session

        return self.enter_context(Session(self._services))

    @property
    def _sources(self) -> list[str]:
        return list(dict.fromkeys(source for searcher in self._searchers.values() for source in searcher.sources))

    def _search(self, stale_before: datetime | None) -> None:
        for searcher in self._searchers.values():
            species = set(map(self._resolved.species.get, searcher.names))
            searcher.search([target for target in self._resolved.targets if target.species in species], stale_before)

    def _get_json(self, service: str, path: str, params: Mapping[str, Any]) -> Any:
        if self._services.is_offline():
            raise Postponed("offline")
        return self._web.get_json(service, path, params)

    def _list_tables(self) -> None:
        rows.apply_licenses(self._ws.catalog, allowed_families(self._settings.allow_licenses))
        for listing in self._listings:
            self._notes += listing.add_to(self._ws.catalog)
        for rebuild in self._rebuilds:
            rebuild.list_records()

    def _stale_before(self) -> datetime | None:
        now = datetime.now(UTC)
        return now if self._refresh else now - TOP_UP_AFTER if self._top_up else None

    def _result(self, new: int) -> IngestResult:
        asked = {SOURCES[source].service for source in self._sources}
        trouble = {**self._resolved.unreachable, **self._log.trouble}
        return replace(
            tally.count(self._ws.catalog, self._resolved.targets, self._sources, self._settings, self._notes),
            new=new,
            rebuilt=self._rebuilt,
            unresolved=self._resolved.unresolved,
            unavailable={SERVICES[service].title: reason for service, reason in trouble.items() if service in asked},
        )
