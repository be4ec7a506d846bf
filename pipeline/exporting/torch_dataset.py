"""One split's crops as a torch Dataset, with a label at every rank."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from PIL import Image
from torch.utils.data import Dataset

from pipeline.exporting.classes import list_classes
from pipeline.stored_images import open_stored
from taxonomy.lineage import RANKS

UNKNOWN = -100  # which torch's cross-entropy passes over


class CropDataset(Dataset[tuple[Any, dict[str, int]]]):
    """An item is an image, and a label by rank: an index into `classes[rank]`, the same in every split, or `UNKNOWN`.

    It holds arrays and no open file, so it travels to spawned workers, and forked ones do not copy it.
    """

    def __init__(
        self, root: Path, dataset: Path, split: str, side: int, transform: Callable[[Image.Image], Any] | None
    ) -> None:
        self.root, self.split, self.side, self.transform = root, split, side, transform
        with pq.ParquetFile(dataset) as file:
            species = list_classes(file)
            rows = file.read(["sample_id", "path", "species", "split"])
        rows = rows.filter(pc.equal(rows["split"], split))
        ranks = [{**one.lineage._asdict(), "species": one.species} for one in species.values()]
        self.classes: dict[str, list[str]] = {
            **{rank: sorted({one[rank] for one in ranks} - {None}) for rank in RANKS},
            "species": list(species),
        }
        numbers = {rank: {name: index for index, name in enumerate(names)} for rank, names in self.classes.items()}
        self._labels = [{rank: numbers[rank].get(name, UNKNOWN) for rank, name in one.items()} for one in ranks]
        self.targets = np.array([species[name].number for name in rows["species"].to_pylist()], np.int64)
        self._ids, self._paths = (np.array(rows[name].to_pylist(), np.bytes_) for name in ("sample_id", "path"))

    @property
    def sample_ids(self) -> list[str]:
        return [key.decode() for key in self._ids]

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[Any, dict[str, int]]:
        path, labels = self.root / self._paths[index].decode(), dict(self._labels[self.targets[index]])
        if self.transform:
            return self.transform(open_stored(path)), labels
        square = open_stored(path, at_least=self.side).resize((self.side, self.side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1).contiguous() / 255, labels
