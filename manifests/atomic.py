"""Write, then rename: a reader or a kill never meets half a file."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def writer_of(path: Path) -> int | None:
    """The id of the process that began this file, if it is one of the temporary paths above."""
    match = re.fullmatch(r"\..+\.(\d{1,9})-\d+\.partial", path.name)
    return int(match[1]) if match else None
