"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str | int | None]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    body = (line(f"{cell:,}" if isinstance(cell, int) else escaped(cell or "") for cell in row) for row in rows)
    return "\n".join([line(header), "|" + "---|" * len(header), *body])
