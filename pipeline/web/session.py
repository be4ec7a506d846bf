"""Every request of the pipeline goes through one `Session`."""

import json
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, quote_plus, urlencode, urljoin, urlsplit

import requests
import urllib3

from pipeline.console import say
from pipeline.settings.services import ServicesSettings
from pipeline.web.connections import GuardedAdapter, is_plainly_private, resolve
from pipeline.web.errors import BadStatus, Blocked, Postponed, PrivateAddress, Unacceptable, Unavailable, WebError
from pipeline.web.hosts import Host
from pipeline.web.quotas import Ledger
from pipeline.web.services import COMMONS_WITHOUT_CONTACT, SERVICES, Quota

USER_AGENT = "butterfly-pipeline/0.1"
PUBLIC_HOST_RATE = 10  # photos a second from a host that publishes no limit
MAX_REDIRECTS = 8
MAX_REPLY_BYTES = 200_000_000  # of an API; a page of iNaturalist observations reaches tens of megabytes
MAX_ERROR_BYTES = 65_536
CHUNK_BYTES = 1 << 20
FIRST_RETRY_SECONDS = 0.25
FIRST_PAUSE_SECONDS = 5  # after a 429 that names no time
FAILURES_TO_GIVE_UP = 20
WORTH_MENTIONING_SECONDS = 20
REDIRECTS = frozenset({301, 302, 303, 307, 308})
PASSING_TROUBLE = frozenset({408, 429, 500, 502, 503, 504})
DEFAULT_PORTS = {"http": 80, "https": 443}

Origin = tuple[str, str, int]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    url: str  # after any redirects
    cookie: str  # what the reply set, as a request would send it back


