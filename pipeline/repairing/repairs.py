"""The account of a repair, and the one way in which it replaces a file."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from manifests.atomic import replacing
from pipeline.console import counted

DAMAGED_FOLDER = "damaged"


@dataclass(frozen=True)
class Repairs:
    """All paths are relative to the workspace."""

    mended: dict[str, list[str]] = field(default_factory=dict)  # by what was done
    unmended: dict[str, str] = field(default_factory=dict)  # why, for each photo or crop
    set_aside: list[str] = field(default_factory=list)

    def note(self, done: str, path: str) -> None:
        self.mended.setdefault(done, []).append(path)
        self.unmended.pop(path, None)

    def put_back(self, root: Path, path: str, contents: bytes, done: str) -> None:
        with replacing(root / path) as partial:
            partial.write_bytes(contents)
            self.move_aside(root, path)
        self.note(done, path)

    def move_aside(self, root: Path, path: str) -> None:
        """A file that only looks damaged may be one that somebody edited, so it is kept."""
        if not (root / path).exists() or not (root / path).stat().st_size:
            return
        first = root / DAMAGED_FOLDER / path
        places = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
        place = next(place for place in places if not place.exists())
        place.parent.mkdir(parents=True, exist_ok=True)
        (root / path).rename(place)
        self.set_aside.append(place.relative_to(root).as_posix())

    def lines(self) -> list[str]:
        lines = [f"{done}: {len(paths):,}." for done, paths in self.mended.items()]
        if self.set_aside:
            lines.append(f"Kept {counted(len(self.set_aside), 'replaced file')} in {DAMAGED_FOLDER}/.")
        return lines or ["Nothing was repaired."]
