"""Parquet shards with the images inside, as Hugging Face's `datasets` reads them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.exporting.formats import writer
from pipeline.exporting.formats.writer import Row, Writer, hub_split

GROUP_BYTES = 16_000_000  # a reader loads a whole row group to show one image
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


class HuggingFace(Writer):
    def start(self) -> None:
        # `label` is where this ecosystem looks for the class number.
        self._facts = pa.schema(field for field in self.schema if field.name not in ("path", "label", "class_index"))
        features = {
            "image": {"_type": "Image"},
            "label": {"_type": "ClassLabel", "names": [one.species for one in self.classes]},
        }
        self._schema = pa.schema(
            [("image", IMAGE), ("label", pa.int64()), *self._facts],
            {"huggingface": json.dumps({"info": {"features": features}})},
        )
        self._file: Any = None
        self._shard = self._in_shard = self._in_group = 0
        self._rows: list[Row] = []
        self.callback(self._end_shard)

    def add(self, row: Row, image: bytes) -> str:
        path = self._path()
        self._rows.append(row | {"image": (image, f"{row['sample_id']}.jpg"), "label": row["class_index"]})
        self._in_group += len(image)
        self._in_shard += len(image)
        if self._in_shard >= writer.SHARD_BYTES:
            self._end_shard()
        elif self._in_group >= GROUP_BYTES:
            self._end_group()
        return path

    def _path(self) -> str:
        return f"data/{hub_split(self.split)}-{self._shard:05}.parquet"

    def _end_group(self) -> None:
        if not self._file:
            (self.folder / "data").mkdir(exist_ok=True)
            # A JPEG gains nothing from compression, a dictionary or statistics.
            names = self._facts.names
            self._file = pq.ParquetWriter(
                self.folder / self._path(),
                self._schema,
                compression=dict.fromkeys(names, "snappy"),
                use_dictionary=names,
                write_statistics=["label", *names],
            )
        self._file.write_table(pa.Table.from_pylist(self._rows, self._schema))
        self._rows, self._in_group = [], 0

    def _end_shard(self) -> None:
        if self._rows:
            self._end_group()
        if self._file:
            self._file.close()
        self._file, self._shard, self._in_shard = None, self._shard + 1, 0

    @classmethod
    def usage(cls, split: str) -> str:
        return (
            "import os\n\nfrom datasets import load_dataset\n\n"
            f'sample = load_dataset(os.getcwd(), split="{hub_split(split)}")[0]\n'
            'image, class_index = sample["image"], sample["label"]'
        )

    @classmethod
    def hub_files(cls, splits: Sequence[str]) -> Mapping[str, str]:
        return {hub_split(split): f"data/{hub_split(split)}-*.parquet" for split in splits}
