"""What runs on a node. Light to import, since every worker process does."""

import os
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from pipeline import threads
from pipeline.cluster.residents import Make
from taxonomy.errors import UserError


def run(
    beacon: Path, cores: int, neural: bool, function: Callable[[Sequence[Any]], Iterable[Any]], items: Sequence[Any]
) -> list[Any]:
    # A node that joined late without the shared folder would otherwise store photos on a disk of its own.
    if not beacon.exists():
        raise unseen(os.uname().nodename, beacon.parent)
    threads.confine(cores)
    if neural:
        import torch

        torch.set_num_threads(cores)
    return list(function(items))


class Lodger:
    def __init__(self, make: Make) -> None:
        threads.confine(1)
        self._function = make()

    def greet(self) -> None:
        """Answers once it has started."""

    def call(self, item: Any) -> Any:
        return self._function(item)


def unseen(node: str, folder: Path) -> UserError:
    return UserError(
        f"The cluster's node {node} cannot see {folder}. Put it on a file system that every node has at this same "
        "path, or leave out --ray."
    )


def can_see(paths: Iterable[Path]) -> bool:
    return all(map(os.path.exists, paths))


def can_write(folder: Path) -> bool:
    return os.access(folder, os.W_OK)


def source_digest() -> str:
    """Nodes with other code would give other results, and version numbers miss a change in a clone."""
    installed = Path(__file__).parents[2]
    parts = *(f"pipeline/{part}" for part in ("cluster", "web", "ingesting", "matching", "cropping")), "detector"
    files = [file for part in parts for file in sorted((installed / part).glob("*.py"))]
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
