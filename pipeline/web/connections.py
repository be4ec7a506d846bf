"""Connections that refuse private addresses and give up on a reply that drips."""

import http.client
import io
import ipaddress
import socket
import threading
import time
from typing import Any, NamedTuple

from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NewConnectionError
from urllib3.util.connection import create_connection

from pipeline.web.errors import PrivateAddress

SLOWEST_BYTES_PER_SECOND = 10_000
NAT64 = ipaddress.ip_network("64:ff9b::/96")
BUFFER_BYTES = 1 << 16  # few reads, since each hands the interpreter to another thread
HOSTS_KEPT_OPEN = 16  # with 8 connections each, within the 256 open files that macOS allows


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):  # these forms carry an IPv4 address, which decides
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip)
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False))


def is_plainly_private(host: str) -> bool:
    """Whether the name alone shows that this is the user's own machine or network."""
    try:
        return not is_public(host)
    except ValueError:
        return host == "localhost"


def _is_relative(address: str) -> bool:
    """Whether it means something else on each machine."""
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified or ip.is_link_local


class Guard(NamedTuple):
    """Which addresses may be connected to."""

    allows_private: bool
    trusted: frozenset[tuple[str, int]] = frozenset()  # the hosts and ports that may be private in any case
    elsewhere: bool = False  # on a cluster's node: the user's leave is for their own localhost, not for this one's

    def resolve(self, host: str, port: int) -> list[str]:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if not (self.allows_private or (host, port) in self.trusted or all(map(is_public, addresses))):
            raise PrivateAddress
        if self.elsewhere and any(map(_is_relative, addresses)):
            raise PrivateAddress
        return addresses


class _Impatient(io.RawIOBase):
    """A socket's timeout restarts with each byte. This adds a deadline, which only a fair speed can extend."""

    def __init__(self, raw: Any, grace: float, stopping: threading.Event) -> None:
        self._raw = raw
        self._deadline = time.monotonic() + grace
        self._stopping = stopping

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if time.monotonic() > self._deadline or self._stopping.is_set():
            raise TimeoutError("the reply came too slowly")
        count: int = self._raw.readinto(buffer)
        self._deadline += count / SLOWEST_BYTES_PER_SECOND
        return count

    def close(self) -> None:
        self._raw.close()
        super().close()


class GuardedAdapter(HTTPAdapter):
    def __init__(self, guard: Guard, timeout: float, connections: int, stopping: threading.Event) -> None:
        self._timeout, self._stopping = timeout, stopping
        super().__init__(pool_connections=HOSTS_KEPT_OPEN, pool_maxsize=connections)
        self._equip(self.poolmanager, guard)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        known = proxy in self.proxy_manager
        manager = super().proxy_manager_for(proxy, **options)
        if not known and proxy.startswith("http"):
            self._equip(manager, Guard(allows_private=True))  # the socket goes to the user's own proxy
        return manager

    def _equip(self, manager: PoolManager, guard: Guard) -> None:
        timeout, stopping = self._timeout, self._stopping

        class Reply(http.client.HTTPResponse):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options)
                self.fp = io.BufferedReader(_Impatient(self.fp.detach(), timeout, stopping), BUFFER_BYTES)

        def connect(connection: HTTPConnection) -> socket.socket:
            # The address that was checked is the one connected to, so a second DNS answer cannot swap it.
            host, port = connection.host.strip("[]"), connection.port
            try:
                *others, last = guard.resolve(host, port)
                for address in others:
                    try:
                        return create_connection((address, port), timeout, socket_options=connection.socket_options)
                    except OSError:
                        continue
                return create_connection((last, port), timeout, socket_options=connection.socket_options)
            except (OSError, UnicodeError) as error:
                raise NewConnectionError(connection, str(error)) from error

        def pool(base: type[HTTPConnectionPool], connection: type[HTTPConnection]) -> type[HTTPConnectionPool]:
            guarded = type(connection.__name__, (connection,), {"response_class": Reply, "_new_conn": connect})
            return type(base.__name__, (base,), {"ConnectionCls": guarded})

        manager.pool_classes_by_scheme = {
            "http": pool(HTTPConnectionPool, HTTPConnection),
            "https": pool(HTTPSConnectionPool, HTTPSConnection),
        }
