"""Who sends a download's requests. A courier sends one when told to, and stores the photo where it is.

It knows nothing of pace, retries, quotas or redirects. Those stay with the one session, so they hold over all couriers.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple, Self

from pipeline.cluster.residents import Post, Resident, WorkerLost
from pipeline.images import UnreadableImage
from pipeline.ingesting.storage import Photo, Storage
from pipeline.web.errors import Forbidden, Interrupted, Rerouted, Unacceptable
from pipeline.web.session import Session
from pipeline.web.transport import Origin, Request, Transport, Wiring, is_proxied

STEERING_HEADERS = ("Location", "Retry-After")
SECONDS_FROM_HERE = 600  # for a host that a worker could not reach
HOSTS_TO_GIVE_UP = 20  # on a worker that has reached none: its machine has no way out


class Errand(NamedTuple):
    request: Request
    check: Callable[[bytes], None] | None  # raises Unacceptable


class Delivery(NamedTuple):
    status: int
    headers: dict[str, str]
    size: int
    url: str
    photo: Photo | None = None
    refusal: str | None = None  # not raised, since its bytes count towards a quota too


def deliver(transport: Transport, storage: Storage, errand: Errand) -> Delivery:
    reply = transport.get(errand.request)
    if reply.status != 200:
        steering = {name: reply.headers[name] for name in STEERING_HEADERS if name in reply.headers}
        return Delivery(reply.status, steering, 0, reply.url)
    try:
        if errand.check:
            errand.check(reply.body)
        return Delivery(200, {}, reply.size, reply.url, storage.store(reply.body)[0])
    except (Unacceptable, UnreadableImage) as error:
        return Delivery(200, {}, reply.size, reply.url, refusal=str(error))


def _courier(wiring: Wiring, storage: Storage, elsewhere: bool) -> Callable[[Errand], Delivery]:
    wiring = wiring._replace(guard=wiring.guard._replace(elsewhere=elsewhere))
    return partial(deliver, Transport(wiring, threading.Event()), storage)


class Couriers:
    """Each of a host's connections stays with one post, so that those kept open are within its limit too."""

    def __init__(self, web: Session, storage: Storage, posts: Sequence[Post | None]) -> None:
        self._web, self._storage, self._posts = web, storage, posts
        self._here = partial(deliver, web.transport, storage)
        self._is_proxied = cache(is_proxied)
        self._here_until: dict[Origin, float] = {}
        self._misses, self._answered = Counter[Post](), set[Post]()
        self._lost_any = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._dismiss()
        if self._lost_any:
            self._storage.sweep()

    def stop(self) -> None:
        """Ends every wait and every transfer, here and on the workers."""
        self._web.stop()
        self._dismiss()

    def _dismiss(self) -> None:
        for post in filter(None, self._posts):
            post.close()

    def on(self, origin: Origin, slot: int) -> Callable[[Errand], Delivery]:
        """The courier for that connection, once it is ready. The user's proxy and its password stay in this process."""
        for step in range(len(self._posts)):
            post = self._posts[(hash(origin) + slot + step) % len(self._posts)]
            if not post or self._is_proxied(origin) or time.monotonic() < self._here_until.get(origin, 0):
                break
            if resident := post.resident(partial(_courier, self._web.wiring, self._storage, post.elsewhere)):
                return partial(self._send, post, resident)
        return self._here

    def _send(self, post: Post, resident: Resident, errand: Errand) -> Delivery:
        try:
            delivery: Delivery = resident.call(errand)
        except WorkerLost:
            self._lost_any = True
            post.dismiss(resident)
            raise Rerouted from None
        except (Forbidden, Interrupted) as error:
            if isinstance(error, Interrupted) and not error.whole_host:
                raise
            # Nodes often have no way out, or other certificates. Only what this process finds counts against a host.
            self._here_until[errand.request.origin] = time.monotonic() + SECONDS_FROM_HERE
            self._misses[post] += 1
            if post not in self._answered and self._misses[post] >= HOSTS_TO_GIVE_UP:
                post.close()
            raise Rerouted from None
        self._answered.add(post)
        return delivery
