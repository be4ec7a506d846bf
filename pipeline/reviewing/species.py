"""From a species as a person types it to one of the workspace's classes."""

from difflib import get_close_matches

from manifests.catalog import Catalog
from pipeline.workspace import Workspace
from taxonomy.errors import UserError


class SpeciesNames:
    def __init__(self, catalog: Catalog) -> None:
        self._species: dict[str, str] = catalog.mapping(
            "SELECT given_name, species FROM names WHERE species IS NOT NULL ORDER BY given_name = species, given_name"
        )
        # A synonym that was given leads to its class too; a class's own name comes last, and so wins.
        self._given = {_plain(given): given for given in self._species}
        self._given |= {_plain(species): given for given, species in self._species.items()}

    def __contains__(self, text: str) -> bool:
        return _plain(text) in self._given

    def all(self) -> list[str]:
        return sorted(set(self._species.values()))

    def given_name(self, text: str, if_new: str = "") -> str:
        """What a decision stores, so that it follows the class if that is renamed."""
        if text not in self:
            close = get_close_matches(text.capitalize(), self.all(), n=3, cutoff=0.7)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise UserError(f"'{text}' is not a species of this dataset.{hint} {if_new}".strip())
        return self._given[_plain(text)]

    def species(self, text: str) -> str:
        return self._species[self.given_name(text)]


def add_species(workspace: Workspace, name: str) -> None:
    """Looks a name up as `ingest` would, and gives it a class. No photos are fetched."""
    from pipeline.settings.services import ServicesSettings
    from pipeline.stages.naming import resolve_names
    from pipeline.web.session import Session
    from taxonomy.checklists import Entry
    from taxonomy.names import parse_name

    if name in SpeciesNames(workspace.catalog):
        return
    if not parse_name(name):
        raise UserError(f"'{name}' is not the Latin name of one species.")
    with workspace.locked(), Session(workspace.settings.resolve(ServicesSettings)) as session:
        resolved = resolve_names(workspace, [Entry(name)], session.get_json)
    if name not in resolved.species:
        raise UserError(f"'{name}' was not added: {resolved.unresolved.get(name, 'the name map ignores it.')}")


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
