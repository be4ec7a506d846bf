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


def is_abandoned(path: Path) -> bool:
    """Whether this is one of the temporary paths above, and the process that began it has ended."""
    import psutil

    match = re.fullmatch(r"\..+\.(\d{1,9})-\d+\.partial", path.name)
    return match is not None and not psutil.pid_exists(int(match[1]))
