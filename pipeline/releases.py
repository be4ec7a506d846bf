"""The folders under releases/: frozen copies of dataset.parquet, each with its hash. Light to import.

Photos and crops are named by their hashes, and never changed or deleted, so the table fixes the pixels too.
"""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from taxonomy.errors import UserError

FOLDER = "releases"
DATASET_FILE = "dataset.parquet"
RECORD_FILE = "release.json"
NAME = re.compile(r"\w([\w.+-]{0,58}\w)?")


@dataclass(frozen=True)
class Release:
    """What release.json holds."""

    name: str
    sha256: str  # of its dataset.parquet
    created: str
    samples: int
    species: int
    splits: dict[str, int]

    def write(self, folder: Path) -> None:
        (folder / RECORD_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


def release_dataset(root: Path, name: str) -> Path:
    """That release's dataset.parquet, checked against its hash."""
    expected, path = read_release(root, name).sha256, root / FOLDER / name / DATASET_FILE
    if not path.is_file() or file_hash(path) != expected:
        raise _altered(path)
    return path


def read_release(root: Path, name: str) -> Release:
    if name not in (names := release_names(root)):
        remedy = f"The releases here: {', '.join(names)}." if names else "Make one with `pipeline release NAME`."
        raise UserError(f"There is no release '{name}' in {root}. {remedy}")
    path = root / FOLDER / name / RECORD_FILE
    try:
        return Release(**json.loads(path.read_bytes()) | {"name": name})  # its folder may have been renamed
    except (FileNotFoundError, ValueError, TypeError) as error:
        raise _altered(path) from error


def release_names(root: Path) -> list[str]:
    return sorted(folder.name for folder in (root / FOLDER).glob("*/") if NAME.fullmatch(folder.name))


def file_hash(path: str | Path) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a small read)
        return hashlib.file_digest(file, "sha256").hexdigest()


def _altered(path: Path) -> UserError:
    return UserError(
        f"Release '{path.parent.name}' has been altered: {path} is not as it was made. "
        "Run `pipeline verify --repair`, restore it from a backup, or move its folder out of the workspace."
    )
