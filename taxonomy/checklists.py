"""Lists of species: which column holds the names, and what else the user says about them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from taxonomy.errors import UserError
from taxonomy.formats import heading_key
from taxonomy.genera import genus_lineage, similar_genera
from taxonomy.lineage import PLACEHOLDERS, RANKS, Lineage
from taxonomy.names import parse_name, tidy
from taxonomy.tables import Table, read_table

MAX_NAMES = 100_000

LATIN_HEADINGS = (
    *("scientific name", "scientific names", "latin name", "latin names", "binomial", "canonical name", "taxon name"),
    *("species name", "species", "taxon", "wissenschaftlicher name", "nom scientifique", "nombre científico"),
    *("latin", "art", "artname", "espèce", "especie", "soort", "学名"),
)
LABEL_HEADINGS = ("class name", "label", "class")
NAME_HEADINGS = (*LATIN_HEADINGS, "name", "names", *LABEL_HEADINGS)
EPITHET_HEADINGS = ("specific epithet", "species epithet", "epithet", "species")
SUBSPECIES_HEADINGS = ("infraspecific epithet", "subspecies")
HEADINGS = (*NAME_HEADINGS, *EPITHET_HEADINGS, *SUBSPECIES_HEADINGS, *RANKS)


@dataclass(frozen=True)
class Entry:
    """A name as the user gave it."""

    name: str
    lineage: Lineage = field(default_factory=Lineage)  # the user's own ranks, which outrank any service's
    verbatim: bool = False  # a class as it stands, Latin or not, such as a benchmark's label


def read_checklist(path: Path) -> list[Entry]:
    """Each name once, in the file's order."""
    table = read_table(path, HEADINGS)
    columns = NameColumns.find(table)
    rows = (cells for _, cells in table.rows() if not cells[0].startswith("#") or cells[0][1:].isdigit())
    if not any(table.columns) and _is_run_on(table):
        found = (Entry(cell) for cells in rows for cell in cells if cell)
    elif columns:
        if not any(table.columns) and path.suffix.lower() != ".txt" and _is_header(next(table.rows())[1], columns):
            next(rows, None)
        found = (entry for cells in rows if (entry := columns.entry(cells)))
    else:
        raise UserError(
            f"{path} has no column of species names. Head one 'species', or two 'genus' and 'epithet', "
            "or write one Latin name per line."
        )
    entries: dict[str, Entry] = {}
    for entry in found:
        entries.setdefault(entry.name, entry)
        if len(entries) > MAX_NAMES:
            raise UserError(f"{path} has more than {MAX_NAMES:,} names, which is the limit.")
    if not entries:
        raise UserError(f"{path} has a header, but no names under it.")
    return list(entries.values())


class NameColumns:
    """Where a table keeps its names and lineages."""

    def __init__(self, table: Table, parts: list[int]) -> None:
        self._parts = parts  # the name, or its genus and epithet
        self._subspecies = table.find(*SUBSPECIES_HEADINGS)
        self._ranks = {rank: column for rank in RANKS if (column := table.find(rank)) is not None}
        self._read = [*parts, *self._ranks.values(), *([] if self._subspecies is None else [self._subspecies])]
        self._entries: dict[tuple[str, ...], Entry | None] = {}

    @classmethod
    def find(cls, table: Table) -> "NameColumns | None":
        """By heading, where the cells bear it out: 'name' may hold vernacular names, and 'species' only epithets."""
        sample = table.sample

        def latin(parts: list[int]) -> float:
            return sum(_latinity(_joined([cells[part] for part in parts])) for cells in sample)

        def headed(headings: tuple[str, ...]) -> list[list[int]]:
            return [[column] for heading in headings if (column := table.find(heading)) is not None]

        genus, width = table.find("genus"), len(table.columns)
        filled = [column for column, cells in enumerate(zip(*sample, strict=True)) if any(cells)]
        pairs = [] if genus is None else [[genus, *epithet] for epithet in headed(EPITHET_HEADINGS)]
        if not any(table.columns):
            pairs = [[column, column + 1] for column in filled if column + 1 < width and _one_word_each(sample, column)]
        named = headed(LATIN_HEADINGS) + pairs + headed(NAME_HEADINGS)
        others = [[column] for column in filled if not _is_aside(table.columns[column])]
        scores = [(latin(parts), parts) for parts in named + others]
        best = max((score for score, _ in scores), default=0)
        if best > len(sample) / 4 or (best and width == 1):
            return cls(table, next(parts for score, parts in scores if score >= 0.6 * best))
        # No Latin anywhere: a benchmark's labels, or names for the name map.
        labels = pairs + headed(LATIN_HEADINGS + LABEL_HEADINGS) if any(table.columns) else []
        return cls(table, labels[0]) if labels else None

    def entry(self, cells: list[str]) -> Entry | None:
        """None for a row without a name."""
        key = tuple([cells[column] for column in self._read])
        if key not in self._entries:
            name = _joined([cells[part] for part in self._parts])
            if name and self._subspecies is not None:
                name = _with_subspecies(name, cells[self._subspecies])
            lineage = Lineage.from_user({rank: cells[column] for rank, column in self._ranks.items()})
            self._entries[key] = Entry(name, lineage) if name else None
        return self._entries[key]


def _joined(parts: list[str]) -> str:
    words = [" ".join(part.split()) for part in parts if part.casefold() not in PLACEHOLDERS]
    if len(words) == 2 and " " in tidy(words[1]) and words[1][0].isupper() and parse_name(words[1]):
        return words[1]  # the whole name, beside a genus column
    return " ".join(words)


def _with_subspecies(name: str, subspecies: str) -> str:
    parsed = parse_name(name)
    if not parsed or parsed.subspecies or subspecies.casefold() in PLACEHOLDERS:
        return name
    return subspecies if subspecies.startswith(parsed.binomial) else f"{parsed.binomial} {subspecies}"


def _latinity(text: str) -> float:
    name = parse_name(text)
    if not name or name.doubtful or re.search(r"\w\.(?:jpe?g|png|tiff?|webp|heic|avif)$", text, re.IGNORECASE):
        return 0
    if genus_lineage(name.genus):
        return 1
    return 0 if name.epithet.title() in text else 0.8  # Anna Rossi


def _one_word_each(sample: list[list[str]], column: int) -> bool:
    """Whether a column and the next look like a genus and its epithet."""
    return sum(cells[column].isalpha() and cells[column + 1].islower() for cells in sample) > len(sample) / 2


def _is_aside(heading: str) -> bool:
    """Columns that may hold Latin-looking words, but not the animal's name."""
    key = heading_key(heading)
    if re.search("host|plant|food|common|vernacular|file|synonym", key):
        return True
    return bool(key) and not re.search("species|name|nom|tax", key)


def _is_header(cells: list[str], columns: NameColumns) -> bool:
    """A first row in words that are not known here. One that may be an attempt at a name is kept, to be reported."""
    entry = columns.entry(cells)
    if not entry or cells[0].startswith("#") or _latinity(entry.name):
        return False
    genus = tidy(entry.name).partition(" ")[0].capitalize()
    return not (genus_lineage(genus) or similar_genera(genus) or re.search(r"\d|\bspp?\b|i[dn]ae$", entry.name))


def _is_run_on(table: Table) -> bool:
    """'Vanessa cardui, Pieris rapae, ...': several names to a line."""
    rows = table.sample
    scores = [_latinity(cell) for cells in rows for cell in cells if cell]
    return sum(scores) > (1 if len(rows) == 1 else 0.9 * len(scores))
