"""What the formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from pipeline.exporting.classes import Class

SHARD_BYTES = 500_000_000

Row = dict[str, Any]  # of the published table


class Writer(ExitStack, ABC):
    """Writes one split, sample by sample. Its files are whole when its block ends."""

    whole_photos: ClassVar[bool] = False  # or crops
    on_threads: ClassVar[bool] = False  # whether `add` may be called from several at once, in any order
    columns: ClassVar[Sequence[str]] = ()  # of a row, if it needs only some

    def __init__(self, folder: Path, split: str, classes: Sequence[Class], schema: Any) -> None:
        super().__init__()
        self.folder, self.split, self.classes, self.schema = folder, split, classes, schema
        self.start()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def add(self, row: Row, image: bytes) -> str:
        """Returns the file that holds the image. A photo's rows come together; a whole photo only with the first."""

    @classmethod
    @abstractmethod
    def usage(cls, split: str) -> str:
        """Python that loads this split from within the export's folder."""

    @classmethod
    def hub_files(cls, splits: Sequence[str]) -> Mapping[str, str]:
        """The files of each split, if Hugging Face's `load_dataset` reads this format."""
        return {}


def hub_split(split: str) -> str:
    return "validation" if split == "val" else split
