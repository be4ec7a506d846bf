"""The shipped genus table: lineages for when no service can be asked."""

import tomllib
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from taxonomy.lineage import Lineage


def genus_lineage(genus: str) -> Lineage | None:
    return lineages().get(genus)


@cache
def similar_genera(genus: str) -> tuple[str, ...]:
    near = [
        other for other in lineages() if other[:2] == genus[:2] or other[-3:] == genus[-3:]
    ]  # a slip spares one end
    return tuple(get_close_matches(genus, near, n=2, cutoff=0.82))


def broad_name(binomial: str) -> str:
    """The name in the broadest genus in use, which 'Inachis io' and 'Aglais io' share."""
    genus, _, epithet = binomial.partition(" ")
    return f"{_broad_genera().get(genus, genus)} {epithet}"


@cache
def lineages() -> dict[str, Lineage]:
    return {
        genus: Lineage(ranks["order"], ranks["suborder"], ranks.get("infraorder"), family, subfamily, genus)
        for family, ranks in _table()["families"].items()
        for subfamily, genera in ranks["subfamilies"].items()
        for genus in genera.split()
    }


@cache
def _broad_genera() -> dict[str, str]:
    return {genus: broad for broad, genera in _table()["united"].items() for genus in genera.split()}


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((files("taxonomy") / "genera.toml").read_text(encoding="utf-8"))
