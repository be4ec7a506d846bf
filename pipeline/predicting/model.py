"""All that prediction needs, wherever its files lie: in a workspace, or in an exported folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from detector.card import read_card
from detector.targets import Target
from pipeline.settings.crop import AUTO, TEACHER
from pipeline.workspace import WorkspaceLike, open_workspace
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Cutting:
    """How the training crops were made."""

    animals: tuple[str, ...]  # what was looked for
    larvae: bool
    margin: float
    whole_up_to: int | None  # if photos were taken whole, the longer side of the largest, outliers apart

    def __post_init__(self) -> None:
        if not (self.animals and 0 <= self.margin <= 1):
            raise ValueError("it takes an animal, and a margin from 0 to 1")

    @property
    def target(self) -> Target:
        return Target(self.animals[0], self.larvae, self.animals[1:])


@dataclass(frozen=True)
class Example:
    file: Path
    license: str | None
    attribution: str | None
    url: str | None


@dataclass(frozen=True)
class Model:
    name: str
    classifier: Path  # the folder with a run's MODEL_FILES
    lineages: dict[str, Lineage]  # in the order of the classifier's classes
    cutting: Cutting
    references: "NDArray[np.float16]"  # [crops, width]: features of training crops, for the likeness check
    examples: dict[str, list[Example]]
    detector: Path | None  # a Faster R-CNN; with none, the teacher searches
    with_teacher: bool = True  # it looks wherever no Faster R-CNN finds an animal
    embedder: Path | None = None  # copies of the pretrained networks; with none, they come from Hugging Face's cache
    teacher: Path | None = None

    def slow_search_note(self) -> str | None:
        """If there is an animal that only the teacher can find."""
        animals, taught = self.cutting.animals, read_card(self.detector).targets if self.detector else []
        unknown = [animal for animal in animals if str(Target(animal, self.cutting.larvae)) not in taught]
        if not (unknown and self.with_teacher):
            return None
        return (
            f"No Faster R-CNN was taught this target ({', '.join(unknown)}), so OWL-ViT searches, at about "
            f"a second a photo on a CPU. To be many times quicker, {self._quick_way}."
        )

    def choosing(self, detector: str | Path | None, quick: bool) -> "Model":
        """`detector` replaces its own: a file, or 'teacher'. With `quick`, the teacher is never asked."""
        model = self
        if str(detector) == TEACHER:
            model = replace(self, detector=None, with_teacher=True)
        elif detector is not None and str(detector) != AUTO:
            read_card(file := Path(detector).expanduser())
            model = replace(self, detector=file)
        if quick and not model.detector:
            raise UserError(f"--quick needs a Faster R-CNN, and there is none: {self._quick_way}.")
        return replace(model, with_teacher=False) if quick else model

    @property
    def _quick_way(self) -> str:
        if self.cutting.whole_up_to:
            return "name another workspace's with --detector FILE, or give --whole for photos that are crops already"
        return "run `pipeline detector train` in the workspace, or name another's with --detector FILE"


def open_model(workspace: WorkspaceLike, run: str | None, folder: str | Path | None) -> Model:
    """The exported `folder`, or else a run of the workspace."""
    if folder is not None and run is not None:
        raise UserError("--model is a folder that holds one run already, so it cannot go with --run.")
    if folder is not None:
        from pipeline.predicting.folder import read_folder

        return read_folder(Path(folder).expanduser())
    with open_workspace(workspace, lock=False) as ws:
        from pipeline.predicting.gathering import gather_model

        return gather_model(ws, run)
