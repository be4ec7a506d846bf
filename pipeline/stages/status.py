"""Status: where the dataset stands, and what to run next. It only reads, so it can run beside any stage."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manifests.parquet import current_columns
from manifests.schemas import CROPS, DATASET, PHOTOS, TAXA
from manifests.splitting.model import SPLITS
from pipeline.console import counted, tallied
from pipeline.reviewing.status import ReviewStatus, review_status
from pipeline.stages import crop, dedup, split, train
from pipeline.stages.train import describe_metrics
from pipeline.training.runs import list_runs
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace

LISTED_SPECIES = 15
LISTED_RUNS = 3


@dataclass(frozen=True)
class SpeciesStatus:
    species: str
    photos: int  # that crop has searched
    accepted_share: float  # of those photos, with an accepted crop
    train: int
    val: int
    test: int


@dataclass(frozen=True)
class Status:
    workspace: Path
    records: dict[str, int]  # by status
    unresolved_names: int
    crops: dict[str, int]  # by status
    review: ReviewStatus
    samples: dict[str, int]  # by split
    species: list[SpeciesStatus]  # lowest accepted share first
    runs: dict[str, dict[str, Any]]  # oldest first, with their metrics; none for an unfinished run
    outdated: list[str]  # stages
    next_command: str | None

    def summary(self) -> str:
        lines = [f"Dataset in {self.workspace}", f"photos:  {_tally(self.records)}"]
        if self.unresolved_names:
            lines.append(f"names:   {self.unresolved_names:,} unresolved; `pipeline taxonomy` lists them")
        lines += [
            f"crops:   {_tally(self.crops)}{self._mark('crop', self.crops)}",
            *(["review:  " + "\n         ".join(self.review.lines())] if self.crops else []),
            f"dataset: {_tally(self.samples)}{self._mark('split', self.samples)}",
            *(
                f"{name + ':':8} {describe_metrics(metrics) if metrics else 'Not finished.'}"
                for name, metrics in list(self.runs.items())[-LISTED_RUNS:]
            ),
        ]
        return "\n".join(lines + self._species_table())

    def _mark(self, stage: str, counts: dict[str, int]) -> str:
        return " (out of date)" if counts and stage in self.outdated else ""

    def _species_table(self) -> list[str]:
        if not (listed := self.species[:LISTED_SPECIES]):
            return []
        width = max(len("Species"), *(len(row.species) for row in listed))
        rest = len(self.species) - len(listed)
        return [
            f"\n{'Species':{width}}  photos  accepted   train     val    test",
            *(
                f"{row.species:{width}}{row.photos:8,}{row.accepted_share:10.0%}{row.train:8,}{row.val:8,}{row.test:8,}"
                for row in listed
            ),
            *([f"... and {counted(rest, 'more species', 'more species')}; --json lists all."] if rest else []),
            "",
        ]


def status(*, workspace: WorkspaceLike = None) -> Status:
    with open_workspace(workspace, lock=False) as ws:
        catalog = ws.catalog
        (records,) = current_columns(catalog, PHOTOS, ws.manifest_path(PHOTOS), ["status"])
        crops = current_columns(catalog, CROPS, ws.manifest_path(CROPS), ["status", "species", "photo_id"])
        taxa = current_columns(catalog, TAXA, ws.manifest_path(TAXA), ["species", *SPLITS])
        splits = {species: counts for species, *counts in zip(*taxa, strict=True)}
        totals = catalog.execute("SELECT sum(split = ?), sum(split = ?), sum(split = ?) FROM samples", SPLITS)
        samples = {name: total for name, total in zip(SPLITS, totals.fetchone(), strict=True) if total}
        review, outdated = review_status(catalog), _outdated(ws)
        next_command = outdated[0] if outdated else None
        if next_command == "split" and review.pending and not samples:
            next_command = "review"
        result = Status(
            workspace=ws.root,
            records=dict(sorted(Counter(records).items(), key=lambda item: (-item[1], item[0]))),
            unresolved_names=catalog.value("SELECT count(*) FROM names WHERE species IS NULL"),
            crops=dict(sorted(Counter(crops[0]).items())),
            review=review,
            samples=samples,
            species=_species(crops, splits),
            runs={run.name: run.read("metrics") for run in list_runs(ws.root)},
            outdated=outdated,
            next_command=next_command or ("review" if review.queued else None),
        )
        return ws.report(result)


def _outdated(ws: Workspace) -> list[str]:
    """The first stage with work to do, and all after it."""
    catalog = ws.catalog
    stored = catalog.value("SELECT 1 FROM records WHERE status = 'stored'")
    current = {
        "ingest": stored and not catalog.value("SELECT 1 FROM records WHERE status = 'listed'"),
        "dedup": dedup.is_up_to_date(ws),
        "crop": crop.is_up_to_date(ws),
        "split": split.is_up_to_date(ws) and ws.manifest_path(DATASET).exists(),
        "train": train.is_up_to_date(ws),
    }
    stages = list(current)
    return next((stages[index:] for index, stage in enumerate(stages) if not current[stage]), [])


def _species(crops: list[list[Any]], splits: Mapping[str, list[int]]) -> list[SpeciesStatus]:
    photos: dict[str, set[str]] = defaultdict(set)
    accepted: dict[str, set[str]] = defaultdict(set)
    for state, species, photo in zip(*crops, strict=True):
        photos[species].add(photo)
        if state == "accepted":
            accepted[species].add(photo)
    rows = [
        SpeciesStatus(species, len(ids), len(accepted[species]) / len(ids), *splits.get(species, (0, 0, 0)))
        for species, ids in photos.items()
        if species
    ]
    return sorted(rows, key=lambda row: (row.accepted_share, row.species))


def _tally(counts: dict[str, int]) -> str:
    return tallied(counts) or "none yet"
