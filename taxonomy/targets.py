"""What the photo sources are to search for: each taxon once, and never another class's photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from taxonomy.answers import GetJson
from taxonomy.classes import Classes
from taxonomy.inquiry import RESOLVERS, Inquiry
from taxonomy.names import parse_name, same_epithet


@dataclass(frozen=True)
class Target:
    given_name: str  # what its records are filed under
    species: str  # its class, which the name map may give to several targets
    name: str  # for sources that search by text
    keys: dict[str, str]  # by service; missing where that lacks the taxon or could not be asked


def find_targets(
    given_names: Iterable[str], classes: Classes, inquiry: Inquiry, sources: Sequence[str], get_json: GetJson
) -> list[Target]:
    wanted = [
        (given, species, _spellings(given, species, classes, inquiry))
        for given in dict.fromkeys(given_names)
        if (species := classes.species.get(given))
    ]
    services = [source for source in sources if source in RESOLVERS]
    for service in services:
        for choice in (0, -1):
            unknown = [names for _, _, names in wanted if not inquiry.accepted(service, names[0])]
            inquiry.ask(service, [names[choice] for names in unknown if parse_name(names[choice])], get_json)

    targets: dict[tuple[str, str], Target] = {}
    owners: dict[tuple[str, str], Target] = {}
    # Where a service has one taxon for two classes, it goes to the class that bears its name.
    for given, species, names in sorted(wanted, key=lambda want: want[1] != want[2][0]):
        if (species, names[0]) in targets:
            continue
        target = targets[species, names[0]] = Target(given, species, names[0], {})
        for service in services:
            key = _key(service, names, inquiry)
            if key and owners.setdefault((service, key), target) is target:
                target.keys[service] = key
    position = {given: number for number, (given, _, _) in enumerate(wanted)}
    return sorted(targets.values(), key=lambda target: position[target.given_name])


def _spellings(given: str, species: str, classes: Classes, inquiry: Inquiry) -> list[str]:
    """The taxon's current name, then the one given, for a service that lacks the first."""
    entry, name, class_name = classes.entries[given], parse_name(given), parse_name(species)
    if not name or not classes.own_class(entry):
        name = class_name
    elif class_name and not inquiry.verdict(name.binomial) and species != classes.own_class(entry):
        name = class_name  # a misspelling that the map corrects
    if not name or (name.doubtful and not inquiry.verdict(name.binomial)):
        return [species]
    verdict = inquiry.verdict(name.binomial)
    current = (verdict and verdict[1].species) or name.binomial
    if class_name and class_name.subspecies:
        return [f"{binomial} {name.subspecies or class_name.subspecies}" for binomial in (current, name.binomial)]
    if species in classes.kept_apart and species == name.binomial and not same_epithet(species, current):
        return [species]
    return [current, name.binomial]


def _key(service: str, names: list[str], inquiry: Inquiry) -> str | None:
    for name in names:
        if (answer := inquiry.accepted(service, name)) and answer.species:
            # A service that sinks the taxon in another species would give that one's photos too.
            whole = name.count(" ") == 1 and same_epithet(name, answer.species)
            return answer.key if whole else answer.own_key
    return None
