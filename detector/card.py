"""What a detector file says about itself, in its safetensors header. Reading it needs no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from taxonomy.errors import UserError

FILE_FORMAT = 1
HEADER_KEY = "butterfly-pipeline.detector"
ID_LENGTH = 12


@dataclass(frozen=True)
class Card:
    architecture: str
    targets: list[str]  # what it was taught to find
    sure_score: float  # from this score on, its boxes held up on held-out photos; above 1 if none did
    trained_on: list[str]  # the first ID_LENGTH characters of each photo_id, so that it is never scored on one

    def header(self) -> dict[str, str]:
        return {HEADER_KEY: json.dumps(asdict(self) | {"format": FILE_FORMAT})}


def read_card(path: Path) -> Card:
    from safetensors import SafetensorError, safe_open

    if not path.is_file():
        raise UserError(f"There is no detector {path}. `pipeline detector train` makes one.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
        if header.pop("format") > FILE_FORMAT:
            raise UserError(f"The detector {path} comes from a newer release. Upgrade butterfly-pipeline.")
        return Card(**header)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a detector made by `pipeline detector train`, or it is damaged.") from error


def file_name(path: Path) -> str:
    """The name that its crops record."""
    return f"faster-rcnn-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"
