"""The classes as an indented tree of text."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pipeline.naming.notices import printable
from pipeline.stages.taxonomy import Taxon
from taxonomy.names import parse_name

LEVELS = ("order", "family", "subfamily", "genus")


def draw_tree(taxa: Sequence[Taxon]) -> str:
    return "\n".join(map(printable, _lines(taxa, 0)))


def _lines(taxa: Sequence[Taxon], depth: int) -> Iterator[str]:
    indent = "  " * depth
    if depth == len(LEVELS):
        yield from (indent + _leaf(taxon) for taxon in taxa)
        return
    rank = LEVELS[depth]
    ordered = sorted(taxa, key=lambda taxon: (getattr(taxon, rank) is None, getattr(taxon, rank)))
    for name, members in groupby(ordered, key=lambda taxon: getattr(taxon, rank)):
        group = list(members)
        yield f"{indent}{name or f'No {rank}'} ({len(group):,})"
        yield from _lines(group, depth + 1)


def _leaf(taxon: Taxon) -> str:
    """With the names that it was given under, where they differ by more than their form."""
    given = {name.canonical if (name := parse_name(text)) and not name.doubtful else text for text in taxon.given_names}
    others = sorted(given - {taxon.species})
    return f"{taxon.species}  (given as {', '.join(others)})" if others else taxon.species
