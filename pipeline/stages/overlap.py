"""`dedup --against`: how much of someone else's set, such as a published test set, is in this dataset."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pipeline.console import counted
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

KINDS = ("exact", "copy", "burst")  # the strongest first
LISTED = 10

# The split is that of the picture, whichever of its copies was cropped.
OUR_SIDE = """
SELECT r.source_ref, n.species,
       (SELECT s.split FROM verdicts other JOIN records USING (record_id) JOIN samples s USING (photo_id)
        WHERE other.duplicate_group = v.duplicate_group)
FROM records r JOIN names n USING (given_name) JOIN verdicts v USING (record_id)
WHERE r.photo_id = ? ORDER BY v.status != 'kept', r.record_id"""


@dataclass(frozen=True)
class SharedPhoto:
    file: str  # in the other set
    kind: str  # one of KINDS
    photo_id: str
    source_ref: str
    species: str
    split: str | None


@dataclass(frozen=True)
class Overlap:
    folder: str
    files: int
    shared: int  # files with at least one pair
    shared_with_train: int
    pairs: list[SharedPhoto]
    unreadable: dict[str, str]  # file: why

    def summary(self) -> str:
        best = {pair.file: pair for pair in reversed(self.pairs)}
        kinds = Counter(pair.kind for pair in best.values())
        text = f"{self.shared:,} of {counted(self.files, 'photo')} in {self.folder} also in this dataset"
        if self.shared:
            text += f": {kinds['exact']:,} exact, {kinds['copy']:,} edited, {kinds['burst']:,} near-identical"
        if any(pair.split for pair in self.pairs):
            text += f"; {self.shared_with_train:,} in train"
        lines = [text + "."]
        for pair in list(reversed(best.values()))[:LISTED]:
            facts = ", ".join(filter(None, [pair.kind, pair.species, pair.split]))
            lines.append(f"  {os.path.relpath(pair.file, self.folder)} = {pair.source_ref} ({facts})")
        if self.shared > LISTED:
            lines.append(f"  and {self.shared - LISTED:,} more; --json lists them all.")
        if self.unreadable:
            file, why = min(self.unreadable.items())
            lines.append(f"{counted(len(self.unreadable), 'file')} could not be compared, such as {file} ({why}).")
        return "\n".join(lines)


def photos_under(folder: Path) -> list[Path]:
    from pipeline.sources.walking import walk

    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. --against takes a folder of photos; unpack an archive first.")
    if not (files := [Path(file.path) for file in walk(folder).photos]):
        raise UserError(f"There are no photos in {folder}. For another workspace, name its photos/ folder.")
    return files


def overlap_with(ws: Workspace, folder: Path, files: list[Path]) -> Overlap:
    from pipeline.matching.overlap import find_overlap
    from pipeline.sources.folder import storable

    found = find_overlap(ws, files)
    pairs = [
        SharedPhoto(storable(str(path)), kind, photo_id, *ws.catalog.execute(OUR_SIDE, [photo_id]).fetchone())
        for path, kinds in found.pairs.items()
        for photo_id, kind in kinds.items()
    ]
    pairs.sort(key=lambda pair: (pair.file, KINDS.index(pair.kind), pair.photo_id))
    in_train = {pair.file for pair in pairs if pair.split == "train"}
    unreadable = {storable(str(path)): why for path, why in found.unreadable.items()}
    return Overlap(storable(str(folder)), len(files), len(found.pairs), len(in_train), pairs, unreadable)
