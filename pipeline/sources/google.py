"""Google's image search, through SerpApi, which needs a paid key. The licence of a hit is unknown."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pipeline.sources.search import Page, Query
from pipeline.web.errors import WebError

if TYPE_CHECKING:
    from pipeline.web.session import Session

MAX_PAGES = 10  # of 100 results; each costs a credit


def search(web: "Session", query: Query) -> Iterator[Page]:
    for number in range(MAX_PAGES):
        terms = {"engine": "google_images", "q": query.name, "ijn": number, "safe": "active"}
        reply = web.get_json("google", "/search.json", terms)
        # The end of the results is an `error` too, but of a search that succeeded.
        if "error" in reply and reply.get("search_metadata", {}).get("status") != "Success":
            raise WebError("the search failed")
        hits = {hit["original"]: hit.get("link") for hit in reply.get("images_results", ()) if hit.get("original")}
        if not hits:
            return
        yield Page([query.engine_hit("google", url, page) for url, page in hits.items()], list(hits))
