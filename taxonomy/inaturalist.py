"""Names from iNaturalist. It allows 60 requests a minute, so species are asked for by genus and lineages by thirty."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeAlias

from taxonomy.answers import Answer, GetJson

INSECTA = 47158
MAX_PER_PAGE = 500
MAX_IDS = 30
SPECIES_RANKS = ("species", "subspecies")  # not "complex", which bears the name of one of its species

Taxon: TypeAlias = dict[str, Any]


def resolve(names: Sequence[str], get_json: GetJson, insects_only: bool) -> Iterator[tuple[str, Answer]]:
    search = _Search(names, get_json, insects_only)
    found: dict[str, int] = {}
    for position, name in enumerate(sorted(names), start=1):
        outcome = search.find(name)
        if isinstance(outcome, Answer):
            yield name, outcome
        else:
            found[name] = outcome
        if found and (len(found) == MAX_IDS or position == len(names)):
            taxa = search.by_id(list(found.values()))
            yield from ((name, read_taxon(name, taxa.get(key))) for name, key in found.items())
            found = {}


def read_taxon(name: str, taxon: Taxon | None) -> Answer:
    """From a taxon with its ancestors."""
    if taxon is None:
        return Answer(problem="withdrawn")
    taxa = {step["rank"]: step for step in [*taxon.get("ancestors", []), taxon]}
    if "species" not in taxa:
        return Answer(problem=f"now the {taxon['rank']} {taxon['name']}")
    species = taxa["species"]
    # A synonym of a whole species has no taxon of its own.
    own_key = str(taxon["id"]) if taxon is not species or taxon["name"] == name else None
    return Answer(species["name"], str(species["id"]), own_key, {rank: step["name"] for rank, step in taxa.items()})


class _Search:
    def __init__(self, names: Sequence[str], get_json: GetJson, insects_only: bool) -> None:
        self._get_json = get_json
        self._scope = {"taxon_id": INSECTA} if insects_only else {}
        self._wanted = Counter(name.split()[0] for name in names)
        self._species: dict[str, dict[str, int]] = {}

    def find(self, name: str) -> int | Answer:
        """The id of the taxon that is, or has replaced, this name; otherwise why there is none."""
        genus = name.split()[0]
        if self._wanted[genus] > 1 and name in self._species_with(genus):
            return self._species_with(genus)[name]
        # The search matches the starts of words in any language, so the first hit need not be the name asked for.
        hits = self._search(q=name, is_active="any", all_names="true", per_page=100)
        hits = [hit for hit in hits if hit["rank"] in SPECIES_RANKS]
        active = [hit for hit in hits if hit.get("is_active", True)]
        keys = (
            {hit["id"] for hit in active if hit["name"] == name}
            or {key for hit in hits if hit["name"] == name for key in hit.get("current_synonymous_taxon_ids") or []}
            or {hit["id"] for hit in active if _is_synonym(name, hit)}
        )
        if len(keys) == 1:
            return int(keys.pop())
        if keys:
            heirs = self.by_id(sorted(keys)[:MAX_IDS]).values()
            return Answer(problem="used for more than one species", suggestions=[heir["name"] for heir in heirs])
        return Answer(problem="not found", suggestions=self._suggest(name, active))

    def by_id(self, keys: list[int]) -> dict[int, Taxon]:
        reply = self._get_json("inaturalist", "/taxa/" + ",".join(map(str, dict.fromkeys(keys))), {})
        return {taxon["id"]: taxon for taxon in reply["results"]}

    def _suggest(self, name: str, hits: list[Taxon]) -> list[str]:
        vernacular = [hit["name"] for hit in hits if (hit.get("matched_term") or "").casefold() == name.casefold()]
        genus, epithet = name.split()[:2]
        return (
            vernacular[:3]
            or get_close_matches(name, {*self._species_with(genus), *(hit["name"] for hit in hits)}, cutoff=0.85)
            or get_close_matches(name, self._species_with(epithet), cutoff=0.8)
        )

    def _species_with(self, word: str) -> dict[str, int]:
        """The most observed species that have this word in a name. Homonyms are left out."""
        if word not in self._species:
            hits = [
                hit for hit in self._search(q=word, rank="species", per_page=MAX_PER_PAGE) if hit["rank"] == "species"
            ]
            uses = Counter(hit["name"] for hit in hits)
            self._species[word] = {hit["name"]: hit["id"] for hit in hits if uses[hit["name"]] == 1}
        return self._species[word]

    def _search(self, **parameters: Any) -> list[Taxon]:
        return list(self._get_json("inaturalist", "/taxa", parameters | self._scope)["results"])


def _is_synonym(name: str, hit: Taxon) -> bool:
    if "names" in hit:
        return any(other["name"] == name and other.get("locale") == "sci" for other in hit["names"])
    return hit.get("matched_term") == name and hit.get("preferred_common_name", "").casefold() != name.casefold()
