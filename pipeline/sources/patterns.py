"""Facts from a file's name, by a pattern such as `{species}_{specimen}_{view}`."""

import re

from pipeline.sources.facts import Facts
from taxonomy.errors import UserError

_TEXT = "[^/]+?"
FIELDS = {
    "species": r"[^\W\d_]+[ _.-][^\W\d_]+(?:[ _-][a-z]+)??",
    "genus": r"[^\W\d_]+",
    "epithet": r"[^\W\d_]+(?:-[a-z]+)??",
    "label": _TEXT,
    "specimen": r"[^/]*?\d[^/]*?",  # as short as holds a digit: too long a number would part a specimen's sides
    "sex": _TEXT,
    "life_stage": _TEXT,
    "observer": _TEXT,
    "view": _TEXT,
}


class NamePattern:
    def __init__(self, text: str) -> None:
        pieces = re.split(r"(\{[^{}]*\}|\*)", re.sub(r"(?i)\.(jpe?g|png|tiff?|webp|hei[cf]|avif|\*)$", "", text))
        fields = [piece[1:-1] for piece in pieces[1::2] if piece != "*"]
        if not fields or len(set(fields)) < len(fields) or not set(fields) <= set(FIELDS):
            raise UserError(
                f"The pattern {text!r} must use some of {', '.join(f'{{{field}}}' for field in FIELDS)}, each once, "
                'and * for anything else. For example: --pattern "{species}_{specimen}_{view}".'
            )
        # A view starts with a letter if it can, so that in 2019_0456_dorsal the specimen is 2019_0456.
        self._readings = [_compile(pieces, r"(?!\d)"), _compile(pieces, "")]
        self._depth = text.count("/") + 1

    def read(self, relative_path: str) -> Facts | None:
        """None if the name does not fit."""
        name = re.sub(r"\.[A-Za-z]\w{1,3}$", "", "/".join(relative_path.split("/")[-self._depth :]))
        for reading in self._readings:
            if match := reading.fullmatch(name):
                facts = match.groupdict()
                if "genus" in facts and "epithet" in facts:
                    facts["species"] = f"{facts['genus']} {facts['epithet']}"
                return facts
        return None


def _compile(pieces: list[str], before_the_rest: str) -> re.Pattern[str]:
    def expression(position: int, piece: str) -> str:
        if position % 2 == 0:
            return re.escape(piece)
        if piece == "*":
            return f"{before_the_rest}[^/]*?"
        field = piece[1:-1]
        return f"{before_the_rest if field == 'view' else ''}(?P<{field}>{FIELDS[field]})"

    return re.compile("".join(expression(position, piece) for position, piece in enumerate(pieces)))
