"""Licences, as services and people write them, in one spelling: `CC-BY-NC-4.0`, `CC0-1.0`, `public-domain`."""

import re
from collections.abc import Iterable
from functools import lru_cache

PUBLIC_DOMAIN = "public-domain"
RESERVED = "all-rights-reserved"
UNKNOWN = "unknown"

COMMERCIAL = frozenset({"cc0", PUBLIC_DOMAIN, "cc-by", "cc-by-sa"})
OPEN = COMMERCIAL | {"cc-by-nc", "cc-by-nc-sa"}  # a crop is a derivative, which the ND licences forbid sharing
CREATIVE_COMMONS = OPEN | {"cc-by-nd", "cc-by-nc-nd"}
FAMILIES = CREATIVE_COMMONS | {RESERVED, UNKNOWN}
PRESETS = {"commercial": COMMERCIAL, "open": OPEN, "cc": CREATIVE_COMMONS, "any": FAMILIES}

_LONG_FORMS = {
    "creative ?commons( org licenses)?": "cc",
    "attribution": "by",
    "non? ?commercial": "nc",
    "no ?deriv[a-z]*( works)?": "nd",
    "share ?alike": "sa",
}
# With no "cc" before it, "by" is a licence only if nothing else follows: "by Jane Doe" is a credit.
_ATTRIBUTION = re.compile(r"\bcc ?by( ?(nc|nd|sa))*(?![a-z])|^by( (nc|nd|sa|\d\.\d|licen[cs]e|international))*$")
_MAX_LENGTH = 300


@lru_cache(maxsize=4096)
def normalise(text: str | None) -> str | None:
    """Terms that are not recognised stay as they were written."""
    text = (text or "").strip()
    words = " ".join(re.findall(r"\d\.\d|[a-z]+|\d+", re.sub(r"(\d)_(\d)", r"\1.\2", text.lower())))
    if words in ("", UNKNOWN, "unspecified", "na", "n a", "none", "null"):
        return None
    if "all rights reserved" in words or words == "c":
        return RESERVED
    for long_form, short_form in _LONG_FORMS.items():
        words = re.sub(long_form, short_form, words)
    if match := _ATTRIBUTION.search(words):
        rest = words[match.start() :]
        terms = [term for term in ("nc", "nd", "sa") if term in match[0] or term in rest.split()]
        return "-".join(["CC", "BY", *terms[: 1 + ("nc" in terms)], *re.findall(r"\d\.\d", rest)[:1]]).upper()
    if re.search(r"\bcc ?(0|zero)\b|publicdomain zero", words):
        return "CC0-1.0"
    if re.search(r"^(pdm?|public domain)\b|publicdomain\b|^no known copyright", words):
        return PUBLIC_DOMAIN
    return text[:_MAX_LENGTH]


@lru_cache(maxsize=4096)
def family(license: str | None) -> str:
    """A normalised licence without its version, in lower case: one of `FAMILIES`."""
    name = re.sub(r"-\d\.\d$", "", (license or "").lower())
    return name if name in FAMILIES else UNKNOWN


def allowed_families(choices: Iterable[str]) -> frozenset[str]:
    allowed: set[str] = set()
    for choice in choices:
        name = family(normalise(choice))
        if choice not in PRESETS and name == UNKNOWN != choice:
            raise ValueError(f"unknown licence '{choice}'. Known: {', '.join([*PRESETS, *sorted(FAMILIES)])}.")
        allowed |= PRESETS.get(choice, {name})
    return frozenset(allowed)


def narrowest_preset(families: Iterable[str]) -> str:
    """The value of --allow-licenses that admits all of these."""
    wanted = set(families)
    return next(name for name, admitted in PRESETS.items() if wanted <= admitted)


@lru_cache(maxsize=4096)
def deed(license: str | None) -> str | None:
    """The address of the licence's terms, which a credit must give. A licence with no version has none."""
    if license == "CC0-1.0":
        return "https://creativecommons.org/publicdomain/zero/1.0/"
    match = re.fullmatch(r"CC-(BY[A-Z-]*)-(\d\.\d)", license or "")
    return f"https://creativecommons.org/licenses/{match[1].lower()}/{match[2]}/" if match else None
