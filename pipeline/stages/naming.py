"""Gives each name its class and lineage. `ingest` resolves new names; every later command applies the name map."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.console import counted, say
from pipeline.naming.map_file import is_applied
from pipeline.settings.taxonomy import TaxonomySettings
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from taxonomy.answers import GetJson
    from taxonomy.checklists import Entry
    from taxonomy.targets import Target


@dataclass(frozen=True)
class Resolved:
    species: dict[str, str]  # the class of each given name that has one
    unresolved: dict[str, str]  # why the others have none, with suggestions; names that the map ignores are in neither
    unreachable: dict[str, str]  # why a service could not be asked; the next call asks it again
    targets: list[Target]


def resolve_names(
    ws: Workspace,
    entries: Iterable[Entry],
    get_json: GetJson,
    *,
    fetch: Collection[str] = (),
    sources: Sequence[str] = ("inaturalist", "gbif"),
    subspecies: bool | None = None,
    listed_elsewhere: Callable[[], Collection[str] | None] = lambda: None,
) -> Resolved:
    """Fills `names` and `taxa`, asking only what has not been answered before, and says what needs attention.

    The given names in `fetch` become targets, with their keys at those of `sources` that have keys. An unresolved
    name with no photo, such as a slip since corrected, is forgotten unless it is `listed_elsewhere` or that is unknown.
    """
    from pipeline.naming import notices, store
    from pipeline.naming.register import Register
    from taxonomy.checklists import Entry
    from taxonomy.targets import find_targets

    register, map_changed = Register(ws, subspecies), not is_applied(ws)
    earlier = set(register.entries)
    names = register.add([*entries, *map(Entry, fetch)])
    register.look_up(names, get_json)
    classes = register.classify()
    with register.asking(len(fetch)):
        targets = find_targets(fetch, classes, register.inquiry, sources, get_json)
    if refiled := {target.given_name for target in targets} - register.entries.keys():
        register.add(map(Entry, refiled))
        classes = register.classify()
    forgotten = {name for name in store.unused_names(ws.catalog) if not classes.species.get(name)}.difference(names)
    if forgotten:
        listed = listed_elsewhere()
        forgotten = set() if listed is None else forgotten.difference(listed)
        register.entries = {name: entry for name, entry in register.entries.items() if name not in forgotten}
        classes = register.classify()
    changes = notices.changes(register, classes)
    with ws.catalog.transaction():
        ws.catalog.execute_many("DELETE FROM names WHERE given_name = ?", [[name] for name in forgotten])
        register.save(classes)
        ws.settings.remember(TaxonomySettings, subspecies=subspecies)

    new, unresolved = set(names) - earlier, register.unresolved(classes, names)
    if new or fetch:
        notices.report_outage(register, classes, names)
    if changes:
        say(notices.listing(f"names: {counted(len(changes), 'change')}", changes))
    notices.report_doubts(register, classes, new)
    notices.report_dissent(register, classes)
    if map_changed:
        notices.report_map(register, classes)
    notices.report_unresolved(register, unresolved)
    species = {name: known for name in names if (known := classes.species[name])}
    return Resolved(species, unresolved, register.inquiry.unreachable, targets)


def apply_name_map(ws: Workspace) -> bool:
    """Brings the classes in line with an edited map, asking no service. Returns whether any changed."""
    if is_applied(ws):
        return False
    from pipeline.naming import notices
    from pipeline.naming.register import Register

    register = Register(ws)
    classes = register.classify()
    changes = notices.changes(register, classes)
    register.save(classes)
    if changes:
        say(notices.listing(f"names: {counted(len(changes), 'change')}", changes))
    notices.report_doubts(register, classes, classes.species.keys() & {change.name for change in changes})
    notices.report_map(register, classes)
    return bool(changes)
