"""Sends one request and reads its reply: no retry, no redirect, no pace."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from urllib3 import HTTPHeaderDict, Retry, Timeout, exceptions

from pipeline.web.connections import HOSTS_KEPT_OPEN, Guard, GuardedAdapter, is_plainly_private
from pipeline.web.errors import Forbidden, Interrupted, PrivateAddress, Unacceptable

DEFAULT_PORTS = {"http": 80, "https": 443}
CHUNK_BYTES = 1 << 20
ONCE = {"retries": Retry(False), "redirect": False, "assert_same_host": False, "preload_content": False}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @staticmethod
    def of(url: str) -> "Origin":
        return _origin("/".join(url.split("/", 3)[:3]))  # a table's URLs share few beginnings

    @property
    def url(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@lru_cache(1024)
def _origin(url: str) -> Origin:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in DEFAULT_PORTS and (host := parts.hostname):
            return Origin(parts.scheme, host, parts.port or DEFAULT_PORTS[parts.scheme])
    raise Unacceptable("not an http or https address")


class Request(NamedTuple):
    origin: Origin
    url: str
    headers: Mapping[str, str]
    max_bytes: int


@dataclass(frozen=True)
class Reply:
    status: int
    headers: HTTPHeaderDict
    body: bytes  # empty unless the status is 200
    url: str

    @property
    def size(self) -> int:
        return len(self.body)

    @property
    def cookie(self) -> str:
        """What the reply set, as a request would send it back."""
        return "; ".join(line.partition(";")[0] for line in self.headers.getlist("Set-Cookie"))


class Wiring(NamedTuple):
    """All that another process needs to make a transport like this one's."""

    guard: Guard
    timeout: float
    connections: int


class Transport:
    """requests sets up each host's connections with the user's proxy and certificates. They are then used directly,
    because preparing every request anew takes about as long as checking a small photo.
    """

    def __init__(self, wiring: Wiring, stopping: threading.Event) -> None:
        self._guard, self._timeout = wiring.guard, Timeout(wiring.timeout)
        self._adapter = GuardedAdapter(*wiring, stopping)
        self._pool = lru_cache(HOSTS_KEPT_OPEN)(self._new_pool)

    def close(self) -> None:
        self._pool.cache_clear()
        self._adapter.close()

    def get(self, request: Request) -> Reply:
        """The libraries' own errors quote the URL, and with it any key, so none of them gets out."""
        origin, url, headers, max_bytes = request
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        try:
            pool = self._pool(origin)
            if pool.proxy:  # which makes the connection, so the address can only be checked beforehand
                with suppress(OSError):  # behind a proxy, outside names need not resolve
                    self._guard.resolve(origin.host, origin.port)
                if origin.scheme == "http":
                    target = origin.url.removesuffix(":80") + target
            response = pool.urlopen("GET", target, headers=headers, timeout=self._timeout, **ONCE)
            try:
                body = _read(response, max_bytes) if response.status == 200 else b""
                if response.length_remaining is not None and response.length_remaining < CHUNK_BYTES:
                    response.drain_conn()  # a short error page is read, so that the connection can serve again
            finally:
                response.close()
                response.release_conn()
        except PrivateAddress:
            raise Forbidden("a private address, which needs --allow-private-hosts") from None
        except (ValueError, requests.RequestException):
            raise Unacceptable("not a valid web address") from None
        except exceptions.SSLError:
            raise Interrupted("no secure connection: check the host's certificate", whole_host=True) from None
        except (exceptions.NewConnectionError, exceptions.ProxyError):
            raise Interrupted("no connection", whole_host=True) from None
        except exceptions.TimeoutError:
            raise Interrupted("timed out") from None
        except exceptions.HTTPError:
            raise Interrupted("the connection broke") from None
        return Reply(response.status, response.headers, body, url)

    def _new_pool(self, origin: Origin) -> Any:
        proxies, verify = _environment(origin)
        request = requests.Request("GET", origin.url).prepare()
        pool = self._adapter.get_connection_with_tls_context(request, verify, proxies)
        self._adapter.cert_verify(pool, origin.url, verify, None)
        return pool


def is_proxied(origin: Origin) -> bool:
    return bool(requests.utils.select_proxy(origin.url, _environment(origin)[0]))


def _environment(origin: Origin) -> tuple[Any, Any]:
    """The user's proxies and certificates."""
    with requests.Session() as environment:
        found = environment.merge_environment_settings(origin.url, {}, None, None, None)
    return {} if is_plainly_private(origin.host) else found["proxies"], found["verify"]


def _read(response: Any, max_bytes: int) -> bytes:
    chunks, size = [], 0
    if (response.length_remaining or 0) <= max_bytes:
        for chunk in response.stream(CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            if size > max_bytes:
                break
        else:
            return b"".join(chunks)
    raise Unacceptable(f"over the limit of {max_bytes / 1e6:g} MB")
