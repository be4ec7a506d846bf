import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.workspace import open_workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A suite started in the background inherits an ignored Ctrl-C, and would pass that on to the commands that it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may reach a live service. One that serves its own on loopback lifts this for itself.
os.environ["PIPELINE_OFFLINE"] = "1"
os.environ.pop("PIPELINE_WORKSPACE", None)
# Triage would load a network in every test that crops. Its own tests turn it on in pipeline.toml.
os.environ["PIPELINE_CHECK_SPECIES"] = "0"


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos, checklists and recorded replies, which is not part of the repository."""
    folder = os.environ.get("PIPELINE_TEST_DATA")
    if not folder:
        pytest.skip("needs real photos and recorded replies: set PIPELINE_TEST_DATA to their folder")
    return Path(folder).absolute()


@pytest.fixture
def workspace(tmp_path):
    """An empty, open workspace."""
    with open_workspace(tmp_path / "dataset", create=True, lock=False) as opened:
        yield opened


@pytest.fixture
def command(tmp_path):
    """Runs `pipeline` as a user would, in a scratch folder."""

    def run(*arguments):
        line = [sys.executable, "-m", "pipeline", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=900)

    return run
