"""Report: the dataset's own page. It only reads the catalog, so it can run at any point and beside any stage."""

import os
from pathlib import Path

from manifests.bulk import snapshot
from manifests.shots import FEW_BELOW, MANY_ABOVE
from pipeline.console import counted
from pipeline.reporting.census import take_census
from pipeline.reporting.funnel import funnel
from pipeline.reporting.result import ReportResult, page_stamp, recall_report, remember_report
from pipeline.stages import crop, dedup, split
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

SIGNATURE = b"Made with butterfly-pipeline."  # ends every page of ours
UNITS = {"accepted": "crops", "uncropped": "photos"}


def report(*, workspace: WorkspaceLike = None, output: str | os.PathLike[str] | None = None) -> ReportResult:
    """Writes report.html in the workspace, or `output`. It shows things as they stand, and runs no stage."""
    with open_workspace(workspace, lock=False) as ws:
        path = _destination(Path(output or ws.root))
        if not ws.catalog.value("SELECT 1 FROM names"):
            raise UserError(f"{ws.root} holds nothing to report on yet. Add photos with `pipeline ingest`.")
        with snapshot(ws.catalog):  # so the counts add up, whatever another process writes
            outdated = _outdated(ws)
            stamp = page_stamp(ws, path, outdated)
            if result := recall_report(ws, stamp, path):
                return ws.report(result)
            take_census(ws.catalog)
            result, pictures = _write(ws, path, outdated if ws.catalog.value("SELECT 1 FROM met WHERE goes_on") else [])
        remember_report(ws, stamp, result, pictures)
        return ws.report(result)


def _write(ws: Workspace, path: Path, outdated: list[str]) -> tuple[ReportResult, list[str]]:
    """Also returns the pictures that it opened."""
    from pipeline.pages.rendering import write_page
    from pipeline.reporting import origins, plots
    from pipeline.reporting.contact_sheet import contact_sheet
    from pipeline.reporting.species import species_table, tails, tree, wants

    catalog = ws.catalog
    steps, species = funnel(catalog), species_table(catalog)
    sheet, notes = contact_sheet(ws.root, catalog, species), list(outdated)
    if sheet.unreadable:
        notes.append(f"{counted(sheet.unreadable, 'picture')} could not be opened. `pipeline verify` lists them.")
    counted_as = catalog.mapping("SELECT status, 1 FROM items WHERE usable GROUP BY 1")
    unit = " and ".join(name for status, name in UNITS.items() if status in counted_as) or "photos"
    ranks, needy = tails(species), wants(species)
    write_page(
        path,
        "reporting/dataset.html",
        name=ws.root.name,
        notes=notes,
        unit=unit,
        funnel=steps,
        species=species,
        wants=needy,
        tails=ranks,
        tail_charts={rank: plots.tail_chart(rank, counts, unit) for rank, counts in ranks.items()},
        tree=tree(species),
        unresolved=[name for (name,) in catalog.execute("SELECT given_name FROM names WHERE species IS NULL")],
        sources=origins.sources(catalog),
        licences=origins.licences(catalog),
        facts=origins.facts(catalog),
        groups=catalog.mapping("SELECT split, count(DISTINCT group_id) FROM samples GROUP BY 1"),
        balance=plots.balance_chart(species) if steps[-1].count else None,
        sheet=sheet,
        shots=(FEW_BELOW, MANY_ABOVE),
    )
    present = int((species.usable > 0).sum())
    waits = "review" if species.pending.any() else "train" if present else "ingest"
    next_command = "split" if present and outdated else waits
    return ReportResult(path, steps, present, needy, notes, next_command), sheet.paths


def _destination(output: Path) -> Path:
    path = output.expanduser().absolute()
    path = path / "report.html" if path.is_dir() else path
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page. Give --output a name that ends in .html, and not {path.name}.")
    if path.exists() and not all(mark in path.read_bytes() for mark in (SIGNATURE, b'<section id="funnel">')):
        raise UserError(f"{path} is not a dataset's report, so it is left as it is. Name another file with --output.")
    return path


def _outdated(ws: Workspace) -> list[str]:
    stages = {"dedup": dedup.is_up_to_date, "crop": crop.is_up_to_date, "split": split.is_up_to_date}
    first = next((name for name, is_up_to_date in stages.items() if not is_up_to_date(ws)), None)
    if first is None:
        return []
    return [f"`pipeline {first}` has work to do, so the counts from that step on will change."]
