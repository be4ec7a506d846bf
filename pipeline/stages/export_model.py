"""Export model: one folder that `predict` and `serve` can use anywhere, with its card."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.console import counted, say
from pipeline.predicting.model import Model, slow_search_note, with_detector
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
    folder: str | Path | None = None,
    *,
    workspace: WorkspaceLike = None,
    run: str | None = None,
    detector: str | Path | None = None,
    onnx: bool = False,
) -> ExportedModel:
    """Writes the newest finished run, or `run`, to a new folder: by default exports/model-RUN in the workspace."""
    if onnx and not all(map(find_spec, ONNX_PACKAGES)):
        raise UserError("--onnx needs more packages: pip install 'butterfly-pipeline[onnx]'")
    with open_workspace(workspace, lock=False) as ws:
        chosen = finished_run(ws.root, run)
        target = Path(folder or ws.root / "exports" / f"model-{chosen.name}").expanduser().absolute()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise UserError(f"{target} exists, and nothing is overwritten. Name a new or empty folder.")

        from pipeline.predicting.card import model_card
        from pipeline.predicting.folder import write_folder
        from pipeline.predicting.gathering import gather_model

        model = gather_model(ws, chosen.name, lambda license: licenses.family(license) in licenses.OPEN)
        model = with_detector(model, detector)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:  # all of it, or nothing
            write_folder(model, partial := Path(scratch))
            differences = _write_onnx(ws.root, model, partial) if onnx else {}
            (partial / "README.md").write_text(model_card(model, chosen, differences), encoding="utf-8")
            target.mkdir(exist_ok=True)
            for part in sorted(
                partial.iterdir(), key=Path.is_file
            ):  # model.json, which marks a model, follows its parts
                part.rename(target / part.name)
    notes = [f"{slow_search_note(model)} OWL-ViT is most of the folder's size."] if model.needs_teacher else []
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
