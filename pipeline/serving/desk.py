"""What the server does with a photo, apart from HTTP."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from math import ceil
from pathlib import Path
from typing import IO

from PIL import Image

from pipeline.images import as_jpeg, decode
from pipeline.predicting.predictor import Predictor
from pipeline.reviewing.species import SpeciesNames
from pipeline.serving.history import Entry, History
from pipeline.serving.sightings import add_sighting
from pipeline.workspace import open_workspace

MOST_PIXELS = 120_000_000
PREVIEW_SIDE = 1280  # at most
LONGEST_NAME = 200
HANDS = 2  # photos that are decoded at once: one while the other is in the networks. This bounds the memory.


class Desk:
    def __init__(self, predictor: Predictor, root: Path | None) -> None:
        """`root` is the workspace that takes sightings, if any does."""
        self.predictor, self.root, self.history = predictor, root, History()
        self.hands, self._previews = ThreadPoolExecutor(HANDS), ThreadPoolExecutor(1)
        self.answered = 0
        self.sighted: set[str] = set()

    def name(self, visitor: str, file: IO[bytes], file_name: str) -> Entry:
        """Raises `UnreadableImage`."""
        upload = file.read()
        photo = decode(upload, lambda _: None, MOST_PIXELS).image
        preview = self._previews.submit(_preview, photo)  # on another core, meanwhile
        prediction = self.predictor.name_photo(photo, file_name[:LONGEST_NAME])
        key, now = secrets.token_urlsafe(12), datetime.now(UTC).isoformat(timespec="seconds")
        entry = Entry(**vars(prediction), id=key, time=now, preview=f"/api/history/{key}/preview")
        self.history.add(visitor, entry, preview.result(), upload if self.root and entry.animals else b"")
        self.answered += 1
        return entry

    def species(self) -> list[str]:
        """Those that a sighting can be given."""
        if not self.root:
            return []
        with open_workspace(self.root, lock=False) as ws:
            return SpeciesNames(ws.catalog).all()

    def sight(self, visitor: str, entry: Entry, animal: int, species: str, observer: str | None) -> tuple[str, str]:
        """Returns the crop's sample_id, and the species as the dataset spells it."""
        upload = self.history.picture(visitor, entry.id, "upload") or b""
        with open_workspace(self.root, lock=False) as ws:
            sample_id = add_sighting(ws, upload, entry.animals[animal].box, species, visitor, observer)
            entry.sightings[animal] = SpeciesNames(ws.catalog).species(species)
        self.history.update(visitor, entry)
        self.sighted.add(sample_id)
        return sample_id, entry.sightings[animal]

    def close(self) -> None:
        self.hands.shutdown(cancel_futures=True)
        self._previews.shutdown()
        self.history.close()


def _preview(photo: Image.Image) -> bytes:
    return as_jpeg(photo.reduce(ceil(max(photo.size) / PREVIEW_SIDE)), 82)
