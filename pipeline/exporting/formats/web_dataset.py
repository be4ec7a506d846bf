"""WebDataset shards: tar files with a .jpg, a .cls and a .json for each sample."""

import json
import tarfile
from contextlib import ExitStack
from typing import BinaryIO

from pipeline.exporting.formats import writer
from pipeline.exporting.formats.writer import Row, Writer

# Headers differ only in name, size and checksum. Patching those in takes a tenth of tarfile's time.
_BLANK = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
_OWNER, _TIME, _REST = _BLANK[100:124], _BLANK[136:148], _BLANK[156:]
_FIXED_SUM = sum(_OWNER + _TIME + b" " * 8 + _REST)


class WebDataset(Writer):
    def start(self) -> None:
        self._open = self.enter_context(ExitStack())
        self._file: BinaryIO | None = None
        self._shard, self._bytes, self._path = 0, 0, ""

    def add(self, row: Row, image: bytes) -> str:
        if not self._file or self._bytes >= writer.SHARD_BYTES:
            self._file = self._next_shard()
        key, facts = row["sample_id"], row.copy()
        del facts["path"], facts["label"]
        members = (
            *_member(f"{key}.jpg", image),
            *_member(f"{key}.cls", b"%d" % row["class_index"]),
            *_member(f"{key}.json", json.dumps(facts).encode()),
        )
        self._bytes += self._file.write(b"".join(members))
        return self._path

    def _next_shard(self) -> BinaryIO:
        self._open.close()
        self._path = f"{self.split}/{self.split}-{self._shard:06}.tar"
        self._shard, self._bytes = self._shard + 1, 0
        (self.folder / self.split).mkdir(exist_ok=True)
        file = self._open.enter_context((self.folder / self._path).open("wb", buffering=1 << 20))
        self._open.callback(file.write, bytes(2 * tarfile.BLOCKSIZE))  # the end of an archive
        return file

    @classmethod
    def usage(cls, split: str) -> str:
        return (
            "from glob import glob\n\nimport webdataset\n\n"
            f'shards = webdataset.WebDataset(sorted(glob("{split}/*.tar")), shardshuffle=False)\n'
            'image, class_index, facts = next(iter(shards.decode("pil").to_tuple("jpg", "cls", "json")))'
        )


def _member(name: str, data: bytes) -> tuple[bytes, bytes, bytes]:
    label, size = name.encode(), b"%011o\0" % len(data)
    checksum = b"%06o\0 " % (_FIXED_SUM + sum(label) + sum(size))
    header = b"".join((label.ljust(100, b"\0"), _OWNER, size, _TIME, checksum, _REST))
    return header, data, bytes(-len(data) % tarfile.BLOCKSIZE)
