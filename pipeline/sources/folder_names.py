"""The species, and any higher ranks, that the folders above a photo give."""

from collections.abc import Sequence

from pipeline.sources.record import SPLITS
from taxonomy.checklists import Entry
from taxonomy.genera import genus_lineage
from taxonomy.lineage import Lineage
from taxonomy.names import parse_name, tidy

_RANK_ENDINGS = {"family": "idae", "subfamily": "inae"}
_ORDERS = frozenset(
    {"lepidoptera", "coleoptera", "odonata", "diptera", "hymenoptera", "hemiptera", "orthoptera", "neuroptera"}
)


def latin_entry(root: Sequence[str], below: Sequence[str]) -> Entry | None:
    """`root` is the path of the folder that was given, and `below` the folders from there down to the photo."""
    below = [folder for folder in below if folder.lower() not in SPLITS]
    folders = [*root[-2:], *below]
    candidates = []
    for depth in range(len(folders) - len(below) - 1, len(folders)):
        inside = depth >= len(folders) - len(below)
        folder, parent = folders[depth], tidy(folders[depth - 1]) if depth else ""
        readings = [folder]
        # Vanessa/cardui. Outside the given folder, only a known genus shows that this is what the path means.
        if parent.isalpha() and tidy(folder).islower() and (inside or genus_lineage(parent)):
            readings.append(f"{parent} {tidy(folder)}")
        for text in readings:
            if name := parse_name(text):
                known_genus = bool(genus_lineage(name.genus))
                conventional = not name.doubtful and tidy(text).startswith(name.binomial)
                if known_genus or conventional or (inside and text is folder):
                    candidates.append((known_genus, conventional, text is folder, depth, text))
    if not candidates:
        return None
    known_genus, conventional, _, depth, text = max(candidates)
    if not (known_genus or conventional) and len(below) > 1:
        return None  # "upper side" reads as a binomial, and would merge the species above it
    return Entry(text, _lineage(folders[:depth]))


def label(below: Sequence[str]) -> str:
    """For folders with no Latin name. The whole path, so that Monarch/2019 and Peacock/2019 stay apart."""
    return "/".join(folder for folder in below if folder.lower() not in SPLITS)


def _lineage(folders: Sequence[str]) -> Lineage:
    ranks = {}
    for word in (tidy(folder).lower() for folder in folders):
        ranks |= {rank: word for rank, ending in _RANK_ENDINGS.items() if word.isalpha() and word.endswith(ending)}
        if word in _ORDERS:
            ranks["order"] = word
    return Lineage.from_user(ranks)
