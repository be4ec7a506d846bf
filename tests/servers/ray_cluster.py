"""A real Ray cluster of two nodes, which listens on loopback alone and contacts nothing else."""

import json
import os
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import psutil
from huggingface_hub.constants import HF_HOME

ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: stay on loopback, and look for no outside address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",  # or it would report that reports are off
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",
}
NODE = {
    "node_ip_address": "127.0.0.1",
    "num_cpus": 1,
    "num_gpus": 0,
    "object_store_memory": 80 * 2**20,
    "dashboard_agent_listen_port": 0,
    "include_log_monitor": False,
}


class RayCluster:
    """`nodes` holds each node's raylet, the head's first. Ray starts in a process of its own, with these settings."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="ray")  # short, for the sockets in it
        home = Path(self._folder.name)
        # Without this file the head asks the clouds' metadata servers where it is, even with usage reports off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        own = {"HOME": str(home), "RAY_TMPDIR": str(home), "HF_HOME": HF_HOME}
        self._host = psutil.Popen(
            [sys.executable, "-P", __file__], env=os.environ | ENVIRONMENT | own, cwd=home, stdin=PIPE, stdout=PIPE
        )
        try:
            self.address, *raylets = json.loads(self._host.stdout.readline())
        except BaseException:
            self.__exit__()
            raise
        self.nodes = list(map(psutil.Process, raylets))
        return self

    def __exit__(self, *exception):
        self.kill(self._host)
        self._host.communicate()
        self._folder.cleanup()

    def processes(self, node=None):
        top = node or self._host
        return [top, *top.children(recursive=True)]

    def kill(self, node):
        for process in self.processes(node):
            with suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    # With its accelerators stated, a node asks no cloud about them.
    nodes = [cluster.add_node(**NODE, resources={"TPU": 0}, include_dashboard=False, no_monitor=True) for _ in range(2)]
    print(json.dumps([cluster.address, *(node.all_processes["raylet"][0].process.pid for node in nodes)]), flush=True)
    sys.stdin.read()  # so it ends with the tests, however they end
