"""A comparison's files: one page, and its tables as CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manifests.shots import FEW_BELOW, MANY_ABOVE
from pipeline.comparing import plots, verdicts
from pipeline.comparing.measures import MEASURES
from pipeline.comparing.models import Model
from pipeline.exporting.spreadsheets import write_csv
from pipeline.pages.rendering import write_page

Row = dict[str, Any]


def caveats(models: Sequence[Model]) -> list[str]:
    """What keeps the rows from being like for like."""
    found = []
    if len({seed.settings["dataset_hash"] for model in models for seed in model.seeds}) > 1:
        found.append("These runs share a test set, but their training or validation crops differ.")
    if not verdicts.timed_alike(models):
        found.append("These runs were timed on different devices or numbers of cores, so their times are not ranked.")
    return found


def write_comparison(folder: Path, title: str, models: Sequence[Model], notes: list[str], on: str | None) -> list[Row]:
    """Returns the rows of models.csv."""
    gaps, ranking = verdicts.gaps_to_best(models), verdicts.ranking(models)
    rows = [_model_row(model, gap) for model, gap in zip(models, gaps, strict=True)]
    runs = [
        {"model": model.name, "run": seed.run.name, "seed": seed.seed, **seed.figures}
        for model in models
        for seed in model.seeds
    ]
    # Places, since a spreadsheet would take +++ for a formula.
    places = [
        {"model": model.name}
        | {key: place.ahead + 1 if (place := column[index]) else None for key, column in ranking.items()}
        for index, model in enumerate(models)
    ]
    for name, table in ("models", rows), ("runs", runs), ("ranking", places):
        write_csv(folder / f"{name}.csv", table[0], (row.values() for row in table))
    write_page(
        folder / "report.html",
        "comparing/compare.html",
        title=title,
        notes=notes,
        on=on,
        models=models,
        measures=MEASURES,
        gaps=gaps,
        ranking=ranking,
        lessons=verdicts.lessons(models),
        charts=plots.charts(models),
        colour=plots.colour,
        best=_best(models),
        evaluated={seed.run.name for model in models for seed in model.seeds if _has_page(seed.run.folder)},
        shots=(FEW_BELOW, MANY_ABOVE),
    )
    return rows


def _has_page(run_folder: Path) -> bool:
    return (run_folder / "report.html").exists()


def _best(models: Sequence[Model]) -> dict[str, list[Model]]:
    """For each measure, the models in first place; none if all are level."""
    best = {}
    for key, measure in MEASURES.items():
        places = verdicts.places([model.figures[key].mean for model in models], measure.lower_is_better)
        best[key] = [model for model, place in zip(models, places, strict=True) if place and place.leads]
    return best


def _model_row(model: Model, gap: verdicts.Gap) -> Row:
    row = {"model": model.name, **model.description, "seeds": len(model.seeds)}
    for key, (mean, sd) in model.figures.items():
        row |= {key: mean, f"{key}_sd": sd}
    return row | {"top1_gap": gap.difference, "top1_gap_low": gap.low, "top1_gap_high": gap.high}
