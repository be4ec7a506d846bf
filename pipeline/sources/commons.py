"""Files from Wikimedia Commons: the species' category first, then a text search."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pipeline.sources import licenses
from pipeline.sources.record import Record, credit
from pipeline.sources.search import Page, Query
from pipeline.web.errors import WebError

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 50  # no more thumbnails are made in one request
WIDTHS = {"medium": 500, "large": 1280, "original": 1920}  # among the few that Wikimedia serves
PHOTO_TYPES = frozenset({"image/jpeg", "image/png", "image/webp", "image/tiff"})


def search(web: "Session", query: Query) -> Iterator[Page]:
    common = {"action": "query", "format": "json", "prop": "imageinfo", "iiprop": "url|size|mime|extmetadata"}
    category = {"generator": "categorymembers", "gcmtitle": f"Category:{query.name}", "gcmtype": "file"}
    text = {"generator": "search", "gsrnamespace": 6, "gsrsearch": f'filetype:bitmap "{query.name}"'}
    seen: set[str] = set()
    for terms, basis in ((category | {"gcmlimit": PER_PAGE}, "community"), (text | {"gsrlimit": PER_PAGE}, "search")):
        for pages in _batches(web, {**common, **terms, "iiurlwidth": WIDTHS[query.settings.size]}):
            # A page can come without its facts, or come again.
            fresh = {key: page for key, page in pages.items() if page.get("imageinfo") and key not in seen}
            seen.update(fresh)
            if fresh:
                yield Page([found for page in fresh.values() if (found := read_page(page, query, basis))], list(fresh))


def read_page(page: Mapping[str, Any], query: Query, basis: str) -> Record | None:
    info = page["imageinfo"][0]
    if info.get("mime", "image/jpeg") not in PHOTO_TYPES or not info.get("url"):
        return None
    facts = {name: _plain(str(fact.get("value", ""))) for name, fact in (info.get("extmetadata") or {}).items()}
    license = licenses.normalise(facts.get("LicenseShortName") or facts.get("License") or facts.get("LicenseUrl"))
    return query.hit(
        "commons",
        str(page["pageid"]),
        info.get("thumburl") or info["url"],
        page_url=info.get("descriptionurl"),
        label_basis=basis,
        observer=facts.get("Artist") or None,
        license=license,
        attribution=credit(facts.get("Attribution") or facts.get("Artist") or facts.get("Credit"), license),
    )


def _batches(web: "Session", terms: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    followed: list[Mapping[str, Any]] = []
    onward: Mapping[str, Any] | None = {}
    while onward is not None and onward not in followed:
        followed.append(onward)
        reply = web.get_json("commons", "", {**terms, **onward})
        if "error" in reply:  # sent with HTTP 200
            raise WebError(f"error {reply['error'].get('code')}")
        yield reply.get("query", {}).get("pages", {})
        onward = reply.get("continue")


def _plain(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", markup)).split())
