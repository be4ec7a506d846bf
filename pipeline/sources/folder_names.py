"""The species, and any higher ranks, that the folders above a photo give."""

import re
from collections.abc import Sequence

from pipeline.sources.record import SPLITS
from taxonomy.checklists import Entry
from taxonomy.genera import genus_lineage
from taxonomy.lineage import Lineage
from taxonomy.names import parse_name, tidy

_LATIN_ENDING = re.compile(r"([aeiox]|[aeiouynp]s|um|on|[aeo]r)$")
_RANK_ENDINGS = {"family": "idae", "subfamily": "inae"}
_ORDERS = frozenset(
    {"lepidoptera", "coleoptera", "odonata", "diptera", "hymenoptera", "hemiptera", "orthoptera", "neuroptera"}
)


def latin_entry(root: Sequence[str], below: Sequence[str]) -> Entry | None:
    """`root` is the path of the folder that was given, and `below` the folders from there down to the photo."""
    below = [folder for folder in below if folder.lower() not in SPLITS]
    folders = ["", "", *root[-3:], *below]
    given = len(folders) - len(below) - 1
    candidates = []
    for depth in range(given, len(folders)):
        folder, parent = folders[depth], tidy(folders[depth - 1])
        joined = [f"{parent} {tidy(folder)}"] if parent.isalpha() and tidy(folder).islower() else []  # Vanessa/cardui
        for text in (folder, *joined):
            if not (name := parse_name(text)):
                continue
            # "Summer holiday" and "upper side" read as binomials too, and would merge the species in or above them.
            certain = bool(genus_lineage(name.genus)) or (text is folder and name.genus == parent.capitalize())
            plausible = not name.doubtful and (
                bool(_lineage(folders[depth - 2 : depth]).family)
                or (
                    bool(_LATIN_ENDING.search(name.epithet))
                    and tidy(text).startswith(name.binomial)
                    and (depth > given or not below if text is folder else depth > given + 1)
                )
            )
            if certain or plausible:
                candidates.append((certain, text is folder, depth, text))
    if not candidates:
        return None
    *_, depth, text = max(candidates)
    return Entry(text, _lineage(folders[max(given - 1, 0) : depth]))


def label(below: Sequence[str]) -> str:
    """For folders with no Latin name. The whole path, so that Monarch/2019 and Peacock/2019 stay apart."""
    return "/".join(folder for folder in below if folder.lower() not in SPLITS)


def _lineage(folders: Sequence[str]) -> Lineage:
    ranks: dict[str, str] = {}
    for word in (tidy(folder).lower() for folder in folders):
        ranks |= {rank: word for rank, ending in _RANK_ENDINGS.items() if word.isalpha() and word.endswith(ending)}
        if word in _ORDERS:
            ranks["order"] = word
    return Lineage.from_user(ranks)
