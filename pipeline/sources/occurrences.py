"""Darwin Core occurrences as records. GBIF's API and an archive use the same terms."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pipeline.settings.ingest import IngestSettings
from pipeline.sources import inaturalist, licenses
from pipeline.sources.record import Record, credit, digest, known, life_stage, sex, suits_life_stage

DATASET_KEYS = {
    "inaturalist": "50c9509d-22c7-4a22-a47d-8c48425ef4a7",
    "observation.org": "8a863029-f435-446a-821e-275f4f641165",
    "artportalen": "38b4c89f-584c-41bb-bd8f-cd1def33e92f",
}
_DATASET_NAMES = {key: name for name, key in DATASET_KEYS.items()}
_SETTINGS = {"preservedspecimen": "specimen", "humanobservation": "field", "machineobservation": "field"}

Terms = Mapping[str, Any]


def read_occurrence(
    occurrence: Terms, media: Iterable[Terms], given_name: str, settings: IngestSettings, source: str = "gbif"
) -> Iterator[Record]:
    """`source` is for datasets that have no name of their own here."""
    stage = life_stage(occurrence.get("lifeStage"))
    setting = _SETTINGS.get(re.sub("[^a-z]", "", occurrence.get("basisOfRecord", "").lower()))
    if not suits_life_stage(stage, settings.life_stage) or settings.basis not in (setting, "any"):
        return
    dataset = known(occurrence.get("datasetKey"))
    links = f"{occurrence.get('occurrenceID')} {occurrence.get('references')}"
    on_inaturalist = inaturalist.OBSERVATION_URL.search(links)
    animal = inaturalist.observation_id(on_inaturalist[1]) if on_inaturalist else _animal(occurrence, source)
    for medium in media:
        url = known(medium.get("accessURI")) or known(medium.get("identifier"))
        if not url or not _may_be_photo(medium):
            continue
        record_id = f"occurrence:{digest(animal, url)}"
        if on_inaturalist and (photo := inaturalist.PHOTO_URL.search(url)):
            record_id, url = inaturalist.record_id(on_inaturalist[1], photo[1]), inaturalist.resized(url, settings.size)
        # The occurrence's own licence says nothing about its photos.
        license = licenses.normalise(_first(medium, "license", "UsageTerms", "rights", "WebStatement"))
        author = _first(medium, "rightsHolder", "Owner", "creator") or _first(occurrence, "rightsHolder", "recordedBy")
        yield Record(
            record_id,
            given_name,
            "inaturalist" if on_inaturalist else _DATASET_NAMES.get(dataset or "", source),
            url,
            page_url=_first(occurrence, "references") or _first(medium, "references"),
            dataset_key=dataset,
            label_basis="expert" if setting == "specimen" else "community",
            setting=setting,
            observation_id=animal,
            observer=_first(occurrence, "http://unknown.org/nick", "recordedBy"),  # the first is iNaturalist's login
            license=license,
            attribution=credit(author, license),
            life_stage=stage,
            sex=sex(occurrence.get("sex")),
        )


def _animal(occurrence: Terms, source: str) -> str:
    """The publisher's own id where that is global, so that its archive and GBIF's copy agree."""
    own = known(occurrence.get("occurrenceID"))
    if own and re.match(r"https?://|urn:|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-", own):
        return f"occurrence:{own}"
    if key := _first(occurrence, "gbifID", "key"):
        return f"gbif:{key}"
    return f"{source}:{own or occurrence['id']}"


def _may_be_photo(medium: Terms) -> bool:
    kind = known(medium.get("type")) or known(medium.get("format"))
    return not kind or bool(re.search("image|photo|jpe?g|png|tif", kind.lower()) and "moving" not in kind.lower())


def _first(terms: Terms, *names: str) -> str | None:
    for name in names:
        if name in terms and (value := known(terms[name])):
            return value
    return None
