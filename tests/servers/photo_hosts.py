"""Loopback hosts that put a download's every rule to the test, and log which process sent each request."""

import threading
from contextlib import ExitStack, suppress

import psutil

from tests.servers.loopback import Loopback, Reply
from tests.servers.pictures import picture

RATE, CONNECTIONS, PHOTOS = 30, 4, 60
SETTINGS = f"[services]\nhost_rate = {RATE}\nhost_connections = {CONNECTIONS}\n[ingest]\nmax_megabytes = 1\n"


class PhotoHosts(ExitStack):
    """Half of the photos of `main` are reached by redirects from `links`. No setting names `private`.

    `senders` maps each connection to its process, which is looked for among `suspects()`.
    """

    def __init__(self, suspects):
        super().__init__()
        self.main, self.links, self.private = (self.enter_context(Loopback()) for _ in range(3))
        self.environment = {"PIPELINE_GBIF_URL": self.main.url, "PIPELINE_INATURALIST_URL": self.links.url}
        self.suspects, self.senders, self.killed, self.kills = suspects, {}, [], lambda process: False
        self._lock = threading.Lock()
        self.main.routes["/img/*"] = self._photo
        self.main.routes["/busy"] = lambda request: self._busy_at_first()
        self.links.routes |= {
            "/img/*": lambda request: Reply("", 302, {"Location": self.main.url + request.path}),
            "/inside": Reply("", 302, {"Location": f"{self.private.url}/1"}),
            "/page": "<html>",
            "/huge": Reply(raw=[b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n"]),
        }

    def write_table(self, path):
        urls = [f"{(self.main, self.links)[n % 2].url}/img/{n}" for n in range(PHOTOS)]
        urls += [f"{self.main.url}/busy", *(f"{self.links.url}/{odd}" for odd in ("page", "huge", "gone"))]
        path.write_text("url,species\n" + "".join(f"{url},moth\n" for url in [*urls, f"{self.links.url}/inside"]))
        return path

    def assert_limits_held(self):
        # A busy machine can delay a request after its turn, but only one on each connection.
        times = sorted(request.at for request in self.main.requests)
        assert all(
            last - first <= RATE * (times[last] - times[first]) + CONNECTIONS
            for last in range(len(times))
            for first in range(last)
        )
        assert sum(process not in self.killed for process in self.senders.values()) <= CONNECTIONS
        refused, repeated = self.main.asked("/busy")
        assert repeated.at - refused.at >= 1
        assert not self.private.requests

    def _photo(self, request):
        with self._lock:
            if request.client not in self.senders:
                # A request can outlive its sender.
                self.senders[request.client] = sender_of(request, self.suspects()) or self.killed[0]
            sender = self.senders[request.client]
            if not self.killed and len(self.main.requests) > PHOTOS / 4 and self.kills(sender):
                self.killed.append(sender)
                sender.kill()  # while it waits for this reply
        return picture(request.path)

    def _busy_at_first(self):
        return Reply("", 429, {"Retry-After": 1}) if len(self.main.asked("/busy")) == 1 else picture("busy")


def sender_of(request, suspects):
    for process in [*suspects] * 2:  # the list of sockets can skip one while it changes
        with suppress(psutil.NoSuchProcess):
            if any(one.laddr == request.client for one in process.net_connections("tcp")):
                return process
    return None
