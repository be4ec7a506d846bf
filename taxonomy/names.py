"""Latin names as people write them. GBIF's parser reads the grammar; this file first undoes what it would misread."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

MAX_NAME_LENGTH = 300

_NUMBERING = re.compile(r"^(?:[-*•#]\s*)?(?:\(?\d+(?:\.\d+)*[a-z]?\b[\s.,:)\-]*|\d+(?=[A-Z]))?")
_PUNCTUATION = str.maketrans(
    {"_": " ", "*": " ", "æ": "ae", "œ": "oe"}
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")
    | dict.fromkeys('\u00ad\u200b\u200c\u200d\ufeff"\u201c\u201d')
)
_HEAD = re.compile(r"(?P<genus>[A-Za-z]+) ?(?:\([A-Za-z. ]+\) ?| )(?P<epithet>[A-Za-z0-9-]+)(?P<rest>.*)")
_JOINED = re.compile(r"^([A-Z][a-z]+|[a-z]+)[-.+]([a-z]{2,}(?:-[a-z]+)?|[a-z]-[a-z]+)$")  # vanessa-cardui
_LETTER_EPITHET = re.compile(r"^(\S+ [a-z]) (album|aureum|nigrum|rubrum)\b", re.IGNORECASE)  # Polygonia_c_album
_CITATION = re.compile(r"\s*(?:\S+ (?:&|et|and) )?\S+,? \d{4}\b.*| \w{1,4}\.$")  # found by its year, in any case
_YEAR = re.compile(r",? ?\[?\d{4}")
_SUBSPECIES_MARK = re.compile(r"^ (?:ssp|subsp)\.? (\w+)", re.IGNORECASE)
_NOT_ONE_SPECIES = re.compile(r"[/?\u00d7]| [x+] |\b(?:cf|aff|nr|agg|complex|group|hybrid|or)\b", re.IGNORECASE)
_LATIN_ENDING = re.compile(r"(?:[aeio]|[aeiuy]s|os|ns|ps|um|on|[aeiy]x)$")
_NO_EPITHET = frozenset({"sp", "spp", "spec", "species", "indet", "unknown"})
# Sex, stage and view, which often follow a name and are no subspecies.
_REMARKS = frozenset(
    {"male", "female", "adult", "imago", "larva", "larvae", "pupa", "egg", "eggs", "dorsal", "ventral"}
    | {"upperside", "underside", "photos", "images", "copy"}
)
# Words that end vernacular names and folder names, and no epithet.
_ENGLISH = _REMARKS | frozenset(
    """admiral aphid argus beetle beetles blue borer brown bug butterflies butterfly caterpillar cloak copper damselfly
    data dragonfly emperor files fly folder fritillary hairstreak heath insects lady ladybird leaf longwing mite moth
    moths orange peacock pictures ringlet roller set skipper swallowtail tip tortoiseshell weevil white wood worm
    yellow""".split()  # noqa: SIM905
)


class Name(NamedTuple):
    genus: str
    epithet: str
    subspecies: str | None = None
    doubtful: bool = False  # it may be a vernacular name: nothing but a known genus or a service can vouch for it

    @property
    def binomial(self) -> str:
        return f"{self.genus} {self.epithet}"

    @property
    def canonical(self) -> str:
        return f"{self.binomial} {self.subspecies}" if self.subspecies else self.binomial


@lru_cache(maxsize=65536)
def parse_name(text: str) -> Name | None:
    """None unless the text names one species: not for a genus, a hybrid, an aggregate or a 'cf.'."""
    import nameparser

    if len(text) > MAX_NAME_LENGTH:
        return None
    plain = _LETTER_EPITHET.sub(r"\1-\2", _JOINED.sub(r"\1 \2", tidy(text)))
    head = _HEAD.fullmatch(plain)
    if not head or _NOT_ONE_SPECIES.search(plain):
        return None
    genus, epithet, rest = head["genus"], head["epithet"], head["rest"]
    if epithet.lower() in _NO_EPITHET or (epithet.istitle() and _YEAR.match(rest)):  # Papilio Linnaeus, 1758
        return None
    conventional = genus.istitle() and epithet.islower()
    rest = _SUBSPECIES_MARK.sub(lambda mark: " " + mark[1].lower(), rest if conventional else rest.lower())
    try:
        parsed = nameparser.parse(f"{genus.capitalize()} {epithet.lower()}{_CITATION.sub('', rest)}", code="ZOOLOGICAL")
    except nameparser.UnparsableNameError:
        return None
    if not isinstance(parsed, nameparser.ParsedName) or not parsed.genus or not parsed.specific_epithet:
        return None
    if len(parsed.genus) < 2 or not re.fullmatch(r"(?:\d+-)?[a-z][a-z-]*[a-z]", parsed.specific_epithet):
        return None
    third = parsed.infraspecific_epithet if parsed.rank == "SUBSPECIES" else None
    subspecies = None if third in _REMARKS else third
    epithets = [parsed.specific_epithet, *filter(None, [subspecies])]
    looks_latin = (conventional and not subspecies) or all(map(_LATIN_ENDING.search, epithets))
    return Name(parsed.genus, epithets[0], subspecies, not looks_latin or not _ENGLISH.isdisjoint(epithets))


def tidy(text: str) -> str:
    """Without numbering, underscores, accents and stray spaces."""
    letters = unicodedata.normalize("NFKD", text.translate(_PUNCTUATION))
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _NUMBERING.sub("", " ".join(unaccented.split())).strip()


def same_epithet(one: str, other: str) -> bool:
    """Whether two binomials differ only as a move to another genus makes them: in the genus and the gender ending."""
    stems = {re.sub(r"(?:us|um|is|a|e)$", "", name.split()[-1]) for name in (one, other)}
    return len(stems) == 1
