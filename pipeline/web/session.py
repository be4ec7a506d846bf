"""Every request of the pipeline gets its turn from one `Session`, whichever process or machine then sends it."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, Self, TypeVar
from urllib.parse import quote, quote_plus, urlencode, urljoin, urlsplit

import urllib3

from pipeline.console import say
from pipeline.settings.services import ServicesSettings
from pipeline.web.connections import Guard, is_plainly_private
from pipeline.web.errors import (
    BadStatus,
    Blocked,
    Interrupted,
    Postponed,
    Rerouted,
    Unacceptable,
    Unavailable,
    WebError,
)
from pipeline.web.hosts import Host
from pipeline.web.quotas import Ledger
from pipeline.web.services import COMMONS_WITHOUT_CONTACT, SERVICES, Quota
from pipeline.web.transport import Origin, Reply, Request, Transport, Wiring

USER_AGENT = "butterfly-pipeline/0.1"
PUBLIC_HOST_RATE = 10  # photos a second from a host that publishes no limit
MAX_REDIRECTS = 8
MAX_REPLY_BYTES = 200_000_000  # of an API; a page of iNaturalist observations reaches tens of megabytes
FIRST_RETRY_SECONDS = 0.25
PATIENT_RETRIES = 4  # more: with the usual three, half a minute in all
FIRST_PAUSE_SECONDS = 5  # after a 429 that names no time
FAILURES_TO_GIVE_UP = 20
WORTH_MENTIONING_SECONDS = 20
REDIRECTS = frozenset({301, 302, 303, 307, 308})
PASSING_TROUBLE = frozenset({408, 429, 500, 502, 503, 504})


class Answered(Protocol):
    """What the session needs of a reply. A download's bytes stay with whoever fetched them."""

    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def size(self) -> int: ...


Answer = TypeVar("Answer", bound=Answered)
# Gives the function that sends on a host's connection of this number. It may take its time; that function may not.
Senders = Callable[[Origin, int], Callable[[Request], Answer]]


