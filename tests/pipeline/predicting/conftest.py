import shutil

import pytest

from tests.pipeline.predicting.kit import train_workspace


@pytest.fixture(scope="session")
def of_crops(tmp_path_factory):
    """A trained workspace whose photos were taken whole."""
    return train_workspace(tmp_path_factory.mktemp("whole"), boxed=False)


@pytest.fixture(scope="session")
def of_scenes(tmp_path_factory):
    """A trained workspace whose crops were cut from scenes."""
    return train_workspace(tmp_path_factory.mktemp("boxed"), boxed=True)


@pytest.fixture
def root(of_crops, tmp_path):
    return shutil.copytree(of_crops, tmp_path / "dataset")
