"""Gathers a run's model from its workspace: how its crops were cut, what they look like, and examples to show."""

import json
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from detector.targets import animal_of
from pipeline.cropping.cutting import with_margin
from pipeline.cropping.detectors import Detectors
from pipeline.embeddings import embed_crops
from pipeline.exporting.privacy import public_link, public_text
from pipeline.images import decode
from pipeline.predicting.model import Cutting, Example, Model
from pipeline.reviewing.decisions import BOX
from pipeline.settings.crop import AUTO, CropSettings
from pipeline.training.runs import Run, finished_run
from pipeline.workspace import Workspace
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage

REFERENCES = 450  # as many as `crop` compares with, for which the likeness bar was chosen
REFERENCES_PER_SPECIES = 4  # at least, where there are many species
EXAMPLES = 3
MEASURED = 40  # crops from whose size the margin is read
COLUMNS = ["sample_id", "photo_id", "path", "species", "license", "attribution", "source_ref", *BOX]


def gather_model(ws: Workspace, name: str | None, may_show: Callable[[str | None], bool] = lambda _: True) -> Model:
    """`may_show` says by its licence whether a crop can be an example."""
    run, settings = finished_run(ws.root, name), ws.settings.resolve(CropSettings)
    taxa = {row["species"]: Lineage.from_ranks(dict(row)) for row in ws.catalog.execute("SELECT * FROM taxa")}
    lineages = {species: taxa.get(species, Lineage()) for species in run.read("settings")["species"]}
    crops = _training_crops(ws, run)
    references = _on_disk(ws.root, _in_turn(crops).head(max(REFERENCES, REFERENCES_PER_SPECIES * len(lineages))))
    if references.empty:
        raise UserError(f"The crops that {run.name} trained on are gone. Run `pipeline verify --repair`.")
    detector = Detectors(ws, settings.detector).file
    return Model(
        run.name,
        run.folder,
        lineages,
        _cutting(ws, settings, lineages, references),
        embed_crops(ws, references.path.tolist()),
        _examples(ws, crops, may_show),
        detector if detector and detector.exists() else None,
    )


def _training_crops(ws: Workspace, run: Run) -> pd.DataFrame:
    """Without those that review has since thrown out or renamed."""
    crops = pd.read_parquet(run.snapshot, columns=COLUMNS, filters=[("split", "==", "train")])
    decided = ws.catalog.mapping(
        """SELECT sample_id, iif(status = 'accepted', species, '') FROM crop_state
           WHERE sample_id IN (SELECT sample_id FROM decisions) AND decision IS NOT NULL"""
    )
    now = crops.sample_id.map(decided)
    return crops[now.isna() | (now == crops.species)].sort_values("sample_id")  # ids are as good as random


def _in_turn(crops: pd.DataFrame) -> pd.DataFrame:
    """Each species' first crop, then each one's second, and so on."""
    return crops.iloc[np.argsort(crops.groupby("species").cumcount().to_numpy(), kind="stable")]


def _on_disk(root: Path, crops: pd.DataFrame) -> pd.DataFrame:
    return crops.loc[[(root / path).is_file() for path in crops.path]]


def _cutting(ws: Workspace, settings: CropSettings, lineages: dict[str, Lineage], crops: pd.DataFrame) -> Cutting:
    """Read from the run's own crops, since `crop` may have been given other options after the training."""
    photos = ws.catalog.execute(
        "SELECT photo_id, width, height FROM photos WHERE photo_id IN (SELECT value FROM json_each(?))",
        [json.dumps(crops.photo_id.tolist())],
    )
    size_of = {photo_id: (width, height) for photo_id, width, height in photos}
    boxes = zip(
        crops.path, map(tuple, crops[list(BOX)].to_numpy().tolist()), map(size_of.get, crops.photo_id), strict=True
    )
    boxed = [(ws.root / path, box, size) for path, box, size in boxes if size and box != (0, 0, *size)]
    whole = len(boxed) < len(crops) / 2
    longer = np.maximum(crops.x1 - crops.x0, crops.y1 - crops.y0)
    animals = {animal_of(lineage.order, lineage.family) for lineage in lineages.values()}
    return Cutting(
        tuple(sorted(animals)) if settings.target == AUTO else (settings.target,),
        settings.larvae,
        _margin(boxed[:MEASURED], settings.margin),
        round(np.quantile(longer, 0.99)) if whole else None,
    )


def _margin(boxed: list[tuple[Path, Any, Any]], present: float) -> float:
    """The present margin if it gives these crops their size, or else the least that does."""
    cut = [(decode(path, lambda _: 1).size, box, size) for path, box, size in boxed]

    def extent(box: tuple[int, ...]) -> tuple[int, int]:
        return box[2] - box[0], box[3] - box[1]

    if all(extent(with_margin(box, present, size)) == found for found, box, size in cut):
        return present
    # Each side's margin was rounded to whole pixels, and the photo's edge may have cut it short.
    least = max(
        (outer - inner - 1) / (2 * inner)
        for found, box, _ in cut
        for outer, inner in zip(found, extent(box), strict=True)
    )
    return max(0, ceil(least * 1000 + 1e-6) / 1000)


def _examples(ws: Workspace, crops: pd.DataFrame, may_show: Callable[[str | None], bool]) -> dict[str, list[Example]]:
    """Crops that triage found typical come first, and those that it flagged last."""
    standing = ws.catalog.mapping(
        "SELECT sample_id, 0 FROM typical_crops UNION ALL SELECT sample_id, 2 FROM triage WHERE flags != 'spot check'"
    )
    licenses = crops.license.fillna("")
    crops = crops[licenses.isin([license for license in licenses.unique() if may_show(license or None)])]
    crops = crops.iloc[np.argsort([standing.get(key, 1) for key in crops.sample_id], kind="stable")]
    chosen = _on_disk(ws.root, crops.groupby("species").head(EXAMPLES)).astype(object)
    examples: dict[str, list[Example]] = {}
    for crop in chosen.where(chosen.notna(), None).to_dict("records"):
        license, credit = (crop[key] and public_text(crop[key]) for key in ("license", "attribution"))
        example = Example(ws.root / crop["path"], license, credit, public_link(crop["source_ref"]))
        examples.setdefault(crop["species"], []).append(example)
    return examples
