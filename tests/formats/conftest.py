import tarfile
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def unpacked(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / "dataset"


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name.removesuffix(".tar.xz"))
def kept(request, tmp_path):
    """A workspace as a release left it. Beside it, status.json holds what that release said of it."""
    return unpacked(request.param, tmp_path)


@pytest.fixture(params=ARCHIVES[1:], ids=lambda archive: archive.name.removesuffix(".tar.xz"))
def full(request, tmp_path):
    """From 0.2 on, it also has a release, an evaluation and an unfinished run; and beside it an exported model."""
    return unpacked(request.param, tmp_path)
