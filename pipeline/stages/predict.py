"""Predict: finds, crops and names the animals in new photos."""

import glob
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manifests.atomic import is_abandoned
from pipeline.console import counted, progress, say, tallied
from pipeline.predicting.answers import SURE, Prediction, check_sure
from pipeline.predicting.model import open_model
from pipeline.predicting.tables import SUFFIXES, table_rows, write_predictions
from pipeline.workspace import NO_ROOM, WorkspaceLike
from taxonomy.errors import UserError

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class PredictResult:
    model: str
    photos: list[Prediction]  # empty if they were not kept
    output: Path | None
    notes: list[str]
    statuses: dict[str, int]  # of the photos
    named: dict[str, int]  # the animals, by how deeply

    def rows(self) -> list[dict[str, Any]]:
        """The table, ready for `pandas.DataFrame`."""
        return list(table_rows(self.photos))

    def summary(self) -> str:
        animals, photos = sum(self.named.values()), sum(self.statuses.values())
        text = f"predict: {counted(animals, 'animal')} in {counted(photos, 'photo')}, by {self.model}."
        if animals:
            text += f" Named: {tallied(self.named)}."
        if others := {status: count for status, count in self.statuses.items() if status != "named"}:
            text += f" Other photos: {tallied({k.replace('no ', 'with no '): n for k, n in others.items()})}."
        return "\n  ".join([text, *([f"Written to {self.output}"] if self.output else []), *self.notes])


def predict(
    *paths: Place | Iterable[Place],
    workspace: WorkspaceLike = None,
    run: str | None = None,
    model: str | Path | None = None,
    detector: str | Path | None = None,
    sure: float = SURE,
    whole: bool = False,
    quick: bool = False,
    output: str | Path | None = None,
    overwrite: bool = False,
    keep: bool = True,
) -> PredictResult:
    """Names the animals in photos and folders of photos, with the newest finished run, `run`, or an exported `model`.

    An animal's answer is the deepest taxon whose probability reaches `sure`. `output` ends in .csv, .json or .parquet.
    Without `keep` the answers go only there, and memory does not grow with the photos.
    """
    check_sure(sure)
    if not keep and output is None:
        raise UserError("Without `keep`, the answers need an `output` to go to.")
    notes: list[str] = []
    files = _list_files([Path(p).expanduser() for each in paths for p in _listed(each)], notes)
    target = None if output is None else _check_output(Path(output).expanduser(), overwrite)
    opened = open_model(workspace, run, model).choosing(detector, quick)

    from pipeline.predicting.predictor import Predictor

    predictor = Predictor(opened, sure=sure, whole=whole)
    photos: list[Prediction] = []
    statuses, named = Counter[str](), Counter[str]()

    def answers() -> Iterator[Prediction]:
        with progress("Naming", len(files)) as advance:
            for photo in predictor.name_files(files):
                statuses[photo.status] += 1
                named.update(f"to {animal.rank}" if animal.rank else "at no rank" for animal in photo.animals)
                if keep or not photos:  # the first may be needed for the message below
                    photos.append(photo)
                yield photo
                advance(1)
        if statuses.keys() == {"unreadable"}:
            others = f" Nor can {counted(len(files) - 1, 'other')}." if len(files) > 1 else ""
            raise UserError(f"{photos[0].file} cannot be read as a photo ({photos[0].reason}).{others}")

    if target:
        _write(answers(), target)
    else:
        deque(answers(), maxlen=0)
    result = PredictResult(
        opened.name, photos if keep else [], target, notes, dict(statuses), dict(named.most_common())
    )
    say(result.summary())
    return result


def _write(answers: Iterator[Prediction], target: Path) -> None:
    for left in target.parent.glob(f".{glob.escape(target.name)}.*"):  # half a table, by a command that was killed
        if is_abandoned(left):
            left.unlink(missing_ok=True)
    try:
        write_predictions(answers, target)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise UserError(f"The disk of {target} is full: free some space, or choose another --output.") from error


def _listed(paths: Place | Iterable[Place]) -> Iterable[Place]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _list_files(paths: list[Path], notes: list[str]) -> list[Path]:
    from pipeline.sources.walking import RAW_SUFFIXES, walk

    files, raw = [], 0
    for path in paths:
        if path.is_dir():
            contents = walk(path)
            files += [Path(file.path) for file in contents.photos]
            raw += contents.raw
        elif not path.exists():
            raise UserError(f"There is no file or folder {path}.")
        elif path.suffix[1:].lower() in RAW_SUFFIXES:
            raw += 1
        else:
            files.append(path)
    if raw:
        notes.append(f"Passed over {counted(raw, 'camera RAW file')}: save as JPEG first.")
    if not files:
        where = f"There are no photos in {', '.join(map(str, paths))}." if paths else "Name the photos to look at."
        raise UserError(" ".join([where, *notes]))
    return list(dict.fromkeys(files))


def _check_output(path: Path, overwrite: bool) -> Path:
    """Before the work, so that none is lost."""
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise UserError(f"--output takes a file that ends in one of {', '.join(SUFFIXES)}; not {path}.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"{path.parent} cannot be written to. Choose another folder for --output.")
    return path
