"""Research-grade observations from iNaturalist's API."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pipeline.sources import licenses
from pipeline.sources.record import Record, suits_life_stage
from pipeline.sources.search import Page, Query

if TYPE_CHECKING:
    from pipeline.web.session import Session

PER_PAGE = 200
LIFE_STAGE, SEX = 1, 9  # annotation terms
STAGES = {2: "adult", 3: "adult", 4: "pupa", 5: "nymph", 6: "larva", 7: "egg", 8: "juvenile", 16: "subimago"}
SEXES = {10: "female", 11: "male"}
PHOTO_URL = re.compile(r"/photos/(\d+)/(square|thumb|small|medium|large|original)(?=\.|$|\?)")
OBSERVATION_URL = re.compile(r"inaturalist\.[a-z.]+/observations/(\d+)")


def search(web: "Session", query: Query) -> Iterator[Page]:
    if query.settings.basis == "specimen":
        return
    terms = _terms(query)
    unlicensed = 0
    if licenses.RESERVED not in query.licenses:  # the filter has no code for "all rights reserved"
        unlicensed = web.get_json("inaturalist", "/observations", terms | {"per_page": 0})["total_results"]
        terms["photo_license"] = ",".join(sorted(code for code in query.licenses if code.startswith("cc"))) or "cc0"
    # Numbered pages end at 10,000 results. Paging by id has no end.
    terms |= {"order_by": "id", "order": "asc", "per_page": min(PER_PAGE, max(50, 4 * query.settings.per_species))}
    while True:
        reply = web.get_json("inaturalist", "/observations", terms)
        observations, total = reply["results"], reply["total_results"]
        records = [record for observation in observations for record in read_observation(observation, query)]
        ids = [str(observation["id"]) for observation in observations]
        yield Page(records, ids, total, withheld=max(0, unlicensed - total))
        if not observations or len(observations) >= total:  # the total counts only what lies above `id_above`
            return
        terms["id_above"], unlicensed = observations[-1]["id"], 0


def read_observation(observation: Mapping[str, Any], query: Query) -> Iterator[Record]:
    stage = _annotation(observation, LIFE_STAGE, STAGES)
    if not suits_life_stage(stage, query.settings.life_stage):
        return
    for photo in observation.get("photos") or ():
        if photo.get("hidden") or not photo.get("url"):  # a hidden photo's URL is a placeholder
            continue
        code = photo.get("license_code")  # the observation's own licence covers only the record
        yield Record(
            record_id(observation["id"], photo["id"]),
            query.given_name,
            "inaturalist",
            resized(photo["url"], query.settings.size),
            page_url=observation.get("uri"),
            label_basis="community",
            setting="field",
            observation_id=observation_id(observation["id"]),
            observer=(observation.get("user") or {}).get("login"),
            license=licenses.normalise(f"{code} 4.0") if code else licenses.RESERVED,
            attribution=photo.get("attribution"),
            life_stage=stage,
            sex=_annotation(observation, SEX, SEXES),
        )


def record_id(observation: int | str, photo: int | str) -> str:
    """The same whether iNaturalist, GBIF or an archive lists the photo, so it is fetched once."""
    return f"inaturalist:{observation}:{photo}"


def observation_id(observation: int | str) -> str:
    return f"inaturalist:{observation}"


def resized(url: str, size: str) -> str:
    return PHOTO_URL.sub(rf"/photos/\1/{size}", url, count=1)


def _terms(query: Query) -> dict[str, Any]:
    settings = query.settings
    terms: dict[str, Any] = {"taxon_id": query.key, "photos": True, "quality_grade": "research"}
    if settings.life_stage == "adult":
        others = ",".join(str(value) for value, stage in STAGES.items() if stage != "adult")
        terms |= {"term_id_or_unknown": LIFE_STAGE, "without_term_value_id": others}
    elif settings.life_stage != "any":
        value = next(value for value, stage in STAGES.items() if stage == settings.life_stage)
        terms |= {"term_id": LIFE_STAGE, "term_value_id": value}
    if settings.box:
        terms |= dict(zip(("swlng", "swlat", "nelng", "nelat"), settings.box, strict=True))
    return terms | {"d1": settings.filters.get("since"), "d2": settings.filters.get("until")}


def _annotation(observation: Mapping[str, Any], term: int, values: Mapping[int, str]) -> str | None:
    for annotation in observation.get("annotations") or ():
        if annotation.get("controlled_attribute_id") == term and (annotation.get("vote_score") or 0) >= 0:
            return values.get(annotation.get("controlled_value_id"))
    return None
