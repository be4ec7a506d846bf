"""One small collection with all that an export must cope with: links and files, each kind of licence, tags, paths."""

import csv
import io
import shutil
from types import SimpleNamespace

import pytest
from PIL import ExifTags, Image

import pipeline
from pipeline.reviewing.decisions import Change, deciding
from pipeline.workspace import open_workspace
from tests.pipeline.exporting.kit import FORMULA, KEYS, PRIVATE, noise, rows_of
from tests.servers import FakeServices


@pytest.fixture(scope="session")
def server():
    with FakeServices() as running:
        yield running


@pytest.fixture
def services(server, monkeypatch):
    """Online, on the server that has the collection's photos. A test may change its routes."""
    for variable, value in server.environment.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr(server, "routes", dict(server.routes))
    server.requests.clear()
    return server


@pytest.fixture(scope="session")
def original(server, tmp_path_factory):
    """Not to be changed. Aglais io has one photo, so it is in train alone, and it comes last, so its label does too."""
    folder = tmp_path_factory.mktemp("jane") / "private place"
    (folder / "own" / "Aglais io").mkdir(parents=True)
    (folder / "own" / "Aglais io" / "1.jpg").write_bytes(tagged("own", orientation=6))
    (folder / "own" / "metadata.csv").write_text(f"file,credit,specimen\n1.jpg,Jane ({folder}/x.jpg),{PRIVATE}\n")
    (folder / "unlicensed" / "Pieris rapae").mkdir(parents=True)
    (folder / "unlicensed" / "Pieris rapae" / "1.jpg").write_bytes(noise("unlicensed"))
    terms = ["CC-BY-4.0"] * 4 + ["CC0", "CC-BY-NC-4.0", "CC-BY-SA-4.0", "CC-BY-ND-4.0", "all rights reserved", ""]
    with (folder / "urls.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["url", "species", "license", "credit", "observation id", "dataset key"])
        for key, species in zip(KEYS, ("Pieris rapae", "Vanessa cardui"), strict=True):
            for number, license in enumerate(terms):
                path = f"/img/{species[0]}{number}.jpg"
                server.routes[path] = tagged(path)
                table.writerow([server.url + path, species, license, FORMULA, f"{species[0]}{max(number, 1)}", key])
    root = folder / "dataset"
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in server.environment.items():
            patch.setenv(variable, value)
        for species, family, subfamily in (
            ("Pieris rapae", "Pieridae", "Pierinae"),
            ("Vanessa cardui", "Nymphalidae", "Nymphalinae"),
        ):
            server.add_species(species, family=family, subfamily=subfamily)
        pipeline.ingest(folder / "urls.csv", folder / "unlicensed", workspace=root, allow_licenses="any")
    pipeline.ingest(folder / "own", workspace=root, license="CC-BY-4.0")
    pipeline.crop(workspace=root, whole=True, margin=0.2)
    pipeline.split(workspace=root)
    sample = {row["source_ref"].rpartition("/")[2]: row["sample_id"] for row in rows_of(root)}
    with open_workspace(root) as ws, deciding(ws, "a test") as step:
        step.change(Change(sample["P2.jpg"], "accept", sex="male", box=(10, 8, 60, 50)))
        second = step.draw(sample["P2.jpg"], (40, 30, 90, 70))
        step.change(Change(second, "accept", given_name="Vanessa cardui"))
        step.draw(sample["V2.jpg"], (5, 5, 50, 40))
        step.change(Change(sample["V2.jpg"], "reject"))
    pipeline.split(workspace=root)
    return SimpleNamespace(root=root, folder=folder, two_animals=sample["P2.jpg"], rows=rows_of(root))


@pytest.fixture
def root(original, tmp_path):
    """A copy of its workspace, to change."""
    return shutil.copytree(original.root, tmp_path / "dataset")


def tagged(seed, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (59.0, 19.0, 0.0), ExifTags.GPS.GPSMapDatum: "GPS DATUM"}
    encoded = io.BytesIO()
    Image.open(io.BytesIO(noise(seed))).save(encoded, "JPEG", exif=exif, xmp=b"<exif:GPSLatitude/>", comment="GPS 59N")
    return encoded.getvalue() + b"a video with GPS 59N"
