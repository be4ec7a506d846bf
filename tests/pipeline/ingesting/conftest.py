import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from pipeline.web import session
from tests.servers import FakeServices, Loopback
from tests.servers.pictures import picture


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """The workspace is ./dataset, as it is for a user."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def services(monkeypatch):
    """Online, with every service on one loopback server, and with brief pauses between retries."""
    with FakeServices() as running:
        for variable, value in running.environment.items():
            monkeypatch.setenv(variable, value)
        monkeypatch.setattr(session, "FIRST_RETRY_SECONDS", 0.002)
        running.add_species("Vanessa cardui")
        running.add_species("Pieris rapae", family="Pieridae", subfamily="Pierinae")
        yield running


@pytest.fixture
def other_host(services):
    """A second loopback server, which no setting names."""
    with Loopback() as running:
        yield running


@pytest.fixture
def write(tmp_path):
    """Writes a file: text, bytes, or by default a picture of its own."""

    def write_file(name, content=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            picture(name) if content is None else content.encode() if isinstance(content, str) else content
        )
        return path

    return write_file


@pytest.fixture
def manifest(tmp_path):
    """The rows of photos.parquet with these values, in the order of their `source_ref`."""

    def read(workspace="dataset", **wanted):
        rows = pq.read_table(tmp_path / workspace / "manifests" / "photos.parquet").to_pylist()
        rows = [row for row in rows if all(row[column] == value for column, value in wanted.items())]
        return sorted(rows, key=lambda row: row["source_ref"])

    return read


@pytest.fixture
def revisions(tmp_path):
    """How often each table has been written."""

    def read():
        with closing(sqlite3.connect(tmp_path / "dataset" / "catalog.sqlite")) as catalog:
            return dict(catalog.execute("SELECT name, revision FROM revisions"))

    return read
