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
    embedder: Path | None = None  # copies of the pretrained networks; with none, they come from Hugging Face's cache
    teacher: Path | None = None

    @property
    def needs_teacher(self) -> bool:
        """Whether there is an animal that no Faster R-CNN was taught to find."""
        taught = read_card(self.detector).targets if self.detector else []
        return any(str(Target(animal, self.cutting.larvae)) not in taught for animal in self.cutting.animals)


def open_model(
    workspace: WorkspaceLike, run: str | None, folder: str | Path | None, detector: str | Path | None
) -> Model:
    """The exported `folder`, or else a run of the workspace. `detector` replaces its own: a file, or 'teacher'."""
    if folder is not None and run is not None:
        raise UserError("--model is a folder that holds one run already, so it cannot go with --run.")
    if folder is not None:
        from pipeline.predicting.folder import read_folder

        model = read_folder(Path(folder).expanduser())
    else:
        from pipeline.predicting.gathering import gather_model

        with open_workspace(workspace, lock=False) as ws:
            model = gather_model(ws, run)
    return with_detector(model, detector)


def with_detector(model: Model, detector: str | Path | None) -> Model:
    if detector is None or str(detector) == AUTO:
        return model
    if str(detector) == TEACHER:
        return replace(model, detector=None)
    read_card(file := Path(detector).expanduser())
    return replace(model, detector=file)


def slow_search_note(model: Model) -> str:
    """For a model that needs the teacher."""
    remedy = "run `pipeline detector train` in the workspace, or give another's detector with --detector FILE"
    if model.cutting.whole_up_to:
        remedy = "give --whole if the photos are crops already, or another workspace's detector with --detector FILE"
    return (
        f"No Faster R-CNN was taught all that this model looks for ({', '.join(model.cutting.animals)}), so OWL-ViT "
        f"searches, at a second or more a photo on a CPU. To be many times quicker, {remedy}."
    )
