import shutil

import pytest

import pipeline
from tests.faults.kit import draw_folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder of drawn photos, and beside it the workspace that an undisturbed run makes of them."""
    folder = tmp_path_factory.mktemp("built")
    pipeline.ingest(draw_folder(folder / "photos"), workspace=folder / "dataset")
    pipeline.crop(workspace=folder / "dataset", whole=True)
    pipeline.split(workspace=folder / "dataset")
    return folder


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built / "dataset", tmp_path / "dataset")
