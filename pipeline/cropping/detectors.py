"""The workspace's detector files, and the models loaded from them only when a photo needs them."""

import shutil
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detector.card import file_name, read_card
from manifests.atomic import replacing
from pipeline.settings.crop import AUTO, TEACHER
from pipeline.workspace import Workspace
from taxonomy.errors import UserError

if TYPE_CHECKING:
    import torch

    from detector.student import Student
    from detector.teacher import Teacher

OWN_FILE = "detector/faster-rcnn.safetensors"
ASKED_FOR = "detector.asked_for"  # the last detector that the user had trained


class Models:
    """Only the student's path travels to a cluster's worker, which loads each network once."""

    def __init__(self, file: Path | None) -> None:
        self.file = file

    def __reduce__(self) -> tuple[Any, ...]:
        # The student's name is the hash of its file, so a worker never goes on with one that has been replaced.
        return _workers_models, (self.file, self.student and self.student.name)

    @cached_property
    def device(self) -> "torch.device":
        from detector.devices import pick_device

        return pick_device()

    @cached_property
    def teacher(self) -> "Teacher":
        from detector.teacher import Teacher

        return Teacher(self.device)

    @cached_property
    def student(self) -> "Student | None":
        from detector.student import Student

        return Student.load(self.file, self.device) if self.file and self.file.exists() else None


@lru_cache(1)
def _workers_models(file: Path | None, student_name: str | None) -> Models:
    return Models(file)


class Detectors(Models):
    def __init__(self, workspace: Workspace, choice: str) -> None:
        """`choice` is the `detector` setting: auto, teacher, or a path from the workspace."""
        super().__init__(None if choice == TEACHER else workspace.root / (OWN_FILE if choice == AUTO else choice))
        self.workspace, self.choice = workspace, choice
        if choice not in (AUTO, TEACHER) and not (workspace.root / choice).is_file():
            raise UserError(f"There is no detector {self.file}. Use --detector with a file, 'auto' or 'teacher'.")

    @property
    def key(self) -> str:
        """Changes when the user picks or trains another detector, but not when `crop` teaches one by itself."""
        if self.choice == AUTO:
            return str(self.workspace.catalog.recall(ASKED_FOR, AUTO))
        return file_name(self.file) if self.file else TEACHER

    def install(self, contents: bytes) -> Path:
        """Makes a newly trained detector the workspace's own. The one before it moves to detector/earlier/."""
        own = self.workspace.root / OWN_FILE
        if own.exists():
            _keep_copy(own, own.parent / "earlier")
        with replacing(own) as partial:
            partial.write_bytes(contents)
        vars(self).pop("student", None)
        return own


def adopt(workspace: Workspace, choice: str | Path) -> str:
    """Turns --detector into a setting. A file is copied into the workspace, which can then move without it."""
    if str(choice) in (AUTO, TEACHER):
        return str(choice)
    file = Path(choice).expanduser()
    read_card(file)
    return _keep_copy(file, workspace.root / "detector" / "imported").relative_to(workspace.root).as_posix()


def _keep_copy(file: Path, folder: Path) -> Path:
    copy = folder / f"{file_name(file)}.safetensors"
    with replacing(copy) as partial:
        shutil.copyfile(file, partial)
    return copy
