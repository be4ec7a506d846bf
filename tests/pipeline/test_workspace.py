import sqlite3
from contextlib import closing

import pytest

from pipeline import UserError
from pipeline.settings.crop import CropSettings
from pipeline.settings.train import TrainSettings
from pipeline.workspace import open_workspace


def settings_of(folder, model=CropSettings):
    with open_workspace(folder, lock=False) as opened:
        return opened.settings.resolve(model)


def test_a_missing_workspace_is_not_created_by_a_later_stage(tmp_path):
    with pytest.raises(UserError, match="pipeline ingest"), open_workspace(tmp_path / "typo"):
        pass
    assert not (tmp_path / "typo").exists()


def test_the_environment_chooses_the_workspace(workspace, monkeypatch):
    monkeypatch.setenv("PIPELINE_WORKSPACE", str(workspace.root))
    with open_workspace(None) as opened:
        assert opened.root == workspace.root


def test_a_second_command_is_refused_while_a_stage_runs(workspace, command):
    with workspace.locked():
        refused = command("crop", "-w", workspace.root)
        assert command("status", "-w", workspace.root).returncode == 0
    assert refused.returncode == 1
    assert "Another command" in refused.stderr and "Traceback" not in refused.stderr


def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = (tmp_path / "catalog.sqlite").read_bytes()
    with pytest.raises(UserError, match="format version 99"), open_workspace(tmp_path):
        pass
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_damaged_catalog_is_named(tmp_path):
    (tmp_path / "catalog.sqlite").write_text("not a database, but long enough to be read as one")
    with pytest.raises(UserError, match=r"catalog\.sqlite cannot be read"), open_workspace(tmp_path):
        pass


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[crop]\nmargn = 0.2", "Did you mean 'margin'"),
        ("[corp]\nmargin = 0.2", "Did you mean 'crop'"),
        ("[crop]\nmargin = 7", "crop.margin: .* 1, not 7"),
        ("[crop\n", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_file_is_named(workspace, text, message):
    (workspace.root / "pipeline.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        settings_of(workspace.root)


def test_settings_saved_by_notepad_are_read(workspace):
    (workspace.root / "pipeline.toml").write_bytes("[crop]\r\nmargin = 0.25\r\n".encode("utf-8-sig"))
    assert settings_of(workspace.root).margin == 0.25


def test_an_option_holds_until_its_line_in_the_file_is_edited(workspace):
    file = workspace.root / "pipeline.toml"
    file.write_text("[crop]\nmargin = 0.2")
    with open_workspace(workspace.root) as opened:
        opened.settings.remember(CropSettings, margin=0.3, whole=True)
    assert settings_of(workspace.root).margin == 0.3
    file.write_text("[crop]\nmargin = 0.4")
    assert settings_of(workspace.root) == CropSettings(margin=0.4, whole=True)


def test_training_options_replace_the_last_ones_instead_of_adding_up(workspace):
    workspace.settings.remember(TrainSettings, epochs=1)
    assert settings_of(workspace.root, TrainSettings).epochs == 1
    workspace.settings.remember(TrainSettings, recipe="paper")
    assert settings_of(workspace.root, TrainSettings) == TrainSettings(recipe="paper")


def test_a_failed_transaction_leaves_no_trace(workspace):
    catalog = workspace.catalog
    before = catalog.stamp(["names"])
    with pytest.raises(KeyboardInterrupt), catalog.transaction():
        catalog.execute("INSERT INTO names (given_name) VALUES ('Aglais io')")
        assert catalog.stamp(["names"]) != before
        raise KeyboardInterrupt
    assert catalog.stamp(["names"]) == before
    assert catalog.value("SELECT count(*) FROM names") == 0


def test_a_command_in_the_wrong_folder_names_the_dataset(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)
    with pytest.raises(UserError, match="inside the dataset"), open_workspace(None):
        pass
    with pytest.raises(UserError, match=r"Datasets in .*: dataset\."), open_workspace(workspace.root.parent / "typo"):
        pass
