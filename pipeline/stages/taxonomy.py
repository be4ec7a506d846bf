"""Shows the resolved tree of a checklist or of the dataset, and refreshes the dataset's names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pipeline.console import counted, say
from pipeline.settings.services import ServicesSettings
from pipeline.stages.naming import apply_name_map
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace, workspace_root
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from pipeline.naming.notices import Change
    from pipeline.naming.register import Register
    from taxonomy.answers import GetJson
    from taxonomy.checklists import Entry
    from taxonomy.classes import Classes


@dataclass(frozen=True)
class Taxon:
    species: str
    order: str | None
    suborder: str | None
    infraorder: str | None
    family: str | None
    subfamily: str | None
    genus: str | None
    resolved_by: str
    given_names: list[str]


@dataclass(frozen=True)
class TaxonomyResult:
    taxa: list[Taxon]
    unresolved: dict[str, str]  # the reason for each name, with suggestions
    unreachable: dict[str, str]  # the cause for each service
    changes: list[Change] = field(default_factory=list)  # of a refresh
    applied: bool = False

    def summary(self) -> str:
        genera = {taxon.genus for taxon in self.taxa} - {None}
        families = {taxon.family for taxon in self.taxa} - {None}
        text = f"taxonomy: {counted(len(self.taxa), 'species', 'species')} in {counted(len(genera), 'genus', 'genera')}"
        text += f" and {counted(len(families), 'family', 'families')}"
        if self.unresolved:
            text += f"; {counted(len(self.unresolved), 'name')} not resolved"
        if self.changes:
            text += f"; {counted(len(self.changes), 'change')} {'applied' if self.applied else 'not applied yet'}"
        return text

    def tree(self) -> str:
        from pipeline.naming.tree import draw_tree

        return draw_tree(self.taxa)


def taxonomy(
    checklist: str | os.PathLike[str] | Iterable[str] | None = None,
    *,
    workspace: WorkspaceLike = None,
    refresh: bool = False,
    apply: bool = False,
    subspecies: bool | None = None,
    offline: bool | None = None,
) -> TaxonomyResult:
    """Resolves a checklist (a file, a name or a list) without adding it to the dataset; with none, shows the dataset.

    `refresh` asks the services again about the dataset's names and returns the changes, and `apply` then makes them.
    """
    if checklist is not None:
        if refresh or apply:
            raise UserError("A refresh concerns the dataset's own names. Leave out the checklist.")
        return _preview(checklist, workspace, subspecies, offline)
    from pipeline.naming import notices
    from pipeline.naming.register import Register

    if subspecies is not None:
        raise UserError("Here --subspecies needs a checklist. For the dataset, set it with `pipeline ingest`.")
    with open_workspace(workspace) as ws:
        apply_name_map(ws)
        register = Register(ws)
        if refresh or apply:
            return ws.finish(_refresh(register, refresh, apply, offline))
        result = _result(register, register.classify(), register.entries)
        notices.report_unresolved(register, result.unresolved, limit=None)
        return ws.finish(result)


def _preview(
    checklist: str | os.PathLike[str] | Iterable[str],
    where: WorkspaceLike,
    subspecies: bool | None,
    offline: bool | None,
) -> TaxonomyResult:
    from pipeline.naming import notices
    from pipeline.naming.register import Register

    entries = _entries(checklist)
    with ExitStack() as stack:
        root = workspace_root(where)
        if not root.exists() and (offline or ServicesSettings.model_validate({}).is_offline()):  # no answers to keep
            where = stack.enter_context(TemporaryDirectory())
        ws = stack.enter_context(open_workspace(where, create=True, lock=False))
        register = Register(ws, subspecies)
        names = register.add(entries)
        with _services(ws, offline) as get_json:
            register.look_up(names, get_json)
        classes = register.classify()
        result = _result(register, classes, names)
        register.offer_map(register.unresolved(classes, classes.species))
        register.shown_map_path = root / register.map_path.name
        notices.report_outage(register, classes, names)
        notices.report_doubts(register, classes, names)
        notices.report_unresolved(register, result.unresolved, limit=None)
        say(result.summary())
        return result


def _entries(checklist: str | os.PathLike[str] | Iterable[str]) -> list[Entry]:
    from taxonomy.checklists import Entry, read_checklist
    from taxonomy.names import parse_name
    from taxonomy.tables import SUFFIXES

    if not isinstance(checklist, str | os.PathLike):
        return list(map(Entry, checklist))
    path = Path(checklist).expanduser()
    is_name = not path.exists() and path.suffix.lower() not in SUFFIXES and parse_name(str(path))
    return [Entry(str(path))] if is_name else read_checklist(path)


def _refresh(register: Register, ask: bool, apply: bool, offline: bool | None) -> TaxonomyResult:
    from pipeline.naming import notices, refresh

    if ask:
        with _services(register.ws, offline) as get_json:
            answers = refresh.ask_again(register, get_json)
    else:
        answers, shown = refresh.pending(register)
    classes = refresh.reclassify(register, answers)
    changes = notices.changes(register, classes)
    if ask:
        refresh.hold(register, answers, changes)
    elif not shown.issuperset(map(str, changes)):
        raise UserError("The names have changed since that refresh. Run `pipeline taxonomy --refresh` again.")
    notices.report_outage(register, classes, register.entries)
    say(notices.listing("The refresh changes:", changes, limit=None) if changes else "The refresh changes no name.")
    result = _result(register, classes, register.entries, changes, applied=apply or not changes)
    notices.report_unresolved(register, result.unresolved, limit=None)
    if result.applied:
        refresh.accept(register, answers, classes)
    return result


def _result(
    register: Register, classes: Classes, names: Iterable[str], changes: Iterable[Change] = (), applied: bool = False
) -> TaxonomyResult:
    names = list(names)
    given: dict[str, list[str]] = {}
    for name in names:
        if species := classes.species[name]:
            given.setdefault(species, []).append(name)
    taxa = [
        Taxon(species, *taxon.lineage, taxon.resolved_by, given[species])
        for species, taxon in classes.taxa.items()
        if species in given
    ]
    return TaxonomyResult(taxa, register.unresolved(classes, names), register.inquiry.unreachable, [*changes], applied)


@contextmanager
def _services(ws: Workspace, offline: bool | None) -> Iterator[GetJson]:
    from pipeline.web.session import Session

    with Session(ws.settings.resolve(ServicesSettings, offline=offline)) as session:
        yield session.get_json
