"""What the user is told about names. Each kind of trouble is one message, however many names have it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from pipeline.console import counted, say, warn
from pipeline.naming import store
from pipeline.naming.register import Register
from taxonomy.classes import Classes
from taxonomy.genera import similar_genera
from taxonomy.inquiry import TITLES, did_you_mean
from taxonomy.lineage import RANKS
from taxonomy.names import parse_name

MAX_LISTED = 20


@dataclass(frozen=True)
class Change:
    name: str  # a given name, for a change of species; otherwise a class
    rank: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        nothing = "unresolved" if self.rank == "species" else "none"
        return f"{self.name}: {self.rank} {self.old or nothing} -> {self.new or nothing}"


def changes(register: Register, classes: Classes) -> list[Change]:
    """How the classes differ from the stored ones. New names are no change."""
    before, lineages = store.load_classes(register.ws.catalog), store.load_lineages(register.ws.catalog)
    moved = [Change(name, "species", before[name], new) for name, new in classes.species.items() if name in before]
    ranked = [
        Change(species, *values)
        for species in sorted(classes.taxa.keys() & before.values())
        for values in zip(RANKS, lineages[species], classes.taxa[species].lineage, strict=True)
    ]
    return [change for change in moved + ranked if change.old != change.new]


def listing(heading: str, lines: Sequence[object], limit: int | None = MAX_LISTED) -> str:
    shown = lines[:limit]
    more = [f"and {len(lines) - len(shown):,} more"] if len(lines) > len(shown) else []
    return "\n  ".join([heading, *(printable(str(line)) for line in shown), *more])


def printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def report_unresolved(register: Register, unresolved: Mapping[str, str], limit: int | None = MAX_LISTED) -> None:
    if unresolved:
        lines = [f"{name[:100]}: {reason}" for name, reason in unresolved.items()]
        warn(listing(f"{counted(len(lines), 'name')} not resolved, and left out:", lines, limit))
        warn(f"To correct a name, or to keep it as it is, add a row `name,species` to {register.shown_map_path}.")


def report_outage(register: Register, classes: Classes, given_names: Iterable[str]) -> None:
    causes = defaultdict(list)
    for service, cause in register.inquiry.unreachable.items():
        causes[cause].append(TITLES[service])
    if causes:
        services = "; ".join(f"{' and '.join(titles)} could not be asked ({cause})" for cause, titles in causes.items())
        names = {name.binomial for name in map(parse_name, filter(classes.species.get, given_names)) if name}
        unchecked = sum(not register.resolutions[name].checked for name in names & register.resolutions.keys())
        effect = f": {counted(unchecked, 'name')} taken as spelt, with ranks from the genus table" if unchecked else ""
        warn(f"{services}{effect}.")


def report_doubts(register: Register, classes: Classes, new_names: Collection[str]) -> None:
    """What was accepted or merged on weak grounds, among names that are new."""
    latin = [
        (name.binomial, species)
        for given in new_names
        if (species := classes.species[given]) and not classes.entries[given].verbatim
        if (name := parse_name(given) if species == classes.own_class(classes.entries[given]) else parse_name(species))
        if name.binomial in register.resolutions
    ]
    if bare := sorted({species.split()[0] for _, species in latin if not classes.taxa[species].lineage.family}):
        lines = [genus + did_you_mean(similar_genera(genus)).rstrip(".") for genus in bare[:MAX_LISTED]]
        heading = f"Kept with no family, since the genus table lacks {counted(len(bare), 'genus', 'genera')}:"
        warn(listing(heading, lines + bare[MAX_LISTED:]))
    if alike := _alike(classes, {species for name, species in latin if not register.resolutions[name].checked}):
        warn(
            listing(
                f"Spelt almost alike, but kept apart. If one is a slip, map it in {register.shown_map_path}:", alike
            )
        )
    if renamed := sorted({f"{name} -> {species}" for name, species in latin if not species.startswith(name)}):
        say(listing(f"{counted(len(renamed), 'synonym')}:", renamed))


def report_dissent(register: Register, classes: Classes) -> None:
    """Where a service has now been heard on a name that stays as it is."""
    lines = []
    for name in sorted(register.newly_answered):
        known, verdict = register.resolutions.get(name), register.inquiry.verdict(name)
        if (refusal := register.inquiry.refusal(name)) and name in classes.taxa:
            lines.append(f"{name}: {refusal}")
        elif known and not known.checked and verdict and verdict[1].species != known.species:
            lines.append(f"{name}: {TITLES[verdict[0]]} calls it {verdict[1].species}.")
    if lines:
        warn(listing("Kept as they are, although a service disagrees; see `pipeline taxonomy --refresh`:", lines))


def report_map(register: Register, classes: Classes) -> None:
    idle = [rule for rule in register.rules.values() if rule not in classes.used_rules]
    if lines := [f"line {rule.line}: {rule.name}" for rule in idle]:
        warn(listing(f"These rows of {register.shown_map_path} match no name in the dataset:", lines))


def _alike(classes: Classes, unchecked: set[str]) -> list[str]:
    by_genus = defaultdict(list)
    for species in classes.taxa:
        if species.count(" ") == 1:
            by_genus[species.split()[0]].append(species.split()[1])
    pairs = set()
    for genus, epithet in (species.split() for species in unchecked if species.count(" ") == 1):
        near = [other for other in by_genus[genus] if other[0] == epithet[0] and abs(len(other) - len(epithet)) < 2]
        for other in set(get_close_matches(epithet, near[:200], cutoff=0.88)) - {epithet}:
            pairs.add(" and ".join(sorted([f"{genus} {epithet}", f"{genus} {other}"])))
    return sorted(pairs)
