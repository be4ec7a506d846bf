"""Bing's image search, read from its results page. The licence of a hit is unknown."""

import json
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Any

from pipeline.sources.search import Page, Query
from pipeline.web.errors import Blocked

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 35
MAX_RESULTS = 1000
NO_RESULTS = ("no results", "couldn't find", "could not find")


def search(web: "Session", query: Query) -> Iterator[Page]:
    for first in range(1, MAX_RESULTS, PER_PAGE):
        terms = {"q": query.name, "async": 1, "first": first, "count": PER_PAGE, "adlt": "strict"}
        text = web.ask("bing", "/images/async", terms).body.decode(errors="replace")
        hits = _Results(text).hits
        if not hits:
            lower = text.lower()
            challenged = "captcha" in lower or "challenge" in lower
            if challenged or (first == 1 and not any(phrase in lower for phrase in NO_RESULTS)):
                raise Blocked("blocked: it sent a page with no results on it, as it does to robots")
            return
        yield Page([query.engine_hit("bing", url, page) for url, page in hits.items()], list(hits))


class _Results(HTMLParser):
    """`hits` maps each picture's URL to the page that shows it."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.hits: dict[str, str | None] = {}
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, Any]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and "iusc" in (attributes.get("class") or "").split():
            with suppress(KeyError, TypeError, ValueError):
                facts = json.loads(attributes["m"])
                self.hits[facts["murl"]] = facts.get("purl")
