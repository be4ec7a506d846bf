import json
import sqlite3
from contextlib import closing

import pytest
import typer
from typer.testing import CliRunner

import pipeline
from manifests.catalog import FORMAT_VERSION
from pipeline import UserError
from pipeline.cli import app

ARGUMENTS = {
    "ingest": [["Aglais io"], ["Aglais io", "--dry-run"]],
    "run": [["Aglais io"]],
    "review": [["--export", "sheet.csv"]],
    "predict": [["dataset/photos"]],
    "compare": [["paper-a"]],
    "release": [["v1"]],
    "verify": [["--repair"]],
    "taxonomy": [["Aglais io"], ["--refresh"]],
    "detector evaluate": [["boxes.csv"]],
}
NEED_ARGUMENTS = {"predict", "detector evaluate"}


def command_lines(group, above=()):
    """Every command that there is, so that a new one is tried too."""
    for name, command in group.commands.items():
        words = [*above, name]
        if hasattr(command, "commands"):
            yield from command_lines(command, words)
            if not command.invoke_without_command:
                continue
        key = " ".join(words)
        yield from ([*words, *more] for more in ARGUMENTS.get(key, []) + ([] if key in NEED_ARGUMENTS else [[]]))


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_command_refuses_a_newer_catalog_and_touches_nothing(kept, monkeypatch):
    monkeypatch.chdir(kept.parent)
    (kept.parent / "boxes.csv").write_text("file,x0,y0,x1,y1\n")
    with closing(sqlite3.connect(kept / "catalog.sqlite")) as catalog:
        catalog.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = everything_in(kept.parent)
    lines = list(command_lines(typer.main.get_command(app)))
    assert len(lines) > 25
    errors = {" ".join(line): CliRunner().invoke(app, [*line, "-w", "dataset"]).exception for line in lines}
    refusal = f"format version {FORMAT_VERSION + 1}"
    assert {line: error for line, error in errors.items() if refusal not in str(error)} == {}
    with pytest.raises(UserError, match=refusal):
        pipeline.load_dataset(workspace=kept)
    assert everything_in(kept.parent) == before


def test_a_newer_run_is_refused_and_not_repaired(kept):
    path = kept / "runs" / "run-1" / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    (path.parent / "dataset.parquet").write_text("in a form that is not known yet")
    before = everything_in(kept / "runs")
    with pytest.raises(UserError, match="newer release"):
        pipeline.evaluate(workspace=kept)
    pipeline.verify(workspace=kept, repair=True)
    assert everything_in(kept / "runs") == before