class Session:
    """Safe for threads. Every failure is a `WebError`."""

    def __init__(self, settings: ServicesSettings) -> None:
        self.settings = settings
        self.offline = settings.is_offline()
        configured = {name: url for name in SERVICES if (url := settings.configured_url(name))}
        self._urls = {name: service.url for name, service in SERVICES.items()} | configured
        self._trusted = {origin(url)[1:] for url in configured.values()}
        self._contact = os.environ.get("PIPELINE_CONTACT") or settings.contact
        operator = f" ({quote(self._contact, safe=' @:/+,')})" if self._contact else ""
        self._headers = {"User-Agent": USER_AGENT + operator, "Accept-Encoding": "gzip"}
        self._stopping = threading.Event()
        self._adapter = GuardedAdapter(self._trusts, settings.timeout, settings.host_connections, self._stopping)
        self._ledger = Ledger()
        self._hosts: dict[tuple[Origin, str | None], Host] = {}
        self._quiet_until = 0.0
        logging.getLogger("urllib3.connectionpool").addFilter(_hide_keys)
        logging.getLogger("urllib3.connection").addFilter(_hide_keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._adapter.close()
        self._ledger.close()

    def stop(self) -> None:
        """Ends every wait and every transfer, in all threads."""
        self._stopping.set()

    def get_json(self, service: str, path: str, params: Mapping[str, Any] | None = None) -> Any:
        """`path` follows the service's base URL. A list among the parameters repeats its key; None drops it."""
        try:
            return json.loads(self.ask(service, path, params).body)
        except ValueError:
            raise WebError("the reply is not JSON") from None

    def ask(
        self, service: str, path: str, params: Mapping[str, Any] | None = None, headers: Mapping[str, str] = {}
    ) -> Reply:
        query = {key: _lower_if_bool(value) for key, value in (params or {}).items() if value is not None}
        if variable := SERVICES[service].key_variable:
            query["api_key"] = os.environ.get(variable, "").strip()
        url = f"{self._urls[service].rstrip('/')}/{path.lstrip('/')}" if path else self._urls[service]
        if query:
            url += f"?{urlencode(query, doseq=True)}"
        return self._follow(url, service, MAX_REPLY_BYTES, {**self._headers, **headers})

    def download(self, url: str, max_bytes: int) -> Reply:
        return self._follow(url, None, max_bytes, self._headers)

    def attempts(self) -> Iterator[int]:
        """Counts the tries at one request from 0, with a growing pause between them."""
        yield 0
        for retry in range(self.settings.retries):
            self._sleep(FIRST_RETRY_SECONDS * 2**retry)
            yield retry + 1

    def host(self, url: str, service: str | None = None) -> Host:
        """An API and the photos on the same host have separate limits."""
        key = (origin(url), service)
        return self._hosts.get(key) or self._hosts.setdefault(key, self._new_host(*key))

    def _new_host(self, where: Origin, api: str | None) -> Host:
        scheme, name, port = where
        own = is_plainly_private(name)  # the user's own server needs no politeness, and no proxy
        with requests.Session() as environment:
            found = environment.merge_environment_settings(f"{scheme}://{name}:{port}", {}, None, None, None)
        transport = {"verify": found["verify"], "proxies": {} if own else found["proxies"]}
        if api:
            quotas = COMMONS_WITHOUT_CONTACT if api == "commons" and not self._contact else SERVICES[api].requests
            interval = 0 if own else 1 / SERVICES[api].per_second
            return Host(name, port, interval, 4, transport, f"{api} requests at {name}:{port}", request_quotas=quotas)
        rate = self.settings.host_rate or (None if own else PUBLIC_HOST_RATE)
        interval, connections = 1 / rate if rate else 0, self.settings.host_connections
        for key, service in SERVICES.items():
            if name in service.media_hosts:
                connections = min(connections, service.media_connections or connections)
                return Host(name, port, interval, connections, transport, f"{key} media", (), service.media_bytes)
        return Host(name, port, interval, connections, transport)

    def _trusts(self, host: str, port: int) -> bool:
        return self.settings.allow_private_hosts or (host, port) in self._trusted

    def _follow(self, url: str, service: str | None, max_bytes: int, headers: Mapping[str, str]) -> Reply:
        if self.offline:
            raise Postponed("offline")
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._persist(self.host(url, service), url, max_bytes, headers, is_api=service is not None)
            if reply.status == 200:
                return reply
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                raise BadStatus(reply.status, reply.body)
            try:  # http.client reads headers as Latin-1
                url = urljoin(url, quote(reply.headers["Location"], safe="%/:?#[]@!$&'()*+,;=", encoding="latin-1"))
            except ValueError:
                raise Unacceptable("redirects to an address that is not valid") from None
            if service and "captcha" in urlsplit(url).path.lower():
                raise Blocked("blocked: it asks for a captcha")
            headers = self._headers  # a cookie stays with the address that it was meant for
        raise WebError("too many redirects")

    def _persist(self, host: Host, url: str, max_bytes: int, headers: Mapping[str, str], *, is_api: bool) -> Reply:
        """One address, with retries."""
        for attempt in self.attempts():
            try:
                with host.slots:
                    self._await_turn(host)
                    reply = self._send(host, url, max_bytes, headers)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                trouble, down = _describe(error)  # its own text quotes the URL
                continue
            if reply.status not in PASSING_TROUBLE:
                host.succeeded()
                return reply
            trouble, down = f"HTTP {reply.status}", False
            if reply.status == 429 or "Retry-After" in reply.headers:
                pause = _retry_after(reply, FIRST_PAUSE_SECONDS * 2**attempt)
                self._accept_wait(host, pause, f"{host.name} asks for a pause")
                host.pause(pause)
                trouble, down = f"{trouble}: too many requests", reply.status == 429
        if host.failed() >= (1 if down and is_api else 3 if down or is_api else FAILURES_TO_GIVE_UP):
            raise host.give_up(Unavailable(trouble))
        raise WebError(trouble)

    def _await_turn(self, host: Host) -> None:
        host.check_up()
        self._sleep(host.take_turn())
        while host.paused_until > time.monotonic():  # a 429 came in the meantime
            self._sleep(host.take_turn())
        host.check_up()
        self._await_quota(host, host.byte_quotas, 0)
        self._await_quota(host, host.request_quotas, 1)

    def _await_quota(self, host: Host, quotas: tuple[Quota, ...], amount: int) -> None:
        while quotas and (wait := self._ledger.claim(host.account, quotas, amount)):
            self._accept_wait(host, wait, f"the quota of {host.name} is used up")
            self._sleep(wait)

    def _accept_wait(self, host: Host, seconds: float, cause: str) -> None:
        if seconds < min(WORTH_MENTIONING_SECONDS, self.settings.max_wait_minutes * 60):
            return
        until = time.strftime("%a %H:%M", time.localtime(time.time() + min(seconds, 10**8) + 59))
        if seconds > self.settings.max_wait_minutes * 60:
            raise host.give_up(Postponed(f"{cause} until {until}"))
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + max(seconds, 600)
            say(f"Waiting: {cause} until {until}.")

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds) if seconds > 0 else self._stopping.is_set():
            raise Postponed("interrupted")

    def _send(self, host: Host, url: str, max_bytes: int, headers: Mapping[str, str]) -> Reply:
        request = requests.PreparedRequest()
        try:
            request.prepare_method("GET")
            request.prepare_url(url, None)
            request.prepare_headers(headers)
            request.prepare_auth(None)
            if host.transport["proxies"] and requests.utils.select_proxy(url, host.transport["proxies"]):
                with suppress(OSError):  # behind a proxy, outside names need not resolve here
                    resolve(host.name, host.port, trusted=self._trusts(host.name, host.port))
            response = self._adapter.send(request, stream=True, timeout=self.settings.timeout, **host.transport)
        except PrivateAddress:
            raise WebError("a private address, which needs --allow-private-hosts") from None
        except ValueError:
            raise Unacceptable("not a valid web address") from None
        with response:
            body = _read(response.raw, max_bytes) if response.status_code == 200 else response.raw.read(MAX_ERROR_BYTES)
        if host.byte_quotas:
            self._ledger.spend(host.account, host.byte_quotas, len(body))
        cookie = "; ".join(f"{cookie.name}={cookie.value}" for cookie in response.cookies)
        return Reply(response.status_code, response.headers, body, url, cookie)


