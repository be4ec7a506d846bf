"""GBIF's name matching and occurrence search, with its paging and limits."""

from difflib import get_close_matches

from tests.servers.loopback import Reply

COL_XR = "7ddf754f-d193-4cc9-b351-99906754a03b"
DATASETS = {
    "inaturalist": "50c9509d-22c7-4a22-a47d-8c48425ef4a7",
    "observation.org": "8a863029-f435-446a-821e-275f4f641165",
    "artportalen": "38b4c89f-584c-41bb-bd8f-cd1def33e92f",
}
OTHER_DATASET = "00000000-0000-0000-0000-000000000001"


class Gbif:
    def __init__(self, services):
        self.services = services

    def __call__(self, request):
        if request.query.get("checklistKey") != COL_XR:
            return Reply("These keys are the Catalogue of Life's: send its checklistKey", 400)
        if request.path == "/gbif/v2/species/match":
            return self.match(request.query["scientificName"])
        return self.search(request) if request.path == "/gbif/v1/occurrence/search" else Reply("Not found", 404)

    def match(self, name):
        known = {text: taxon for taxon in self.services.taxa.values() for text in (taxon.name, *taxon.synonyms)}
        close = get_close_matches(name, known, n=1, cutoff=0.92)
        matched, kind = (
            (close[0], "EXACT" if name in known else "VARIANT") if close else (name.split()[0], "HIGHERRANK")
        )
        if matched not in known:
            return {"diagnostics": {"matchType": "NONE", "confidence": 100}, "synonym": False}
        taxon = known[matched]
        usage = {"key": taxon.key, "name": f"{taxon.name} L.", "canonicalName": taxon.name, "rank": taxon.rank.upper()}
        reply = {
            "usage": usage | {"status": "ACCEPTED"},
            "classification": [
                {"key": t.key, "name": t.name, "rank": t.rank.upper()} for t in (*taxon.ancestors, taxon)
            ],
            "diagnostics": {"matchType": kind, "confidence": 98},
            "synonym": matched != taxon.name,
        }
        if reply["synonym"]:
            old = {"key": f"S{taxon.id}", "name": f"{matched} L.", "canonicalName": matched, "status": "SYNONYM"}
            reply |= {"usage": usage | old, "acceptedUsage": usage}
        return reply

    def search(self, request):
        offset, limit = int(request.query.get("offset", 0)), min(300, int(request.query.get("limit", 20)))
        if offset + limit > 100_000:
            return Reply("Max offset of 100001 exceeded", 400)
        found = [one for one in self.services.observations if _fits(one, request.query, request.lists)]
        results = [self.occurrence(one) for one in found[offset : offset + limit]]
        end = offset + limit >= len(found)
        return {"offset": offset, "limit": limit, "endOfRecords": end, "count": len(found), "results": results}

    def occurrence(self, one):
        link = "https://www.inaturalist.org/observations/" if one.dataset == "inaturalist" else "urn:example:"
        record = {
            "key": 5_000_000_000 + one.id,
            "datasetKey": DATASETS.get(one.dataset, OTHER_DATASET),
            "occurrenceID": f"{link}{one.id}",
            "basisOfRecord": one.basis,
            "license": "http://creativecommons.org/publicdomain/zero/1.0/legalcode",  # not the photos'
            "recordedBy": one.observer,
            "lifeStage": one.life_stage and one.life_stage.capitalize(),
            "sex": one.sex and one.sex.capitalize(),
            "identificationVerificationStatus": None if one.quality == "research" else "Unvalidated",
            "media": [
                {
                    "type": "StillImage",
                    "identifier": f"{self.services.url}/photos/{photo.id}/original.jpg",
                    "license": _license(photo.license),
                    "creator": one.observer,
                }
                for photo in one.photos
                if not photo.hidden and (photo.license or one.dataset != "inaturalist")
            ],
        }
        return {key: value for key, value in record.items() if value is not None}


def _fits(one, query, lists):
    def within(value, parameter, convert):
        low, high = query.get(parameter, "*,*").split(",")
        return (low == "*" or convert(low) <= value) and (high == "*" or value <= convert(high))

    dataset = DATASETS.get(one.dataset, OTHER_DATASET)
    return (
        one.taxon.is_within(int(query["taxonKey"][1:]))
        and (one.quality == "research" or one.dataset != "inaturalist")
        and dataset == query.get("datasetKey", dataset)
        and one.basis in lists.get("basisOfRecord", [one.basis])
        and one.country in lists.get("country", [one.country])
        and ("lifeStage" not in query or query["lifeStage"].lower() == one.life_stage)
        and within(one.date, "eventDate", str)
        and within(one.latitude, "decimalLatitude", float)
        and within(one.longitude, "decimalLongitude", float)
    )


def _license(code):
    if code == "cc0":
        return "http://creativecommons.org/publicdomain/zero/1.0/"
    return f"http://creativecommons.org/licenses/{code[3:]}/4.0/" if code else "© all rights reserved"
