"""What the photo sources are to search for: each taxon once, and never another class's photos."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from taxonomy.answers import GetJson
from taxonomy.checklists import Entry
from taxonomy.classes import Classes
from taxonomy.inquiry import RESOLVERS, Inquiry
from taxonomy.names import parse_name, same_epithet


@dataclass(frozen=True)
class Target:
    given_name: str  # what its records are filed under
    species: str  # its class, which the name map may give to several targets
    name: str  # for sources that search by text
    keys: dict[str, str]  # by service; missing where that lacks the taxon or could not be asked


class _Wanted(NamedTuple):
    filed_under: str
    species: str
    spellings: list[str]  # the current name, then the one given, for a service that lacks the first


def find_targets(
    given_names: Iterable[str], classes: Classes, inquiry: Inquiry, sources: Sequence[str], get_json: GetJson
) -> list[Target]:
    wanted: dict[tuple[str, str], _Wanted] = {}
    for given in given_names:
        if species := classes.species.get(given):
            want = _wanted(classes.entries[given], species, classes, inquiry)
            wanted.setdefault((species, want.spellings[0]), want)
    services = [source for source in sources if source in RESOLVERS]
    for service in services:
        for choice in (0, -1):
            unknown = [want.spellings for want in wanted.values() if not inquiry.accepted(service, want.spellings[0])]
            inquiry.ask(service, filter(parse_name, (spellings[choice] for spellings in unknown)), get_json)

    keys: dict[tuple[str, str], dict[str, str]] = {taxon: {} for taxon in wanted}
    taken: set[tuple[str, str]] = set()
    covered: dict[tuple[str, str | None], set[str]] = defaultdict(set)  # the classes whose photos a key finds
    # Where a service has one taxon for two classes, it goes to the class that bears its name.
    for taxon, want in sorted(wanted.items(), key=lambda item: item[0][0] != item[0][1]):
        for service in services:
            key, species_key = _keys(service, want.spellings, inquiry)
            covered[service, species_key].add(want.species)
            if key and (service, key) not in taken:
                taken.add((service, key))
                keys[taxon][service] = key

    def unmixed(species: str, keys: dict[str, str]) -> dict[str, str]:
        """Leaves out a service that sinks another class in this one, if there is a service that does not."""
        return {service: key for service, key in keys.items() if covered[service, key] <= {species}} or keys

    return [
        Target(want.filed_under, want.species, want.spellings[0], unmixed(want.species, keys[taxon]))
        for taxon, want in wanted.items()
    ]


def _wanted(entry: Entry, species: str, classes: Classes, inquiry: Inquiry) -> _Wanted:
    given, own_class = parse_name(entry.name), classes.own_class(entry)
    meant = given and own_class and (own_class == species or inquiry.verdict(given.binomial) or not _is_latin(species))
    name = given if meant else parse_name(species)  # otherwise the map corrects it
    if not name or (name.doubtful and not inquiry.verdict(name.binomial)):
        return _Wanted(entry.name, species, [species])
    verdict = inquiry.verdict(name.binomial)
    current = (verdict and verdict[1].species) or name.binomial
    if classes.class_of(Entry(current)) == species:
        spellings = [current, name.binomial]
    elif name.subspecies:
        spellings = [f"{current} {name.subspecies}", name.canonical]
    else:
        spellings = [current, name.binomial] if same_epithet(current, name.binomial) else [name.binomial]
    # Photos of a whole species must not be filed under its subspecies, under a name sunk in it, or under a
    # misspelling: a later change to the map or the settings would take them along to the wrong class.
    faithful = (
        meant and name.canonical.count(" ") == spellings[0].count(" ") and same_epithet(name.canonical, spellings[0])
    )
    refile = (meant or verdict) and not faithful and classes.class_of(Entry(spellings[0])) == species
    return _Wanted(spellings[0] if refile else entry.name, species, spellings)


def _keys(service: str, spellings: list[str], inquiry: Inquiry) -> tuple[str | None, str | None]:
    """The key to search with, and that of the species which the service puts the taxon in."""
    for name in spellings:
        if (answer := inquiry.accepted(service, name)) and answer.species:
            # A service that sinks the taxon in another species would give that one's photos too.
            whole = name.count(" ") == 1 and same_epithet(name, answer.species)
            return answer.key if whole else answer.own_key, answer.key
    return None, None


def _is_latin(text: str) -> bool:
    name = parse_name(text)
    return bool(name and not name.doubtful)
