"""Predict: finds, crops and names the animals in new photos."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.console import counted, progress, say, tallied
from pipeline.predicting.answers import SURE, Prediction, check_sure
from pipeline.predicting.model import open_model
from pipeline.predicting.tables import SUFFIXES, table_rows, write_predictions
from pipeline.workspace import WorkspaceLike
from taxonomy.errors import UserError

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class PredictResult:
    model: str
    photos: list[Prediction]
    output: Path | None
    notes: list[str]

    def rows(self) -> list[dict[str, Any]]:
        """The table, ready for `pandas.DataFrame`."""
        return list(table_rows(self.photos))

    def summary(self) -> str:
        animals = [animal for photo in self.photos for animal in photo.animals]
        ranks = Counter(f"to {animal.rank}" if animal.rank else "at no rank" for animal in animals)
        text = f"predict: {counted(len(animals), 'animal')} in {counted(len(self.photos), 'photo')}, by {self.model}."
        if animals:
            text += f" Named: {tallied(dict(ranks.most_common()))}."
        if others := Counter(photo.status for photo in self.photos if not photo.animals):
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
) -> PredictResult:
    """Names the animals in photos and folders of photos, with the newest finished run, `run`, or an exported `model`.

    An animal's answer is the deepest taxon whose probability reaches `sure`. `output` ends in .csv, .json or .parquet.
    """
    check_sure(sure)
    notes: list[str] = []
    files = _list_files([Path(p).expanduser() for each in paths for p in _listed(each)], notes)
    target = None if output is None else _check_output(Path(output).expanduser(), overwrite)
    opened = open_model(workspace, run, model).choosing(detector, quick)

    from pipeline.predicting.predictor import Predictor

    predictor = Predictor(opened, sure=sure, whole=whole)
    photos = []
    with progress("Naming", len(files)) as advance:
        for photo in predictor.name_files(files):
            photos.append(photo)
            advance(1)
    if all(photo.status == "unreadable" for photo in photos):
        others = f" Nor can {counted(len(photos) - 1, 'other')}." if len(photos) > 1 else ""
        raise UserError(f"{photos[0].file} cannot be read as a photo ({photos[0].reason}).{others}")
    if target:
        write_predictions(photos, target)
    result = PredictResult(opened.name, photos, target, notes)
    say(result.summary())
    return result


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
