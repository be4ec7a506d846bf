"""Who does a stage's per-photo work. It runs the same functions on this machine's threads as on a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from pipeline.cluster.residents import Post
from pipeline.threads import MOST_THREADS, ahead, cores

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Workers:
    """This machine. For a cluster's sake, functions and items must pickle, and a second run must do no harm."""

    def map(
        self, function: Callable[[Item], Answer], items: Iterable[Item], per_task: int = 1
    ) -> Generator[Answer, None, None]:
        """In order. A cluster sends `per_task` items to a node at a time."""
        return ahead(function, items)

    def stream(
        self,
        function: Callable[[Iterable[Item]], Iterable[Answer]],
        items: Iterable[Item],
        count: int,
        per_task: int,
        *,
        neural: bool = False,
    ) -> Generator[Answer, None, None]:
        """For a function that has threads of its own. Here it gets all `count` items, and on a cluster `per_task`."""
        yield from function(items)

    def posts(self, most: int, *, busy: bool) -> list[Post | None]:
        """For residents; None is this process. Here others are worth starting only for a job that keeps it `busy`."""
        from pipeline.cluster.processes import Process

        return [None, *(Post(Process) for _ in range(1, min(most, cores(), MOST_THREADS) if busy else 1))]

    def has_gpu(self) -> bool:
        """Whether `neural` work runs on one."""
        from detector.devices import pick_device

        return pick_device().type != "cpu"

    def must_see(self, folder: Path, files: Sequence[Path]) -> None:
        """Refuses a folder if some worker cannot see these files in it."""


LOCAL = Workers()
_current = ContextVar("workers", default=LOCAL)


def workers() -> Workers:
    """Those of the stage that this thread is running."""
    return _current.get()


@contextmanager
def working_on(address: str | None, root: Path) -> Iterator[None]:
    """Gives the work within to the cluster at this address. With none, a stage keeps those of the stage that ran it."""
    if address is None:
        yield
        return
    from pipeline.cluster.connecting import connected

    with connected(address):
        from pipeline.cluster.nodes import cluster_over

        with cluster_over(root) as cluster:
            token = _current.set(cluster)
            try:
                yield
            finally:
                _current.reset(token)
