"""Export model: one folder that `predict` and `serve` can use anywhere, with its card."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pipeline.console import counted, say
from pipeline.exporting import destination
from pipeline.predicting.model import Model
from pipeline.sources import licenses
from pipeline.training.runs import finished_run
from pipeline.workspace import WorkspaceLike, open_workspace
from taxonomy.errors import UserError

ONNX_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
ONNX_SAMPLES = 5


@dataclass(frozen=True)
class ExportedModel:
    folder: Path
    run: str
    species: int
    megabytes: int
    examples: int
    species_without_examples: int
    onnx: dict[str, float]  # each file's largest difference from torch
    notes: list[str]

    def summary(self) -> str:
        lines = [f"export: {self.run}, of {self.species:,} species, is in {self.folder} ({self.megabytes:,} MB)."]
        lines.append(f"It holds {counted(self.examples, 'example crop')}.")
        if self.species_without_examples:
            lines[-1] += f" For {self.species_without_examples:,} species, no crop has a licence that allows sharing."
        if self.onnx:
            lines.append(f"ONNX: {', '.join(self.onnx)}; within {max(self.onnx.values()):.0e} of torch.")
        return "\n  ".join([*lines, *self.notes, "Its README.md states the terms of the photos behind it."])


def export_model(
    *,
    to: str | Path | None = None,
    workspace: WorkspaceLike = None,
    run: str | None = None,
    detector: str | Path | None = None,
    quick: bool = False,
    onnx: bool = False,
) -> ExportedModel:
    """Writes the newest finished run, or `run`, to a new folder: by default exports/model-RUN in the workspace."""
    if onnx and not all(map(find_spec, ONNX_PACKAGES)):
        raise UserError("--onnx needs more packages: pip install 'butterfly-pipeline[onnx]'")
    with open_workspace(workspace, lock=False) as ws:
        chosen = finished_run(ws.root, run)
        usual = destination.unused_folder(ws.root / "exports", f"model-{chosen.name}")
        destination.require_free(target := Path(to or usual).expanduser().absolute())

        from pipeline.predicting.card import model_card
        from pipeline.predicting.folder import write_folder
        from pipeline.predicting.gathering import gather_model

        model = gather_model(ws, chosen.name, lambda license: licenses.family(license) in licenses.OPEN)
        model = model.choosing(detector, quick)
        with destination.filling(target) as partial:
            write_folder(model, partial)
            differences = _write_onnx(ws.root, model, partial) if onnx else {}
            (partial / "README.md").write_text(model_card(model, chosen, differences), encoding="utf-8")
    notes = [note] if (note := model.slow_search_note()) else []
    if model.detector and model.with_teacher:
        notes.append("600 MB of it are OWL-ViT, for second opinions. --quick leaves it out.")
    if onnx and not model.detector:
        notes.append("OWL-ViT is not written as ONNX.")
    size = sum(file.stat().st_size for file in target.rglob("*") if file.is_file())
    examples, species = sum(map(len, model.examples.values())), len(model.lineages)
    result = ExportedModel(
        target, chosen.name, species, round(size / 1e6), examples, species - len(model.examples), differences, notes
    )
    say(result.summary())
    return result


def _write_onnx(root: Path, model: Model, folder: Path) -> dict[str, float]:
    """From the folder's own copy of the model, checked on the run's crops."""
    import pandas as pd

    from pipeline.predicting.folder import read_folder
    from pipeline.predicting.onnx_files import write_onnx
    from pipeline.stored_images import open_stored

    say("Writing the ONNX files, and comparing them with torch...")
    paths = pd.read_parquet(model.classifier / "dataset.parquet", columns=["path"]).path.head(ONNX_SAMPLES)
    return write_onnx(read_folder(folder), folder / "onnx", [open_stored(root / path) for path in paths])
