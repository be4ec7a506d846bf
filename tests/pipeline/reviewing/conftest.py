import shutil

import pytest

from tests.pipeline.reviewing.kit import Collection, RunningReview, draw_collection, find_mongod


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    return draw_collection(tmp_path_factory.mktemp("drawn"))


@pytest.fixture
def collection(drawn, tmp_path):
    """A workspace of drawn photos; kit.py says what is planted in it."""
    shutil.copytree(drawn, tmp_path / "dataset")
    return Collection(tmp_path / "dataset")


@pytest.fixture
def start_review(collection):
    """Starts `pipeline review` with no terminal, and returns once the App answers."""
    if not find_mongod():
        pytest.skip("needs MongoDB: put mongod on PATH")
    started = []

    def start(*options, **popen):
        started.append(RunningReview(collection.root, options, **popen))
        return started[-1].wait_for_app()

    yield start
    for review in started:
        review.end()
