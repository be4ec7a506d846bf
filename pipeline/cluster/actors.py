"""A resident on a cluster's node."""

from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.cluster import tasks
from pipeline.cluster.residents import MOST_CALLS, STARTING_SECONDS, Make, WorkerLost

# It claims no core, since it may wait an hour for a quota. Ray repeats no call: that would be a request out of turn.
_Lodger: Any = ray.remote(num_cpus=0, max_restarts=0, max_task_retries=0)(tasks.Lodger)


class Actor:
    def __init__(self, node_id: str, make: Make) -> None:
        on_node = NodeAffinitySchedulingStrategy(node_id, False)
        self._actor = _Lodger.options(scheduling_strategy=on_node, max_concurrency=MOST_CALLS).remote(make)
        self._greeting = self._actor.greet.remote()

    def await_start(self) -> None:
        if greeting := self._greeting:
            _answer(greeting, STARTING_SECONDS)
            self._greeting = None

    def call(self, item: Any) -> Any:
        return _answer(self._actor.call.remote(item))

    def close(self) -> None:
        ray.kill(self._actor)


def _answer(call: Any, timeout: float | None = None) -> Any:
    try:
        return ray.get(call, timeout=timeout)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        raise WorkerLost from error
