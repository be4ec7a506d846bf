"""What every source produces: one `Record` for each photo that it lists."""

import hashlib
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

LIFE_STAGES = {
    "adult": "adult|adults|imago|imagines|teneral",
    "larva": "larva|larvae|larval|caterpillar",
    "nymph": "nymph|nymphs|naiad",
    "pupa": "pupa|pupae|chrysalis|cocoon",
    "egg": "egg|eggs|ovum|ova",
}
SEXES = {"male": "male", "m": "male", "♂": "male", "female": "female", "f": "female", "♀": "female"}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "undetermined"})


class Record(NamedTuple):
    """The fields are columns of the catalog's `records` table."""

    record_id: str
    given_name: str
    source: str
    source_ref: str
    page_url: str | None = None
    dataset_key: str | None = None
    label_basis: str | None = None
    setting: str | None = None
    observation_id: str | None = None
    observer: str | None = None
    license: str | None = None
    attribution: str | None = None
    life_stage: str | None = None
    sex: str | None = None
    given_split: str | None = None
    license_checked: bool = True


def digest(*parts: str | None) -> str:
    """The end of a record's id, from the facts that make it that record in any workspace."""
    return hashlib.sha256("\x1f".join(part or "" for part in parts).encode(errors="replace")).hexdigest()[:20]


def known(text: object) -> str | None:
    """None for the ways of writing that there is no value."""
    stripped = "" if text is None else str(text).strip()
    return None if stripped.lower() in NO_VALUE else stripped


@lru_cache(maxsize=256)
def life_stage(text: str | None) -> str | None:
    if not (text := known(text)):
        return None
    stages = (stage for stage, words in LIFE_STAGES.items() if re.search(rf"\b({words})\b", text.lower()))
    return next(stages, text.lower())


def suits_life_stage(stage: str | None, wanted: str) -> bool:
    """Most photos of adults are not marked as such, so 'adult' drops only what is marked as something else."""
    if wanted == "adult":
        return stage == "adult" or stage not in (*LIFE_STAGES, "juvenile", "subimago", "immature")
    return wanted in (stage, "any")


@lru_cache(maxsize=256)
def sex(text: str | None) -> str | None:
    return SEXES.get(unicodedata.normalize("NFKC", text or "").strip(" .").lower())


def credit(author: str | None, license: str | None) -> str | None:
    return f"{author} ({license})" if author and license else author
