"""From given names to classes. The name map comes first, then the user's ranks, then the resolutions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

from taxonomy.checklists import Entry
from taxonomy.genera import genus_lineage
from taxonomy.lineage import Lineage
from taxonomy.name_map import IGNORE, Rule, rule_key
from taxonomy.names import Name, parse_name, same_epithet, tidy
from taxonomy.resolutions import BY_TABLE, BY_USER, Resolution, now


def latin_names(entries: Iterable[Entry], rules: Mapping[str, Rule]) -> list[Name]:
    """The names that need a resolution."""
    texts = [entry.name for entry in entries if not entry.verbatim] + [rule.species for rule in rules.values()]
    return [name for name in map(parse_name, texts) if name]


class Classes:
    def __init__(
        self,
        entries: Iterable[Entry],
        rules: Mapping[str, Rule],
        resolutions: Mapping[str, Resolution],
        subspecies: bool,
    ) -> None:
        self._rules, self._resolutions, self._subspecies = rules, resolutions, subspecies
        self.entries = {entry.name: entry for entry in entries}
        # A rule whose two sides are one taxon anyway can only mean: keep this apart, under this name.
        self.kept_apart = {
            self._as_written(rule.species)
            for rule in rules.values()
            if rule.species and self._taxon_of(rule.name) == self._taxon_of(rule.species)
        }
        self.used_rules: set[Rule] = set()
        self.ignored: set[str] = set()
        self.species = {name: self.class_of(entry) for name, entry in sorted(self.entries.items())}
        members = defaultdict(list)
        for name, species in self.species.items():
            if species:
                members[species].append(self.entries[name])
        by_species = {known.species: known for _, known in sorted(resolutions.items())} | dict(resolutions)
        self.taxa = {species: self._describe(species, members[species], by_species) for species in sorted(members)}

    def own_class(self, entry: Entry) -> str | None:
        """The class that the name has without the map."""
        if entry.verbatim:
            return " ".join(entry.name.split()) or None
        name = parse_name(entry.name)
        return name and self._resolved(name, self._subspecies)

    def class_of(self, entry: Entry) -> str | None:
        rule = next((rule for rule in self._rules_for(entry) if rule.species), None)
        if rule is None:
            name = None if entry.verbatim else parse_name(entry.name)
            apart = self.kept_apart.intersection([name.canonical, name.binomial] if name else [])
            return max(apart, key=len) if apart else self.own_class(entry)
        species = self._follow(rule)
        if species.casefold() == IGNORE:
            self.ignored.add(entry.name)
            return None
        return species

    def _rules_for(self, entry: Entry) -> list[Rule]:
        """The most specific first: for the name as given, without authors, without the subspecies, for its class."""
        name = None if entry.verbatim else parse_name(entry.name)
        spellings = [entry.name, *([name.canonical, name.binomial] if name else []), self.own_class(entry) or ""]
        return [self._rules[key] for key in map(rule_key, spellings) if key in self._rules]

    def _follow(self, first: Rule) -> str:
        """A rule's species may itself be mapped. Rules that form a ring, as for two swapped folders, go one step."""
        chain = [first]
        while True:
            species = self._destination(chain[-1])
            following = self._rules.get(rule_key(species))
            if not following or not following.species or following == chain[-1]:
                self.used_rules.update(chain)
                return species
            if following in chain:
                self.used_rules.add(first)
                return self._destination(first)
            chain.append(following)

    def _destination(self, rule: Rule) -> str:
        written, name = self._as_written(rule.species), parse_name(rule.species)
        if written in self.kept_apart or not name:
            return written
        return self._resolved(name, subspecies=True) or written

    def _resolved(self, name: Name, subspecies: bool) -> str | None:
        known = self._resolutions.get(name.binomial)
        return known and (f"{known.species} {name.subspecies}" if subspecies and name.subspecies else known.species)

    def _taxon_of(self, text: str) -> str:
        name = parse_name(text)
        return (self._resolved(name, subspecies=False) or name.binomial) if name else rule_key(text)

    def _as_written(self, text: str) -> str:
        name = parse_name(text)
        return name.canonical if name and (not name.doubtful or name.binomial in self._resolutions) else text

    def _describe(self, species: str, members: list[Entry], by_species: Mapping[str, Resolution]) -> Resolution:
        name = parse_name(species)
        resolved = by_species.get(name.binomial) if name else None
        genus = tidy(species).partition(" ")[0].capitalize()
        if resolved is None:
            lineage = genus_lineage(genus) or Lineage(genus=genus if name and not name.doubtful else None)
            resolved = Resolution(species, lineage, BY_TABLE if lineage.family else BY_USER, now())
        elif name and name.binomial != resolved.species:  # kept under a name that is not the accepted one
            resolved = resolved._replace(lineage=resolved.lineage._replace(genus=name.genus))
        rules = [self._rules.get(rule_key(species)), *(rule for entry in members for rule in self._rules_for(entry))]
        rules = [rule for rule in [*rules, self._rules.get(rule_key(genus))] if rule and any(rule.lineage)]
        self.used_rules.update(filter(None, rules))
        own = [rule.lineage for rule in rules if rule] + [self._own_ranks(entry, species) for entry in members]
        lineage = reduce(Lineage.filled_from, [*own, resolved.lineage])
        return Resolution(
            species, lineage, resolved.resolved_by if lineage == resolved.lineage else BY_USER, resolved.resolved_at
        )

    def _own_ranks(self, entry: Entry, species: str) -> Lineage:
        name, own = parse_name(entry.name), self.own_class(entry)
        if entry.verbatim or not name:
            return entry.lineage
        if own and own != species and name.genus != species.split()[0] and not same_epithet(own, species):
            return Lineage()  # the map has moved it to another animal
        # A genus that only repeats the name's first word follows the name when that changes.
        return entry.lineage._replace(genus=None) if entry.lineage.genus == name.genus else entry.lineage
