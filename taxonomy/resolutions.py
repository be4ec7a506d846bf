"""What each binomial stands for: by the services' answers, or else by the genus table."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from taxonomy.genera import broad_name, genus_lineage
from taxonomy.inquiry import Inquiry
from taxonomy.lineage import Lineage
from taxonomy.names import Name

BY_TABLE = "genus table"
BY_NAME = "name alone"
BY_USER = "user"


class Resolution(NamedTuple):
    species: str
    lineage: Lineage
    resolved_by: str
    resolved_at: str

    @property
    def checked(self) -> bool:
        return self.resolved_by not in (BY_TABLE, BY_NAME, BY_USER)


def settle(names: Iterable[Name], fixed: dict[str, Resolution], inquiry: Inquiry) -> dict[str, Resolution]:
    """The fixed resolutions, by binomial, and one for each other name that can have one.

    A new name for a species that is already there joins it, whatever that is called.
    """
    settled = dict(fixed)
    by_concept = {_concept(name, inquiry): known for name, known in sorted(fixed.items(), reverse=True)}
    by_concept |= {known.species: known for known in fixed.values()}
    by_broad_name = {broad_name(name): known for name, known in sorted(fixed.items(), reverse=True)}
    for name in sorted(names, key=lambda name: (not inquiry.verdict(name.binomial), name.binomial)):
        binomial = name.binomial
        fresh = None if binomial in settled and settled[binomial].lineage.family else _resolve(name, inquiry)
        if not fresh:
            continue
        if known := settled.get(binomial):
            if fresh.lineage.family:  # filling a gap changes nothing that was resolved
                settled[binomial] = fresh._replace(
                    species=known.species, lineage=known.lineage.filled_from(fresh.lineage)
                )
            continue
        same = by_concept.get(fresh.species) or (None if fresh.checked else by_broad_name.get(broad_name(binomial)))
        settled[binomial] = by_concept[fresh.species] = same or fresh
        settled.setdefault(settled[binomial].species, settled[binomial])
        by_broad_name.setdefault(broad_name(binomial), settled[binomial])
    return settled


def table_lineage(name: Name) -> Lineage:
    return genus_lineage(name.genus) or Lineage(genus=name.genus)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _resolve(name: Name, inquiry: Inquiry) -> Resolution | None:
    if verdict := inquiry.verdict(name.binomial):
        service, answer = verdict
        species = answer.species or name.binomial
        genus = species.split()[0]
        lineage = Lineage.from_ranks(answer.ranks).filled_from(genus_lineage(genus) or Lineage(genus=genus))
        return Resolution(species, lineage, service, now())
    lineage = table_lineage(name)
    if inquiry.refusal(name.binomial) or name.doubtful:
        return None
    return Resolution(name.binomial, lineage, BY_TABLE if lineage.family else BY_NAME, now())


def _concept(binomial: str, inquiry: Inquiry) -> str:
    verdict = inquiry.verdict(binomial)
    return (verdict and verdict[1].species) or binomial
