"""Baidu's image search, through the endpoint behind its results page. The licence of a hit is unknown."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pipeline.sources.search import Page, Query
from pipeline.web.errors import Blocked

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 30
MAX_RESULTS = 1000


def search(web: "Session", query: Query) -> Iterator[Page]:
    cookie = web.ask("baidu", "/").cookie  # the search answers only a client that has seen the home page
    for offset in range(0, MAX_RESULTS, PER_PAGE):
        terms = {"tn": "resultjson_com", "word": query.name, "pn": offset, "rn": PER_PAGE}
        hits = read_reply(web.ask("baidu", "/search/acjson", terms, {"Cookie": cookie} if cookie else {}).body)
        if not hits:
            return
        yield Page([query.engine_hit("baidu", url, page) for url, page in hits.items()], list(hits))


def read_reply(body: bytes) -> dict[str, str | None]:
    """Each picture's URL, with the page that shows it."""
    # Baidu escapes apostrophes and leaves control characters bare. JSON allows neither.
    text = re.sub(r"\\(.)", lambda escape: "'" if escape[1] == "'" else escape[0], body.decode(errors="replace"))
    try:
        reply = json.loads(text, strict=False)
    except ValueError:
        raise Blocked("blocked: it sent a web page instead of results") from None
    if reply.get("antiFlag"):
        raise Blocked("blocked: it refuses robots")
    hits = {}
    for result in reply["data"]:
        original = (result.get("replaceUrl") or [{}])[0]  # the top-level `objURL` is scrambled
        if url := original.get("ObjURL") or result.get("thumbURL"):
            hits[url] = original.get("FromURL")
    return hits
