"""A Ray cluster as a stage's workers."""

import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.cluster import tasks
from pipeline.cluster.actors import Actor
from pipeline.cluster.residents import RETRIES, Post
from pipeline.cluster.workers import Answer, Item, Workers
from pipeline.console import counted, say
from taxonomy.errors import UserError

BEACON = ".cluster-"  # a file in the workspace, by which a node knows that it has this very folder
TASKS_PER_PLACE = 4  # sent ahead, so that one slow task leaves no core idle
NEURAL_CORES = 4  # at least, where nodes have them: each process holds its own copy of a network
CHECK_SECONDS = 60


@contextmanager
def cluster_over(root: Path) -> Iterator["Cluster"]:
    """The caller holds the workspace's lock."""
    for left_by_a_kill in root.glob(f"{BEACON}*"):
        left_by_a_kill.unlink()
    beacon = root / f"{BEACON}{secrets.token_hex(8)}"
    beacon.touch()
    try:
        yield Cluster(beacon)
    finally:
        beacon.unlink()  # which also fails the tasks that are still queued


class Cluster(Workers):
    def __init__(self, beacon: Path) -> None:
        self._beacon = beacon
        # By default Ray ends a process after each task on a GPU, and with it the network that was loaded.
        self._task: Any = ray.remote(max_retries=RETRIES, max_calls=0)(tasks.run)
        nodes = self._nodes = _working_nodes()
        if not nodes:
            raise UserError("No node of the Ray cluster has a CPU to offer. Add one with `ray start --address`.")
        cores = [int(node["Resources"]["CPU"]) for node in nodes]
        self._cores, self._smallest = sum(cores), min(cores)
        self._gpus = sum(int(node["Resources"].get("GPU", 0)) for node in nodes)
        ours = tasks.source_digest()
        if node := _failing_node(lambda: tasks.source_digest() == ours):
            raise UserError(f"The cluster's node {node} has another version of butterfly-pipeline. Install this one.")
        self.must_see(beacon.parent, [beacon])
        if node := _failing_node(lambda: tasks.can_write(beacon.parent)):
            raise UserError(f"The cluster's node {node} may not write to {beacon.parent}. Start Ray there as yourself.")
        gpus = f" and {counted(self._gpus, 'GPU')}" if self._gpus else ""
        say(f"Ray: {counted(len(nodes), 'node')}, with {counted(self._cores, 'core')}{gpus}.")

    def must_see(self, folder: Path, files: Sequence[Path]) -> None:
        if node := _failing_node(lambda: tasks.can_see(files)):
            raise tasks.unseen(node, folder)

    def has_gpu(self) -> bool:
        return self._gpus > 0

    def map(
        self, function: Callable[[Item], Answer], items: Iterable[Item], per_task: int = 1
    ) -> Generator[Answer, None, None]:
        return self._spread(partial(map, function), items, per_task, cores=1, neural=False)

    def stream(
        self,
        function: Callable[[Iterable[Item]], Iterable[Answer]],
        items: Iterable[Item],
        count: int,
        per_task: int,
        *,
        neural: bool = False,
    ) -> Generator[Answer, None, None]:
        # With fewer tasks than cores, each task takes several.
        share = self._cores // max(1, ceil(count / per_task))
        cores = min(self._smallest, NEURAL_CORES if neural else max(1, share))
        return self._spread(function, items, per_task, cores, neural)

    def posts(self, most: int, *, busy: bool) -> list[Post | None]:
        """One for each core, from the nodes in turn. These nodes are the ones that were checked."""
        addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
        here = addresses[ray.get_runtime_context().get_node_id()]
        cores = sorted((core, node["NodeID"]) for node in self._nodes for core in range(int(node["Resources"]["CPU"])))
        return [Post(partial(Actor, node), elsewhere=addresses[node] != here) for _, node in cores[:most]]

    def _spread(
        self,
        function: Callable[[Sequence[Item]], Iterable[Answer]],
        items: Iterable[Item],
        per_task: int,
        cores: int,
        neural: bool,
    ) -> Generator[Answer, None, None]:
        on_gpu = neural and self.has_gpu()
        task = self._task.options(num_cpus=cores, num_gpus=int(on_gpu))
        depth = TASKS_PER_PLACE * (self._gpus if on_gpu else self._cores // cores)
        rest, waiting = iter(items), deque[Any]()
        while some := list(islice(rest, per_task)):
            waiting.append(task.remote(self._beacon, cores, neural, function, some))
            if len(waiting) >= depth:
                yield from _answers(waiting.popleft())
        while waiting:
            yield from _answers(waiting.popleft())


def _answers(task: Any) -> Any:
    try:
        return ray.get(task)
    except RayTaskError as error:
        raise error.cause from error  # as the same function would have raised it here
    except RayError as error:
        raise UserError(
            f"The cluster failed a task again and again ({type(error).__name__}), as when nodes run out of memory. "
            "What was finished is kept: start Ray with a lower --num-cpus, and run this command again."
        ) from error


def _working_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def _failing_node(check: Callable[[], bool]) -> str | None:
    """Asks every node, however busy."""
    remote: Any = ray.remote(num_cpus=0, max_retries=RETRIES)(lambda test: test())
    asked = [
        (node, remote.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote(check))
        for node in _working_nodes()
    ]
    for node, answer in asked:
        name = f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
        try:
            if not ray.get(answer, timeout=CHECK_SECONDS):
                return name
        except RayError as error:
            why = str(getattr(error, "cause", "")).partition("\n")[0] or type(error).__name__
            raise UserError(
                f"The cluster's node {name} cannot run the pipeline ({why}). See that it is up, and has "
                "butterfly-pipeline installed beside Ray."
            ) from error
    return None