def origin(url: str) -> Origin:
    try:
        parts = urlsplit(url)
        if parts.scheme in DEFAULT_PORTS and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]
    except ValueError:
        pass
    raise Unacceptable("not an http or https address")


def without_keys(text: str) -> str:
    """For any words of a service that are shown: it may quote the request."""
    for service in SERVICES.values():
        if key := os.environ.get(service.key_variable or "", "").strip():
            text = text.replace(key, "***").replace(quote_plus(key), "***")
    return text


def _hide_keys(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_keys(record.getMessage()), ()
    return True


def _read(raw: Any, max_bytes: int) -> bytes:
    too_large = Unacceptable(f"over the limit of {max_bytes / 1e6:g} MB")
    if (raw.length_remaining or 0) > max_bytes:
        raise too_large
    chunks, size = [], 0
    for chunk in raw.stream(CHUNK_BYTES, decode_content=True):
        chunks.append(chunk)
        size += len(chunk)
        if size > max_bytes:
            raise too_large
    return b"".join(chunks)


def _describe(error: Exception) -> tuple[str, bool]:
    """The reason, and whether it concerns the whole host."""
    cause = getattr(error.args[0], "reason", None) if error.args else None
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection: check the host's certificate", True
    if isinstance(cause, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ProxyError):
        return "no connection", True
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return "timed out", False
    return "the connection broke", False


def _retry_after(reply: Reply, default: float) -> float:
    try:
        return urllib3.Retry().parse_retry_after(reply.headers["Retry-After"])
    except (KeyError, urllib3.exceptions.InvalidHeader):
        return default


def _lower_if_bool(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value
