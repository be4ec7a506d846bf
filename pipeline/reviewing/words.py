"""What the words that people type in tags and spreadsheet cells mean."""

from pipeline.reviewing.decisions import LIFE_STAGES, SEXES
from pipeline.reviewing.species import SpeciesNames

UNDO = "undo"
NOT_A_DUPLICATE = "not a duplicate"
ACTIONS = {
    **dict.fromkeys(["accept", "accepted"], "accept"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
    **dict.fromkeys(["unidentifiable", "cannot tell", "cannot be told to species"], "unidentifiable"),
}
MEANINGS = {
    **{word: {"action": action} for word, action in ACTIONS.items()},
    **{word: {"sex": word} for word in SEXES if word != "unknown"},
    **{word: {"life_stage": word} for word in LIFE_STAGES if word != "unknown"},
    **{word: {"command": word} for word in (UNDO, NOT_A_DUPLICATE)},
}


def plain(text: str) -> str:
    return " ".join(text.lower().replace("-", " ").replace("_", " ").split())


def meaning_of(tag: str, names: SpeciesNames) -> dict[str, str] | None:
    """Fields of a Change, or a command."""
    if meaning := MEANINGS.get(plain(tag)):
        return dict(meaning)
    return {"action": "accept", "given_name": names.given_name(tag)} if tag in names else None