class Session:
    """Safe for threads. Every failure is a `WebError`."""

    def __init__(self, settings: ServicesSettings) -> None:
        self.settings = settings
        self.offline = settings.is_offline()
        configured = {name: url for name in SERVICES if (url := settings.configured_url(name))}
        self._urls = {name: service.url for name, service in SERVICES.items()} | configured
        guard = Guard(settings.allow_private_hosts, frozenset(Origin.of(url)[1:] for url in configured.values()))
        self.wiring = Wiring(guard, settings.timeout, settings.host_connections)
        self._contact = os.environ.get("PIPELINE_CONTACT") or settings.contact
        operator = f" ({quote(self._contact, safe=' @:/+,')})" if self._contact else ""
        self._headers = {"User-Agent": USER_AGENT + operator, "Accept-Encoding": "gzip"}
        self._stopping = threading.Event()
        self.transport = Transport(self.wiring, self._stopping)
        self._ledger = Ledger()
        self._hosts: dict[tuple[Origin, str | None], Host] = {}
        self._quiet_until = 0.0
        logging.getLogger("urllib3.connectionpool").addFilter(_hide_keys)
        logging.getLogger("urllib3.connection").addFilter(_hide_keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self.transport.close()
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
        # Always from this process, so that a key never leaves it.
        return self._follow(url, service, MAX_REPLY_BYTES, {**self._headers, **headers}, lambda *_: self.transport.get)

    def download(self, url: str, max_bytes: int, senders: Senders[Answer]) -> Answer:
        return self._follow(url, None, max_bytes, self._headers, senders)

    def attempts(self, extra: int = 0) -> Iterator[int]:
        """Counts the tries at one request from 0, with a growing pause between them."""
        yield 0
        for retry in range(self.settings.retries + extra):
            self._sleep(min(FIRST_RETRY_SECONDS * 2**retry, 60))
            yield retry + 1

    def host(self, url: str, service: str | None = None) -> Host:
        """An API and the photos on the same host have separate limits."""
        key = (Origin.of(url), service)
        return self._hosts.get(key) or self._hosts.setdefault(key, self._new_host(*key))

    def _new_host(self, origin: Origin, api: str | None) -> Host:
        own = is_plainly_private(origin.host)  # the user's own server needs no politeness
        if api:
            quotas = COMMONS_WITHOUT_CONTACT if api == "commons" and not self._contact else SERVICES[api].requests
            interval = 0 if own else 1 / SERVICES[api].per_second
            return Host(origin, interval, 1, f"{api} requests at {origin.url}", request_quotas=quotas)
        rate = self.settings.host_rate or (None if own else PUBLIC_HOST_RATE)
        interval, connections = 1 / rate if rate else 0, self.settings.host_connections
        for key, service in SERVICES.items():
            if origin.host in service.media_hosts:
                connections = min(connections, service.media_connections or connections)
                return Host(origin, interval, connections, f"{key} media", byte_quotas=service.media_bytes)
        return Host(origin, interval, connections)

    def _follow(
        self, url: str, service: str | None, max_bytes: int, headers: Mapping[str, str], senders: Senders[Answer]
    ) -> Answer:
        if self.offline:
            raise Postponed("offline")
        for _ in range(MAX_REDIRECTS + 1):
            host = self.host(url, service)
            reply = self._persist(host, Request(host.origin, url, headers, max_bytes), senders, is_api=bool(service))
            if reply.status == 200:
                return reply
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                raise BadStatus(reply.status)
            try:  # http.client reads headers as Latin-1
                url = urljoin(url, quote(reply.headers["Location"], safe="%/:?#[]@!$&'()*+,;=", encoding="latin-1"))
            except ValueError:
                raise Unacceptable("redirects to an address that is not valid") from None
            if service and "captcha" in urlsplit(url).path.lower():
                raise Blocked("blocked: it asks for a captcha")
            headers = self._headers  # a cookie stays with the address that it was meant for
        raise WebError("too many redirects")

    def _persist(self, host: Host, request: Request, senders: Senders[Answer], *, is_api: bool) -> Answer:
        """One address, with retries."""
        retries = self.settings.retries
        # When a host that has answered cannot be reached, the fault is likely our own line's, and soon over.
        for attempt in self.attempts(extra=PATIENT_RETRIES if retries and host.has_answered else 0):
            try:
                reply = self._send(host, request, senders)
            except Interrupted as error:
                trouble, down = str(error), error.whole_host
                if attempt >= retries and not down:
                    break
                continue
            if host.byte_quotas:
                self._ledger.spend(host.account, host.byte_quotas, reply.size)
            if reply.status not in PASSING_TROUBLE:
                host.succeeded()
                return reply
            trouble, down = f"HTTP {reply.status}", False
            if reply.status == 429 or "Retry-After" in reply.headers:
                pause = _retry_after(reply, FIRST_PAUSE_SECONDS * 2**attempt)
                self._accept_wait(host, pause, f"{host.origin.host} asks for a pause")
                host.pause(pause)
                trouble, down = f"{trouble}: too many requests", reply.status == 429
            if attempt >= retries:
                break
        if host.failed() >= (1 if down and is_api else 3 if down or is_api else FAILURES_TO_GIVE_UP):
            raise host.give_up(Unavailable(trouble))
        raise WebError(trouble)

    def _send(self, host: Host, request: Request, senders: Senders[Answer]) -> Answer:
        with host.slot() as slot:
            while True:
                send = senders(host.origin, slot)  # before the turn, or turns would pile up behind a worker that starts
                self._await_turn(host)
                try:
                    return send(request)
                except Rerouted:
                    continue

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
            self._accept_wait(host, wait, f"the quota of {host.origin.host} is used up")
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


def _hide_keys(record: logging.LogRecord) -> bool:
    """urllib3 logs the URL of each request."""
    text = record.getMessage()
    for service in SERVICES.values():
        if key := os.environ.get(service.key_variable or "", "").strip():
            text = text.replace(key, "***").replace(quote_plus(key), "***")
    record.msg, record.args = text, ()
    return True


def _retry_after(reply: Answered, default: float) -> float:
    try:
        return urllib3.Retry().parse_retry_after(reply.headers["Retry-After"])
    except (KeyError, urllib3.exceptions.InvalidHeader):
        return default


def _lower_if_bool(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value
