"""Which files under a folder are photos."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.workspace import CATALOG_FILE, SETTINGS_FILE

PHOTO_SUFFIXES = frozenset("jpg jpeg jpe jfif png webp tif tiff avif heic heif hif gif bmp".split())  # noqa: SIM905
# Most of these begin like a TIFF file, and would open as their own thumbnail.
RAW_SUFFIXES = frozenset("arw cr2 cr3 dng nef nrw orf pef raf raw rw2 sr2 srw".split())  # noqa: SIM905
SYSTEM_NAMES = frozenset(
    {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found", "thumbs.db", "desktop.ini"}
)
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(avi[fs]|hei[cxms]|mif1)", re.DOTALL
)


class File(NamedTuple):
    path: str
    relative: str  # from the folder, with forward slashes
    stamp: str  # changes whenever the file does
    size: int = 0


@dataclass
class Contents:
    photos: list[File] = field(default_factory=list)
    others: list[File] = field(default_factory=list)
    raw: int = 0


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def walk(root: Path) -> Contents:
    """In a fixed order, following links, and without hidden files or any workspace."""
    contents = Contents()
    _enter(str(root), "", contents, frozenset())
    return contents


def _enter(folder: str, prefix: str, contents: Contents, above: frozenset[str]) -> None:
    real = os.path.realpath(folder)
    if real in above:  # a link to a folder that holds it
        return
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if CATALOG_FILE in entries and (SETTINGS_FILE in entries or "manifests" in entries):
        return
    for name, entry in sorted(entries.items()):
        if name.startswith((".", "~$")) or name.lower() in SYSTEM_NAMES:
            continue
        suffix = name.rpartition(".")[2].lower()
        if entry.is_dir():
            _enter(entry.path, f"{prefix}{name}/", contents, above | {real})
        elif suffix in RAW_SUFFIXES:
            contents.raw += 1
        elif entry.is_file():
            is_photo = suffix in PHOTO_SUFFIXES or _starts_like_a_photo(entry.path)
            status = entry.stat()
            file = File(entry.path, prefix + name, stamp_of(status), status.st_size)
            (contents.photos if is_photo else contents.others).append(file)
        elif entry.is_symlink() and suffix in PHOTO_SUFFIXES:  # a broken link gets a row with its reason
            contents.photos.append(File(entry.path, prefix + name, "broken link"))


def _starts_like_a_photo(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            return bool(_SIGNATURE.match(file.read(16)))
    except PermissionError:
        return False
