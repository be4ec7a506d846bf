"""Fetches the records that are listed or have failed."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from contextlib import closing
from functools import partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from manifests.catalog import Catalog
from pipeline.cluster.residents import MOST_CALLS, Post
from pipeline.cluster.workers import workers
from pipeline.console import progress
from pipeline.ingesting import rows
from pipeline.ingesting.lanes import in_lanes
from pipeline.ingesting.storage import Photo, storing
from pipeline.settings.ingest import IngestSettings
from pipeline.web.errors import Postponed, Unacceptable, WebError
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.ingesting.couriers import Delivery
    from pipeline.web.hosts import Host
    from pipeline.web.session import Session
    from pipeline.web.transport import Origin, Request

CHANGED = "changed: its bytes no longer have the published hash"
# One process keeps up unless the hosts' limits allow so many photos in so short a time.
BUSY_PHOTOS, BUSY_SECONDS = 2000, 5

Check = Callable[[str, bytes], None]  # raises Unacceptable if these bytes are not what that URL should give


class Outcome(NamedTuple):
    url: str
    photo: Photo | None
    status: str
    reason: str | None = None
    redirected: bool = False


def download(
    ws: Workspace,
    session: Callable[[], "Session"],
    settings: IngestSettings,
    found_by: Sequence[str] | None,
    *,
    retry: bool,
) -> list[str]:
    """Works on what these sources listed, or on everything. Returns why any photos had to wait for a later run."""
    _apply_limits(ws.catalog, settings)
    wanted = _wanted(ws.catalog, found_by, retry)
    if not wanted:
        return []
    web, save = session(), partial(_save, ws.catalog, wanted)
    fetched = {} if web.offline else _fetched_before(ws.catalog)
    save([fetched[url] for url in wanted if url in fetched])
    return fetch_urls(ws, web, settings, [url for url in wanted if url not in fetched], save)


def fetch_urls(
    ws: Workspace,
    web: "Session",
    settings: IngestSettings,
    urls: Collection[str],
    save_all: Callable[[list[Outcome]], None],
    check: Check | None = None,
    *,
    hashes: Callable[[str], Collection[str]] | None = None,
) -> list[str]:
    """Stores the photos in photos/. Returns why any had to wait for a later run; those have no outcome.

    With `hashes`, a URL's photo must have one of those. A `check` sees the bytes, so it keeps the work in this process.
    """
    if web.offline:
        return ["offline"]
    from pipeline.ingesting.couriers import Couriers, Errand

    def fetch(url: str) -> Outcome:
        accept = partial(check, url) if check else partial(_check_hash, hashes(url)) if hashes else None

        def senders(origin: "Origin", slot: int) -> Callable[["Request"], "Delivery"]:
            courier = couriers.on(origin, slot)
            return lambda request: courier(Errand(request, accept))

        try:
            got = web.download(url, settings.max_bytes, senders)
        except Unacceptable as error:
            return Outcome(url, None, "rejected", str(error))
        except WebError as error:
            return Outcome(url, None, "listed" if isinstance(error, Postponed) else "failed", str(error))
        if not got.photo:
            return Outcome(url, None, "rejected", got.refusal)
        return Outcome(url, got.photo, "stored", redirected=got.url != url)

    postponed = set()
    with (
        storing(ws.root, settings.max_pixels) as storage,
        progress("Downloading", len(urls)) as advance,
        rows.saving(save_all) as save,
    ):
        lanes: dict[Host, deque[str]] = {}
        for url in urls:
            try:
                lanes.setdefault(web.host(url), deque()).append(url)
            except Unacceptable as error:
                save(Outcome(url, None, "rejected", str(error)))
        with (
            Couriers(web, storage, [None] if check else _posts(lanes)) as couriers,
            closing(
                in_lanes([(lane, host.connections) for host, lane in lanes.items()], fetch, MOST_CALLS, couriers.stop)
            ) as outcomes,
        ):
            for outcome in outcomes:
                if outcome.status == "listed":
                    postponed.add(str(outcome.reason))
                else:
                    save(outcome)
                advance(1)
    return sorted(postponed)


def _posts(lanes: Mapping["Host", Sized]) -> list[Post | None]:
    connections = sum(min(host.connections, len(lane)) for host, lane in lanes.items())
    allowed_soon = sum(
        min(len(lane), BUSY_SECONDS / host.interval if host.interval else inf) for host, lane in lanes.items()
    )
    return workers().posts(min(connections, MOST_CALLS), busy=allowed_soon >= BUSY_PHOTOS)


def _check_hash(hashes: Collection[str], data: bytes) -> None:
    if hashlib.sha256(data).hexdigest() not in hashes:
        raise Unacceptable(CHANGED)


def _apply_limits(catalog: Catalog, settings: IngestSettings) -> None:
    """Downloads that were too large get another try when the limits change."""
    limits = [settings.max_bytes, settings.max_pixels]
    if catalog.recall("ingest.limits") != limits:
        with catalog.transaction():
            catalog.execute(
                """UPDATE records SET status = 'listed', reason = NULL
                   WHERE reason LIKE 'over the limit%' AND record_id NOT LIKE 'file:%'"""
            )
            catalog.remember("ingest.limits", limits)


def _wanted(catalog: Catalog, found_by: Sequence[str] | None, retry: bool) -> dict[str, list[str]]:
    """The records that wait for each URL. Species come in turn, the one with the fewest photos first.

    Retries are shuffled, or a run of lasting failures could make us give up on their host at the same point every time.
    """
    waiting = "status = 'listed' OR :retry AND status = 'failed'"
    found = catalog.execute(
        f"""SELECT source_ref, record_id FROM records LEFT JOIN names USING (given_name)
            LEFT JOIN (SELECT given_name, count(*) AS stored FROM records WHERE status = 'stored' GROUP BY given_name)
                USING (given_name)
            WHERE ({waiting}) AND record_id NOT LIKE 'file:%' AND record_id NOT LIKE 'published:%'
            AND (:sources IS NULL OR found_by IN (SELECT value FROM json_each(:sources)))
            WINDOW class AS (PARTITION BY coalesce(species, given_name)
                             ORDER BY iif(status = 'failed', abs(random()), -1), record_id)
            ORDER BY coalesce(stored, 0) + row_number() OVER class, given_name""",
        {"retry": retry, "sources": None if found_by is None else json.dumps(found_by)},
    )
    wanted: dict[str, list[str]] = {}
    for url, record_id in found:
        wanted.setdefault(url, []).append(record_id)
    return wanted


def _fetched_before(catalog: Catalog) -> dict[str, Outcome]:
    found = catalog.execute(
        """SELECT source_ref, redirected, photos.* FROM records JOIN photos USING (photo_id)
           WHERE source_ref IN (SELECT source_ref FROM records WHERE status IN ('listed', 'failed'))"""
    )
    return {url: Outcome(url, Photo(*photo), "stored", None, redirected) for url, redirected, *photo in found}


def _save(catalog: Catalog, wanted: dict[str, list[str]], outcomes: list[Outcome]) -> None:
    rows.set_outcomes(catalog, [(record_id, *one[1:]) for one in outcomes for record_id in wanted[one.url]])
