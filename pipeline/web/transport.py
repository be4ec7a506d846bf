"""Sends one request and reads its reply: no retry, no redirect, no pace."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from urllib3 import HTTPHeaderDict, exceptions

from pipeline.web.connections import HOSTS_KEPT_OPEN, GuardedAdapter, is_plainly_private, resolve
from pipeline.web.errors import Interrupted, PrivateAddress, Unacceptable, WebError

DEFAULT_PORTS = {"http": 80, "https": 443}
CHUNK_BYTES = 1 << 20


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin":
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in DEFAULT_PORTS and (host := parts.hostname):
                return cls(parts.scheme, host, parts.port or DEFAULT_PORTS[parts.scheme])
        raise Unacceptable("not an http or https address")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: HTTPHeaderDict
    body: bytes  # empty unless the status is 200
    url: str

    @property
    def cookie(self) -> str:
        """What the reply set, as a request would send it back."""
        return "; ".join(line.partition(";")[0] for line in self.headers.getlist("Set-Cookie"))


class Transport:
    """requests sets up each host's connections with the user's proxy and certificates. They are then used directly,
    because preparing every request anew takes about as long as checking a small photo.
    """

    def __init__(
        self, trusts: Callable[[str, int], bool], timeout: float, connections: int, stopping: threading.Event
    ) -> None:
        self._trusts, self._timeout = trusts, timeout
        self._adapter = GuardedAdapter(trusts, timeout, connections, stopping)
        self._pool = lru_cache(HOSTS_KEPT_OPEN)(self._new_pool)

    def close(self) -> None:
        self._pool.cache_clear()
        self._adapter.close()

    def get(self, origin: Origin, url: str, headers: Mapping[str, str], max_bytes: int) -> Reply:
        """The libraries' own errors quote the URL, and with it any key, so none of them gets out."""
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        try:
            pool = self._pool(origin)
            if pool.proxy:  # which makes the connection, so the address can only be checked beforehand
                with suppress(OSError):  # behind a proxy, outside names need not resolve
                    resolve(origin.host, origin.port, trusted=self._trusts(origin.host, origin.port))
                if origin.scheme == "http":
                    target = origin.url.removesuffix(":80") + target
            options = {"retries": False, "redirect": False, "assert_same_host": False, "preload_content": False}
            response = pool.urlopen("GET", target, headers=headers, timeout=self._timeout, **options)
            try:
                body = _read(response, max_bytes) if response.status == 200 else b""
                if response.length_remaining is not None and response.length_remaining < CHUNK_BYTES:
                    response.drain_conn()  # a short error page is read, so that the connection can serve again
            finally:
                response.close()
                response.release_conn()
        except PrivateAddress:
            raise WebError("a private address, which needs --allow-private-hosts") from None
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
        with requests.Session() as environment:
            found = environment.merge_environment_settings(origin.url, {}, None, None, None)
        proxies = {} if is_plainly_private(origin.host) else found["proxies"]
        request = requests.Request("GET", origin.url).prepare()
        pool = self._adapter.get_connection_with_tls_context(request, found["verify"], proxies)
        self._adapter.cert_verify(pool, origin.url, found["verify"], None)
        return pool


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
