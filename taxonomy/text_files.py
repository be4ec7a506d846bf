"""Opens a text file in whatever encoding it was saved, without holding it in memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from taxonomy.errors import UserError

BLOCK = 1 << 20


def encoding_of(path: Path) -> str:
    """The first that fits the whole file: a byte order mark's, UTF-8, Windows' western one, or a guess."""
    for encoding, errors in _candidates(path):
        try:
            with path.open(encoding=encoding, errors=errors, newline="") as text:
                blocks_with_nul = sum("\0" in block for block in iter(partial(text.read, BLOCK), ""))
        except (UnicodeError, LookupError):
            continue
        if blocks_with_nul:
            break
        return encoding
    raise UserError(f"{path} is not text. Save it as CSV in UTF-8, or give it the extension of its format.")


def open_text(path: Path, encoding: str) -> TextIO:
    text = path.open(encoding=encoding, errors="replace")
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def _candidates(path: Path) -> Iterator[tuple[str, str]]:
    yield "utf-8", "strict"
    from bs4.dammit import EncodingDetector

    with path.open("rb") as file:
        blocks = iter(lambda: file.read(BLOCK) + file.readline(BLOCK), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    detector = EncodingDetector(sample, user_encodings=["utf-8", "windows-1252"])
    yield from ((encoding, "strict") for encoding in detector.encodings)
    yield detector.sniffed_encoding or "utf-8", "replace"
