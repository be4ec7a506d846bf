"""Openverse's index of openly licensed pictures. It reaches Flickr's without a Flickr key."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pipeline.sources import licenses
from pipeline.sources.record import Record, credit
from pipeline.sources.search import Page, Query

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 20  # more needs an account
MAX_RESULTS = 240


def search(web: "Session", query: Query) -> Iterator[Page]:
    for number in range(1, MAX_RESULTS // PER_PAGE + 1):
        reply = web.get_json("openverse", "/images/", {"q": f'"{query.name}"', "page_size": PER_PAGE, "page": number})
        results = [result for result in reply["results"] if result.get("url")]
        records = [read_result(result, query) for result in results]
        yield Page(records, [result["url"] for result in results], reply["result_count"])
        if number >= reply["page_count"]:
            return


def read_result(result: Mapping[str, Any], query: Query) -> Record:
    license = licenses.normalise(f"{result.get('license') or ''} {result.get('license_version') or ''}")
    return query.hit(
        "openverse",
        result["url"],
        result["url"],
        page_url=result.get("foreign_landing_url"),
        observer=result.get("creator"),
        license=license,
        attribution=credit(result.get("creator"), license),
    )
