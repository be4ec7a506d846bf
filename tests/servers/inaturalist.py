"""iNaturalist's API, version 1, with its paging and limits."""

import time

from tests.servers.loopback import Reply

WINDOW = 10_000
PER_MINUTE = 100
STAGES = {"adult": 2, "pupa": 4, "nymph": 5, "larva": 6, "egg": 7}
SEXES = {"female": 10, "male": 11}


class INaturalist:
    def __init__(self, services):
        self.services, self.times = services, []

    def __call__(self, request):
        self.times.append(time.monotonic())
        if sum(at > self.times[-1] - 60 for at in self.times) > PER_MINUTE:
            return Reply("Too Many Requests", 429)  # from the front proxy: no JSON, no Retry-After
        path = request.path.removeprefix("/inaturalist/v1")
        if path == "/observations":
            return self.observations(request.query)
        if path in ("/taxa", "/taxa/autocomplete"):
            return self.search(request.query, 500 if path == "/taxa" else 30)
        if path.startswith("/taxa/"):
            ids = [int(text) for text in path.removeprefix("/taxa/").split(",")]
            if len(ids) > 30:
                return Reply({"error": "Too many IDs", "status": 422}, 422)
            taxa = [taxon for taxon in self.services.taxa.values() if taxon.id in ids]
            return _page([_taxon(one) | {"ancestors": list(map(_taxon, one.ancestors))} for one in taxa], len(taxa))
        return Reply({"error": "Not found", "status": 404}, 404)

    def search(self, query, most):
        words, hits = query.get("q", "").lower().split(), []
        for taxon in self.services.taxa.values():
            names = [taxon.name, *taxon.synonyms]
            matching = [n for n in names if all(any(w.startswith(word) for w in n.lower().split()) for word in words)]
            ranked = taxon.rank in query.get("rank", taxon.rank).split(",")
            if matching and ranked and taxon.is_within(int(query.get("taxon_id", taxon.id))):
                hits.append(_taxon(taxon) | {"matched_term": matching[0]})
                if query.get("all_names") == "true":
                    hits[-1]["names"] = [{"name": n, "locale": "sci", "is_valid": n == taxon.name} for n in names]
        return _page(hits[: min(most, int(query.get("per_page", 30)))], len(hits))

    def observations(self, query):
        page, per_page = int(query.get("page", 1)), min(200, int(query.get("per_page", 30)))
        if page * per_page > WINDOW:
            return Reply({"error": "Result window is too large", "status": 403}, 403)
        found = [one for one in self.services.observations if one.dataset == "inaturalist" and _fits(one, query)]
        found.sort(key=lambda one: one.id, reverse=query.get("order") != "asc")
        return _page([self.observation(one) for one in found[(page - 1) * per_page : page * per_page]], len(found))

    def observation(self, one):
        terms = [(1, STAGES.get(one.life_stage)), (9, SEXES.get(one.sex))]
        return {
            "id": one.id,
            "uri": f"https://www.inaturalist.org/observations/{one.id}",
            "quality_grade": one.quality,
            "license_code": "cc0",  # of the record, not of its photos
            "taxon": _taxon(one.taxon),
            "user": {"login": one.observer, "name": None},
            "annotations": [
                {"controlled_attribute_id": term, "controlled_value_id": value, "vote_score": 0}
                for term, value in terms
                if value
            ],
            "photos": [
                {
                    "id": photo.id,
                    "url": f"{self.services.url}/photos/{photo.id}/square.jpg",
                    "license_code": photo.license,
                    "attribution": f"(c) {one.observer}, {'some' if photo.license else 'all'} rights reserved",
                    "hidden": photo.hidden,
                }
                for photo in one.photos
            ],
        }


def _fits(one, query):
    stage = str(STAGES.get(one.life_stage))
    return (
        one.id > int(query.get("id_above", 0))
        and one.taxon.is_within(int(query.get("taxon_id", one.taxon.id)))
        and one.quality in query.get("quality_grade", one.quality).split(",")
        and (query.get("photos") != "true" or one.photos)
        # One allowed photo lets the whole observation through.
        and ("photo_license" not in query or any(p.license in query["photo_license"].split(",") for p in one.photos))
        and ("term_id" not in query or one.life_stage)
        and stage in query.get("term_value_id", stage).split(",")
        and stage not in query.get("without_term_value_id", "").split(",")
        and query.get("d1", "") <= one.date <= query.get("d2", "9")
        and float(query.get("swlng", -180)) <= one.longitude <= float(query.get("nelng", 180))
        and float(query.get("swlat", -90)) <= one.latitude <= float(query.get("nelat", 90))
    )


def _taxon(taxon):
    ids = [*(ancestor.id for ancestor in taxon.ancestors), taxon.id]
    return {"id": taxon.id, "name": taxon.name, "rank": taxon.rank, "is_active": True, "ancestor_ids": ids}


def _page(results, total):
    return {"total_results": total, "page": 1, "per_page": len(results), "results": results}
