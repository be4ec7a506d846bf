"""What all commands share, and the slips of a new user."""

from importlib.metadata import version

import pytest
from typer.testing import CliRunner

import pipeline
from pipeline.cli import app


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"butterfly-pipeline {version('butterfly-pipeline')}\n"


@pytest.mark.parametrize("words", ["", "ingest", "export", "export model", "detector train"])
def test_help_does_not_show_a_flag_as_taking_a_value(words):
    done = CliRunner().invoke(app, [*words.split(), "-h"])
    assert done.exit_code == 0 and "Usage" in done.stdout and "<bool>" not in done.stdout


def test_a_workspace_before_the_command_is_refused_with_the_line_to_type(command):
    done = command("-w", "my garden", "status")
    assert done.returncode == 1 and "pipeline status -w 'my garden'" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ingest]\nsize = large", r"line 2.* Text goes in quotes"),
        ("ratio = [0.8, 0, 0.2]", r"It is a key of \[split\]"),
        ("[split]\nmargin = 0.2", r"It is a key of \[crop\].* Known here: ratio"),
    ],
)
def test_a_setting_without_its_quotes_or_its_heading_gets_the_remedy(workspace, text, message):
    (workspace.root / "pipeline.toml").write_text(text)
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.status(workspace=workspace.root)
