"""`pip install .` must give what an editable install has."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (
        file for package in ("pipeline", "taxonomy", "manifests", "detector") for file in ROOT.glob(f"{package}/**/*")
    )
    assert packed == {
        file.relative_to(ROOT).as_posix() for file in files if file.is_file() and "__pycache__" not in file.parts
    }
    assert {".sql", ".toml", ".html", ".css", ".js", ".svg", ".yml"} <= {Path(name).suffix for name in packed}
