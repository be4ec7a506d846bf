"""Joins a running Ray cluster, or says quickly why it cannot. It never starts one."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from ipaddress import ip_address

from taxonomy.errors import UserError

PATIENCE_SECONDS = 5
# Ray reads these on import. By itself it tries for a quarter of an hour to reach a server that is not Ray's.
IMPATIENCE = {
    "RAY_NUM_REDIS_GET_RETRIES": 1,
    "RAY_gcs_rpc_server_connect_timeout_s": 2,
    "RAY_py_gcs_connect_timeout_s": PATIENCE_SECONDS,
    "RAY_gcs_server_request_timeout_seconds": 3 * PATIENCE_SECONDS,
}
HOW_TO_GIVE = "Give --ray the HOST:PORT that `ray start --head` printed, such as 10.0.0.1:6379."


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the calling program has made itself is used, and left open."""
    if not find_spec("ray"):
        raise UserError("--ray needs an extra: pip install 'butterfly-pipeline[ray]'")
    if ip_address(_knock(address)).is_loopback:
        # On any system this keeps Ray from swapping loopback for an outside address, on which nothing may listen.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    for name, value in IMPATIENCE.items():
        os.environ.setdefault(name, str(value))
    import ray

    if ray.is_initialized():
        if address != (joined := ray.get_runtime_context().gcs_address):
            raise UserError(f"This program has joined the Ray cluster at {joined}. Give that, or call ray.shutdown().")
        yield
        return
    try:
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        ray.shutdown()
        cause = str(error.__cause__ or error).strip()
        if isinstance(error, ray.exceptions.AuthenticationError):  # its message has the remedy
            raise UserError(f"The Ray cluster at {address} asks for its token. {cause}") from error
        why = cause.splitlines()[-1] if "Traceback" in cause else " ".join(cause.split())
        raise UserError(
            f"Could not join a Ray cluster at {address} ({why}). "
            f"{HOW_TO_GIVE} Run this command on one of the cluster's nodes, with the same Ray and Python."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> str:
    """Returns the IP address that answered."""
    parts = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address)
    if not parts or not 0 < int(parts[2]) < 2**16:
        raise UserError(f"{address!r} is not a cluster's address. {HOW_TO_GIVE}")
    try:
        with socket.create_connection((parts[1].strip("[]"), int(parts[2])), PATIENCE_SECONDS) as connection:
            return str(connection.getpeername()[0])
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise UserError(f"Nothing answers at {address} ({why}). Is the cluster running? {HOW_TO_GIVE}") from error
