"""Flickr's text search. It needs a key."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pipeline.sources import licenses
from pipeline.sources.record import Record, credit
from pipeline.sources.search import Page, Query
from pipeline.web.errors import Blocked, WebError

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 500
MAX_RESULTS = 4000  # later pages repeat earlier ones
BAD_KEY = 100
PASSING_ERRORS = frozenset({0, 105, 201})
LICENSES = {
    0: licenses.RESERVED,
    **{1 + n: f"CC-{terms}-2.0" for n, terms in enumerate(("BY-NC-SA", "BY-NC", "BY-NC-ND", "BY", "BY-SA", "BY-ND"))},
    **{7: licenses.PUBLIC_DOMAIN, 8: licenses.PUBLIC_DOMAIN, 9: "CC0-1.0", 10: licenses.PUBLIC_DOMAIN},
    **{11 + n: f"CC-{terms}-4.0" for n, terms in enumerate(("BY", "BY-SA", "BY-ND", "BY-NC", "BY-NC-SA", "BY-NC-ND"))},
}


def search(web: "Session", query: Query) -> Iterator[Page]:
    filters = query.settings.filters
    terms = {
        **{"method": "flickr.photos.search", "format": "json", "nojsoncallback": 1},
        **{"text": f'"{query.name}"', "media": "photos", "safe_search": 1, "sort": "relevance"},
        "extras": "license,owner_name,url_l,url_c,url_m",
        "bbox": filters.get("bbox"),
        "min_taken_date": filters.get("since"),
        "max_taken_date": f"{filters['until']} 23:59:59" if "until" in filters else None,
    }
    allowed = [str(number) for number, license in LICENSES.items() if licenses.family(license) in query.licenses]
    unlicensed = int(_ask(web, terms | {"per_page": 1})["total"]) if len(allowed) < len(LICENSES) else 0
    for number in range(1, MAX_RESULTS // PER_PAGE + 1):
        found = _ask(web, terms | {"license": ",".join(allowed), "per_page": PER_PAGE, "page": number})
        records = [record for photo in found["photo"] if (record := read_photo(photo, query))]
        total = int(found["total"])
        withheld = max(0, unlicensed - total) if number == 1 else 0
        yield Page(records, [str(photo["id"]) for photo in found["photo"]], total, withheld)
        if number >= int(found["pages"]):
            return


def read_photo(photo: Mapping[str, Any], query: Query) -> Record | None:
    # Free accounts' photos are refused above `url_l`, which is 1024 px.
    sizes = ("url_m", "url_c", "url_l") if query.settings.size == "medium" else ("url_l", "url_c", "url_m")
    if not (url := next(filter(None, map(photo.get, sizes)), None)):
        return None
    license = LICENSES.get(int(photo.get("license", -1)))
    return query.hit(
        "flickr",
        str(photo["id"]),
        url,
        page_url=f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}",
        observer=photo["owner"],
        license=license,
        attribution=credit(photo.get("ownername") or photo["owner"], license),
    )


def _ask(web: "Session", terms: Mapping[str, Any]) -> Any:
    for attempt in web.attempts():
        reply = web.get_json("flickr", "", terms)
        if reply["stat"] == "ok":  # errors come with HTTP 200
            return reply["photos"]
        code = int(reply["code"])
        if code == BAD_KEY:
            raise Blocked("it refuses the key in FLICKR_API_KEY")
        if code not in PASSING_ERRORS or attempt == web.settings.retries:
            break
    raise WebError(f"error {code}")
