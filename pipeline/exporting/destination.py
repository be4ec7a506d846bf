"""The folder of an export. Nothing that is there is overwritten, and an export that fails leaves nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from pipeline.workspace import exclusive
from taxonomy.errors import UserError

UNFINISHED = ".unfinished-export"


def unused_folder(parent: Path, name: str) -> Path:
    folders = (parent / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(filter(_is_free, folders))


def require_free(folder: Path) -> None:
    if not _is_free(folder):
        if any((folder / UNFINISHED).glob("contents/*")):
            raise UserError(
                f"{folder} holds an export that was cut short. Delete it, or name another folder with --to."
            )
        raise UserError(
            f"{folder} is {'not empty' if folder.is_dir() else 'a file'}, and an export overwrites nothing. "
            "Name a new or empty folder with --to."
        )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder inside, whose contents move up at the end. So `folder` may be a disk's root, or '.'."""
    new, unfinished = not folder.exists(), folder / UNFINISHED
    unfinished.mkdir(parents=True, exist_ok=True)
    contents, mine = unfinished / "contents", False
    try:
        with exclusive(unfinished):
            mine = True
            require_free(folder)
            shutil.rmtree(contents, ignore_errors=True)  # of an export that was killed
            contents.mkdir()
            yield contents
            _move_up(contents, folder)
    finally:
        if mine:
            shutil.rmtree(unfinished, ignore_errors=True)
        if new:
            with suppress(OSError):  # it is filled
                folder.rmdir()


def _move_up(contents: Path, folder: Path) -> None:
    """All or none, since half an export would pass for a whole one."""
    entries = list(contents.iterdir())
    try:
        for entry in entries:
            entry.rename(folder / entry.name)
    except BaseException:
        for entry in entries:
            if not entry.exists():
                (folder / entry.name).rename(entry)
        raise


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and all(entry.name == UNFINISHED for entry in folder.iterdir()))
