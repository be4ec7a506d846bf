"""An exported model: one folder that needs no workspace and no download, and names no path of this machine."""

import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from pipeline.exporting.privacy import public_text
from pipeline.images import as_jpeg
from pipeline.predicting.model import Cutting, Example, Model
from pipeline.stored_images import open_stored
from pipeline.training.runs import MODEL_FILES, Run
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage

FORMAT = 1
INDEX = "model.json"
CLASSIFIER = "classifier"
STUDENT = "detector/faster-rcnn.safetensors"
TEACHER = "detector/owlvit"
EMBEDDER = "likeness/network.safetensors"
REFERENCES = "likeness/references.safetensors"
EXAMPLE_SIDE = 320


@dataclass(frozen=True)
class Index:
    """The contents of model.json."""

    format: int
    name: str
    detectors: list[str]
    cutting: Cutting
    taxonomy: dict[str, dict[str, str | None]]  # each species' lineage, in the order of the classifier's classes
    examples: dict[str, list[Example]]


def write_folder(model: Model, folder: Path) -> None:
    from safetensors.torch import save_model

    from pipeline.embedder import pretrained_network

    for part in CLASSIFIER, "detector", "likeness":
        (folder / part).mkdir()
    _copy_classifier(Run(model.classifier), Run(folder / CLASSIFIER))
    save_model(pretrained_network(), str(folder / EMBEDDER))
    save_file({"references": model.references}, folder / REFERENCES)
    if model.detector:
        shutil.copyfile(model.detector, folder / STUDENT)
    if model.with_teacher:
        import torch

        from detector.teacher import Teacher

        Teacher(torch.device("cpu")).save(folder / TEACHER)
    examples = {
        species: [_copy_example(example, folder, f"examples/{number}-{turn}.jpg") for turn, example in enumerate(own)]
        for number, species in enumerate(model.lineages)
        if (own := model.examples.get(species))
    }
    detectors = [part for part in (STUDENT, TEACHER) if (folder / part).exists()]
    taxonomy = {species: lineage._asdict() for species, lineage in model.lineages.items()}
    index = asdict(Index(FORMAT, model.name, detectors, model.cutting, taxonomy, examples))
    (folder / INDEX).write_text(json.dumps(index, indent=2, default=Path.as_posix) + "\n", encoding="utf-8")
    for weights in folder.rglob("*.safetensors"):  # safetensors writes files that only their owner can read
        shutil.copymode(folder / INDEX, weights)


def read_folder(folder: Path) -> Model:
    index = _read_index(folder)
    shown = [str(example.file) for own in index.examples.values() for example in own]
    parts = [*(f"{CLASSIFIER}/{name}" for name in MODEL_FILES[:2]), EMBEDDER, REFERENCES, *index.detectors, *shown]
    for part in parts:
        # The server shows the examples, so a folder from someone else must not point it at other files.
        if Path(part).is_absolute() or ".." in Path(part).parts or not (folder / part).exists():
            raise UserError(f"The model in {folder} lacks {part}. Copy the whole folder, or export it again.")
    try:
        references = load_file(folder / REFERENCES)["references"]
    except SafetensorError as error:
        raise UserError(f"{folder / REFERENCES} is damaged. Copy the folder again.") from error
    return Model(
        index.name,
        folder / CLASSIFIER,
        {species: Lineage.from_ranks(ranks) for species, ranks in index.taxonomy.items()},
        index.cutting,
        references,
        {species: [replace(each, file=folder / each.file) for each in own] for species, own in index.examples.items()},
        folder / STUDENT if STUDENT in index.detectors else None,
        TEACHER in index.detectors,
        folder / EMBEDDER,
        folder / TEACHER if TEACHER in index.detectors else None,
    )


def example_picture(example: Example) -> bytes:
    """Drawn anew, so that it is small and has no tags."""
    picture = open_stored(example.file, at_least=EXAMPLE_SIDE)
    picture.thumbnail((EXAMPLE_SIDE, EXAMPLE_SIDE))
    return as_jpeg(picture, 85)


def _read_index(folder: Path) -> Index:
    if not (folder / INDEX).is_file():
        raise UserError(
            f"{folder} is not a model's folder: it has no {INDEX}. `pipeline export model` writes one; "
            "for a workspace, use -w DIR and --run NAME."
        )
    try:
        stored = json.loads((folder / INDEX).read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"The model in {folder} comes from a newer release. Upgrade butterfly-pipeline.")
        return TypeAdapter(Index).validate_python(stored)
    except (ValueError, KeyError, TypeError) as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        raise UserError(f"{folder / INDEX} is damaged ({cause}). Export the model again.") from error


def _copy_classifier(source: Run, copy: Run) -> None:
    for name in MODEL_FILES:
        if (file := source.folder / name).exists() and file.suffix == ".json":
            copy.write(file.stem, _without_paths(source.read(file.stem)))
        elif file.exists():
            shutil.copyfile(file, copy.folder / name)


def _without_paths(value: Any) -> Any:
    """A path, such as that of --weights, is cut down to its last part. Class names may hold slashes, and stay."""
    if isinstance(value, dict):
        return {key: each if key == "species" else _without_paths(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    return PureWindowsPath(value).name if isinstance(value, str) and public_text(value) != value else value


def _copy_example(example: Example, folder: Path, name: str) -> Example:
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(example_picture(example))
    return replace(example, file=Path(name))
