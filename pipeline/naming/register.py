"""All names of a workspace, in memory: add to them, ask about them, classify them, and only then save."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from manifests.atomic import replacing
from pipeline.console import progress
from pipeline.naming import store
from pipeline.naming.map_file import APPLIED, MAP_FILE, map_digest
from pipeline.settings.taxonomy import TaxonomySettings
from pipeline.workspace import Workspace
from taxonomy.answers import Answer, GetJson
from taxonomy.checklists import Entry
from taxonomy.classes import Classes, latin_names
from taxonomy.genera import genus_lineage, similar_genera
from taxonomy.inquiry import Inquiry, did_you_mean
from taxonomy.name_map import read_name_map, template
from taxonomy.names import parse_name, tidy
from taxonomy.resolutions import settle

TEMPLATE = "names.template"  # the digest of the map as it was written here, before any edit


class Register:
    def __init__(self, ws: Workspace, subspecies: bool | None = None) -> None:
        self.ws = ws
        self.settings = ws.settings.resolve(TaxonomySettings, subspecies=subspecies)
        self.map_path = ws.root / MAP_FILE
        self.shown_map_path = Path(ws.catalog.recall("dry_run_of") or ws.root) / MAP_FILE  # a dry run works on a copy
        self._digest = map_digest(ws)  # taken first, so that an edit from now on is seen by the next command
        self.rules = read_name_map(self.map_path)
        self.entries = store.load_entries(ws.catalog)
        self.resolutions = store.load_resolutions(ws.catalog)
        self.inquiry = Inquiry(self.settings.services, store.load_answers(ws.catalog), self.settings.insects_only)
        self.newly_answered: set[str] = set()

    def add(self, entries: Iterable[Entry]) -> list[str]:
        """Returns the names. Ranks given now outrank those given in an earlier run."""
        added: dict[str, Entry] = {}
        for entry in entries:
            first = added.setdefault(entry.name, entry)
            if first != entry:
                added[entry.name] = _combined(first, entry)
        for name, entry in added.items():
            self.entries[name] = _combined(entry, self.entries[name]) if name in self.entries else entry
        return list(added)

    def binomials(self, given_names: Iterable[str]) -> list[str]:
        return [name.binomial for name in latin_names(map(self.entries.__getitem__, given_names), self.rules)]

    @contextmanager
    def asking(self, expected: int) -> Iterator[None]:
        """Shows progress, and stores each answer as it comes, so that an interrupted run asks nothing twice."""
        heard: set[str] = set()
        with progress("Looking up names", expected) as advance:

            def keep(service: str, name: str, answer: Answer) -> None:
                store.save_answer(self.ws.catalog, service, name, answer)
                advance(name not in heard and len(heard) < expected)
                heard.add(name)

            self.inquiry.on_answer = keep
            yield
        self.newly_answered |= heard

    def look_up(self, given_names: Iterable[str], get_json: GetJson) -> None:
        unchecked = [name for name, known in self.resolutions.items() if not known.checked]
        names = self.binomials(given_names)
        # A name that came in unchecked may be a synonym of a new one, with which it would share a word.
        words = {word for name in names for word in name.split()}
        names += [name for name in unchecked if words.intersection(name.split())]
        with self.asking(len({name for name in names if not self.inquiry.has_heard(name)})):
            self.inquiry.look_up(names, get_json)
        # What the genus table said during an outage binds only the classes that have photos by now.
        if answered := list(filter(self.inquiry.has_heard, unchecked)):
            in_use = set(self.binomials(self.entries.keys() & store.names_with_photos(self.ws.catalog)))
            for name in set(answered) - in_use:
                del self.resolutions[name]

    def classify(self) -> Classes:
        self.resolutions = settle(latin_names(self.entries.values(), self.rules), self.resolutions, self.inquiry)
        return Classes(self.entries.values(), self.rules, self.resolutions, self.settings.subspecies)

    def unresolved(self, classes: Classes, given_names: Iterable[str]) -> dict[str, str]:
        """The reason for each, with suggestions."""
        return {
            name: self._reason(name)
            for name in given_names
            if not classes.species[name] and name not in classes.ignored
        }

    def save(self, classes: Classes) -> None:
        catalog, unresolved = self.ws.catalog, self.unresolved(classes, classes.species)
        with catalog.transaction():
            store.save_resolutions(catalog, self.resolutions)
            store.save_classes(catalog, classes, unresolved | dict.fromkeys(classes.ignored, f"ignored by {MAP_FILE}"))
            self.offer_map(unresolved)
            catalog.remember(APPLIED, [self._digest, self.settings.subspecies])

    def offer_map(self, unresolved: dict[str, str]) -> None:
        """Lists the unresolved names in the map, ready to fill in. A map that the user has edited is left alone."""
        text, untouched = template(unresolved), (None, self.ws.catalog.recall(TEMPLATE))
        digest = map_digest(self.ws)
        if digest in untouched and (digest is None or self.map_path.read_bytes() != text):
            try:
                with replacing(self.map_path) as partial:
                    partial.write_bytes(text)
            except PermissionError:  # open in a spreadsheet
                return
            self._digest = map_digest(self.ws)
            self.ws.catalog.remember(TEMPLATE, self._digest)

    def _reason(self, given_name: str) -> str:
        name, word = parse_name(given_name), tidy(given_name).partition(" ")[0].capitalize()
        if name and (refusal := self.inquiry.refusal(name.binomial)):
            if refusal.endswith("?") or genus_lineage(name.genus):
                return refusal
            return refusal[:-1] + did_you_mean(f"{genus} {name.epithet}" for genus in similar_genera(name.genus))
        if name:
            return "not recognised as a Latin name" + did_you_mean(f"{g} {name.epithet}" for g in similar_genera(word))
        if genus_lineage(word):
            species = sorted({known.species for known in self.resolutions.values() if known.lineage.genus == word})
            return f"names the genus {word}, but not one species of it" + did_you_mean(species)
        return "not the Latin name of one species."


def _combined(stronger: Entry, weaker: Entry) -> Entry:
    lineage = stronger.lineage.filled_from(weaker.lineage)
    return replace(stronger, lineage=lineage, verbatim=stronger.verbatim or weaker.verbatim)
