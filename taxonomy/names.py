"""Latin names as people write them. GBIF's parser reads the grammar; this file first undoes what it would misread."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from taxonomy.genera import genus_lineage

MAX_NAME_LENGTH = 300

_NUMBERING = re.compile(r"^(?:[-*•#]\s*)?(?:\(?\d+(?:\.\d+)*[a-z]?\b[\s.,:)\-]*|\d+(?=[A-Z]))?")
_PUNCTUATION = str.maketrans(
    {"_": " ", "*": " ", "æ": "ae", "œ": "oe", "Æ": "Ae", "Ø": "O", "ø": "o", "Ł": "L", "ł": "l"}
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")
    | dict.fromkeys('\u00ad\u200b\u200c\u200d\ufeff"\u201c\u201d')
)
_ITALICS = re.compile(r"</?(?:i|em|b)>")
_HEAD = re.compile(r"(?P<genus>[A-Za-z]+) ?(?:\([A-Za-z. ]+\) ?| )(?P<epithet>[A-Za-z0-9-]+)(?P<rest>.*)")
_BINOMIAL = re.compile(r"[A-Z][a-z]+ (?:\d+-)?[a-z][a-z-]*[a-z]")
_JOINED = re.compile(r"^([A-Z][a-z]+|[a-z]+)[-.+]([a-z]{2,}(?:-[a-z]+)?|[a-z]-[a-z]+)$")  # vanessa-cardui
_LETTER_EPITHET = re.compile(r"^(\S+ [a-z]) (album|aureum|nigrum|rubrum)\b", re.IGNORECASE)  # Polygonia_c_album
_CITATION = re.compile(r"\s*(?:\S+ (?:&|et|and) )?\S+,? \d{4}\b.*| \w{1,4}\.$")  # found by its year, in any case
_YEAR = re.compile(r",? ?\[?\d{4}")
_SUBSPECIES_MARK = re.compile(r" (?:ssp|subsp)\b\.? ?([a-z-]+)", re.IGNORECASE)
_FORM = re.compile(r" (?:f|forma?|var|ab)\b.*|[^\x00-\x7f]")  # with it go sex signs and other scripts
_NOT_ONE_SPECIES = re.compile(
    r"[?\u00d7]| [x+] |[a-z] [a-z]+ or |\b(?:cf|aff|nr|agg|complex|group|hybrid)\b", re.IGNORECASE
)
_BRACKETED = re.compile(r"\(([^()]*)\)")
_LEADING_SCRIPT = re.compile(r"^[^\x00-\x7f]{2,}[^A-Za-z]*(?=[A-Z])")  # a vernacular name in another script
_SECOND_NAME = re.compile(r"(?:[,;&]| and) ?([A-Z][a-z]+) [a-z]{2}")
_LATIN_ENDING = re.compile(r"(?:[aeio]|[aeiuy]s|os|ns|ps|um|on|[aeiy]x)$")
_NO_EPITHET = frozenset({"sp", "spp", "spec", "species", "indet", "unknown"})
# Sex, stage and view, which often follow a name and are no subspecies.
_REMARKS = frozenset(
    {"male", "female", "adult", "imago", "larva", "larvae", "pupa", "egg", "eggs", "dorsal", "ventral"}
    | {"upperside", "underside", "photos", "images", "copy"}
)
# Words of vernacular names, titles and folder names. None is a genus or an epithet.
_ENGLISH = _REMARKS | frozenset(
    """admiral aphid beetle beetles black blue borer brown bug butterflies butterfly caterpillar checklist cloak common
    copper damselfly data dragonfly emperor files fly folder for fritillary from green hairstreak heath in insects lady
    ladybird large leaf list longwing mite moth moths new of orange other peacock pictures red ringlet roller scarce set
    skipper small species swallowtail table the tip to tortoiseshell total weevil white wood worm
    yellow""".split()  # noqa: SIM905
)


class Name(NamedTuple):
    genus: str
    epithet: str
    subspecies: str | None = None
    doubtful: bool = False  # it may be a vernacular name: only a service can vouch for it

    @property
    def binomial(self) -> str:
        return f"{self.genus} {self.epithet}"

    @property
    def canonical(self) -> str:
        return f"{self.binomial} {self.subspecies}" if self.subspecies else self.binomial


@lru_cache(maxsize=1 << 18)
def parse_name(text: str) -> Name | None:
    """None unless the text names one species: not for a genus, a hybrid, an aggregate or a 'cf.'."""
    if len(text) > MAX_NAME_LENGTH:
        return None
    plain = _LEADING_SCRIPT.sub("", tidy(text))
    if _NOT_ONE_SPECIES.search(plain) or any(map(genus_lineage, _SECOND_NAME.findall(plain))):
        return None
    name = _parse(plain)
    if not (name and genus_lineage(name.genus)) and (aside := _BRACKETED.search(plain)):
        inner = _parse(aside[1])  # Painted Lady (Vanessa cardui)
        if inner and not inner.doubtful and (not name or name.doubtful or genus_lineage(inner.genus)):
            return inner
    return name


def _parse(plain: str) -> Name | None:
    import nameparser

    head = _HEAD.fullmatch(_LETTER_EPITHET.sub(r"\1-\2", _JOINED.sub(r"\1 \2", plain)))
    if not head or "/" in _BRACKETED.sub("", plain):
        return None
    genus, epithet, rest = head["genus"], head["epithet"], head["rest"]
    if epithet.lower() in _NO_EPITHET or (epithet.istitle() and _YEAR.match(rest)):  # Papilio Linnaeus, 1758
        return None
    conventional = genus.istitle() and epithet.islower()
    marked = _SUBSPECIES_MARK.search(rest)
    rest = f" {marked[1].lower()}" if marked else _FORM.sub("", rest if conventional else rest.lower())
    try:
        parsed = nameparser.parse(f"{genus.capitalize()} {epithet.lower()}{_CITATION.sub('', rest)}", code="ZOOLOGICAL")
    except nameparser.UnparsableNameError:
        return None
    if not isinstance(parsed, nameparser.ParsedName) or not parsed.genus or not parsed.specific_epithet:
        return None
    if not _BINOMIAL.fullmatch(f"{parsed.genus} {parsed.specific_epithet}"):
        return None
    third = parsed.infraspecific_epithet if parsed.rank == "SUBSPECIES" else None
    name = Name(parsed.genus, parsed.specific_epithet, None if third in _ENGLISH else third)
    return name._replace(doubtful=not _looks_latin(name, third, conventional))


def _looks_latin(name: Name, third_word: str | None, conventional: bool) -> bool:
    if name.epithet in _ENGLISH or name.genus.lower() in _ENGLISH:
        return False
    if genus_lineage(name.genus) or (conventional and third_word in (None, *_REMARKS)):
        return True
    return all(_LATIN_ENDING.search(word) and word not in _ENGLISH for word in (name.epithet, third_word) if word)


def tidy(text: str) -> str:
    """Without numbering, underscores, accents and stray spaces."""
    letters = unicodedata.normalize("NFKD", _ITALICS.sub("", text).translate(_PUNCTUATION))
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _NUMBERING.sub("", " ".join(unaccented.split())).strip()


def same_epithet(one: str, other: str) -> bool:
    """Whether two binomials differ only as a move to another genus makes them: in the genus and the gender ending."""
    stems = {re.sub(r"(?:us|um|is|a|e)$", "", name.split()[-1]) for name in (one, other)}
    return len(stems) == 1
