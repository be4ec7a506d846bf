"""Occurrences with photos from GBIF's search API: all its datasets, or one that is asked for by name."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pipeline.sources.occurrences import read_occurrence
from pipeline.sources.search import Page, Query
from taxonomy.gbif import CHECKLIST_KEY

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 300
MAX_RESULTS = 100_000
BASES = {"field": ["HUMAN_OBSERVATION"], "specimen": ["PRESERVED_SPECIMEN"]}
UNCHECKED = frozenset({"unvalidated", "unverified", "unconfirmed", "not verified", "needs id", "needs_id", "casual"})


def search(web: "Session", query: Query, dataset_key: str | None = None) -> Iterator[Page]:
    terms = _terms(query) | {"datasetKey": dataset_key}
    offset = 0
    while offset < MAX_RESULTS:
        window = {"offset": offset, "limit": min(PER_PAGE, MAX_RESULTS - offset)}
        reply = web.get_json("gbif", "/v1/occurrence/search", terms | window)
        records = [
            record
            for occurrence in reply["results"]
            # Most of Artportalen is marked unvalidated, so a dataset that is asked for by name is taken whole.
            if dataset_key or occurrence.get("identificationVerificationStatus", "").lower() not in UNCHECKED
            for record in read_occurrence(occurrence, occurrence.get("media") or (), query.given_name, query.settings)
        ]
        yield Page(records, [str(occurrence["key"]) for occurrence in reply["results"]], reply.get("count"))
        if reply["endOfRecords"] or not reply["results"]:
            return
        offset += len(reply["results"])


def _terms(query: Query) -> dict[str, Any]:
    settings, filters = query.settings, query.settings.filters
    terms: dict[str, Any] = {
        "taxonKey": query.key,
        "checklistKey": CHECKLIST_KEY,
        "mediaType": "StillImage",
        "occurrenceStatus": "PRESENT",
        "basisOfRecord": BASES.get(settings.basis, BASES["field"] + BASES["specimen"]),
    }
    if "life_stage" in filters:
        terms["lifeStage"] = settings.life_stage.capitalize()
    if "country" in filters:
        terms["country"] = settings.country.split(",")
    if settings.box:
        west, south, east, north = settings.box
        terms |= {"decimalLatitude": f"{south},{north}", "decimalLongitude": f"{west},{east}"}
    if "since" in filters or "until" in filters:
        terms["eventDate"] = f"{filters.get('since', '*')},{filters.get('until', '*')}"
    return terms
