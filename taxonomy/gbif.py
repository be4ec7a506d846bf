"""Names from GBIF's match service (version 2), in the Catalogue of Life Extended Release."""

from collections.abc import Iterator, Sequence
from typing import Any

from taxonomy.answers import Answer, GetJson

CHECKLIST_KEY = "7ddf754f-d193-4cc9-b351-99906754a03b"
SPECIES_RANKS = ("SPECIES", "SUBSPECIES")
AMBIGUOUS = ("AMBIGUOUS_SYNONYM", "PROPARTE_SYNONYM", "MISAPPLIED")


def resolve(names: Sequence[str], get_json: GetJson, insects_only: bool) -> Iterator[tuple[str, Answer]]:
    """One request per name."""
    hint = {"class": "Insecta"} if insects_only else {}
    for name in names:
        reply = get_json("gbif", "/v2/species/match", {"scientificName": name, **hint, "checklistKey": CHECKLIST_KEY})
        yield name, read_match(name, reply, insects_only)


def read_match(name: str, reply: dict[str, Any], insects_only: bool) -> Answer:
    """Only an exact match at species level counts. The confidence is no guide: 'no match' comes with 100."""
    match_type, usage = reply["diagnostics"]["matchType"], reply.get("usage")
    if not usage:
        return Answer(problem="not found")
    taxa = {taxon["rank"].lower(): taxon for taxon in reply.get("classification", [])}
    ranks = {rank: taxon["name"] for rank, taxon in taxa.items()}
    if insects_only and ranks.get("class") != "Insecta":
        return Answer(problem="not found among the insects")
    if usage["rank"] not in SPECIES_RANKS or "species" not in taxa:
        return Answer(problem=f"only the {usage['rank'].lower()} {usage['canonicalName']} was found")
    matched, species = _without_subgenus(usage["canonicalName"]), _without_subgenus(ranks["species"])
    if match_type != "EXACT" or matched != name:
        return Answer(problem="not found in this spelling", suggestions=[matched])
    if usage.get("status") in AMBIGUOUS:
        return Answer(problem="used for more than one species", suggestions=[species])
    return Answer(species, str(taxa["species"]["key"]), str(usage["key"]), ranks)


def _without_subgenus(name: str) -> str:
    """The Catalogue of Life writes 'Carabus (Procrustes) coriaceus'."""
    return " ".join(word for word in name.split() if not word.startswith("("))
