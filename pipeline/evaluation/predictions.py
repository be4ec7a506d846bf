"""A model's answers for a set of crops, and their columns in predictions.parquet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pipeline.evaluation.metrics import Classes


@dataclass(frozen=True)
class Predictions:
    """A class is a position in the model's list of species."""

    top_classes: Classes  # [crops, up to 5], the likeliest first
    top_probabilities: NDArray[np.float32]
    member_classes: Classes  # [crops, members]

    @property
    def predicted(self) -> Classes:
        return self.top_classes[:, 0]

    @property
    def confidence(self) -> NDArray[np.float32]:
        return self.top_probabilities[:, 0]

    def columns(self, species: Sequence[str], member_names: Sequence[str]) -> dict[str, pa.Array]:
        names = pa.array(species)
        starts = np.arange(0, self.top_classes.size + 1, self.top_classes.shape[1])
        return {
            "predicted": names.take(self.predicted),
            "confidence": pa.array(self.confidence),
            "top5": pa.ListArray.from_arrays(starts, names.take(self.top_classes.ravel())),
            "top5_probabilities": pa.ListArray.from_arrays(starts, self.top_probabilities.ravel()),
            **{name: names.take(classes) for name, classes in zip(member_names, self.member_classes.T, strict=True)},
        }

    @classmethod
    def read(
        cls, path: Path, sample_ids: list[str], species: Sequence[str], member_names: Sequence[str]
    ) -> Self | None:
        """None unless the file holds the answers for just these crops."""
        try:
            table = pq.read_table(path, columns=["sample_id", "top5", "top5_probabilities", *member_names])
        except (FileNotFoundError, pa.ArrowInvalid):
            return None
        if table["sample_id"].to_pylist() != sample_ids:
            return None

        def classes(names: pa.ChunkedArray) -> Classes:
            return np.asarray(pc.index_in(names, pa.array(species)), np.int64)

        return cls(
            classes(pc.list_flatten(table["top5"])).reshape(len(table), -1),
            np.asarray(pc.list_flatten(table["top5_probabilities"]), np.float32).reshape(len(table), -1),
            np.stack([classes(table[name]) for name in member_names], 1),
        )
