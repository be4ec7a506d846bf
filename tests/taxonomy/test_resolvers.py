"""Recorded replies where there are some. Replies written here are synthetic, in the shape of the recorded ones."""

import json

import pytest

from taxonomy import gbif, inaturalist
from taxonomy.inquiry import Inquiry
from taxonomy.lineage import Lineage


@pytest.fixture
def recorded(shared):
    return lambda name: json.loads((shared / "reference/api-samples" / f"{name}.json").read_text(encoding="utf-8"))


def ask_inaturalist(name, hits, taxa=()):
    def get_json(service, path, parameters):
        return {"results": hits if path == "/taxa" else list(taxa)}

    return dict(inaturalist.resolve([name], get_json, True))[name]


def taxon(key, name, rank="species", **more):
    return {"id": key, "name": name, "rank": rank, "is_active": True, **more}


def test_recorded_inaturalist_search_and_lineage(recorded):
    hits, taxa = recorded("inaturalist/taxa_search"), recorded("inaturalist/taxa_by_id_nicrophorus")
    answer = ask_inaturalist("Nicrophorus vespilloides", hits["results"], taxa["results"])
    assert (answer.species, answer.key, answer.ranks["tribe"]) == ("Nicrophorus vespilloides", "70118", "Nicrophorini")
    assert Lineage.from_ranks(answer.ranks) == Lineage(
        "Coleoptera", "Polyphaga", "Staphyliniformia", "Staphylinidae", "Silphinae", "Nicrophorus"
    )


def test_the_first_recorded_hit_is_not_taken_for_a_name_that_it_only_starts_with(recorded):
    answer = ask_inaturalist("Nicrophorus vespill", recorded("inaturalist/taxa_search")["results"])
    assert (answer.species, answer.suggestions[0]) == (None, "Nicrophorus vespillo")


def test_a_synonym_is_followed_but_a_vernacular_name_is_only_a_suggestion():
    names = [{"name": "Inachis io", "locale": "sci", "is_valid": False}, {"name": "Paon dujour", "locale": "fr"}]
    peacock = taxon(1, "Aglais io", names=names)
    synonym = ask_inaturalist("Inachis io", [peacock], [peacock])
    assert (synonym.species, synonym.key, synonym.own_key) == ("Aglais io", "1", None)
    vernacular = ask_inaturalist("Paon dujour", [peacock | {"matched_term": "Paon dujour"}], [peacock])
    assert (vernacular.species, vernacular.suggestions) == (None, ["Aglais io"])


def test_a_complex_is_not_taken_for_the_species_that_it_is_named_after():
    taxa = [taxon(1, "Leptidea sinapis", "complex"), taxon(2, "Leptidea sinapis")]
    assert ask_inaturalist("Leptidea sinapis", taxa, taxa).key == "2"


def test_a_retired_taxon_is_followed_unless_it_was_split():
    heirs = [taxon(2, "Pontia edusa"), taxon(3, "Pontia daplidice")]
    retired = taxon(1, "Pieris daplidice", is_active=False, current_synonymous_taxon_ids=[3])
    assert ask_inaturalist("Pieris daplidice", [retired], heirs).species == "Pontia daplidice"
    split = ask_inaturalist("Pieris daplidice", [retired | {"current_synonymous_taxon_ids": [2, 3]}], heirs)
    assert (split.species, split.suggestions) == (None, ["Pontia edusa", "Pontia daplidice"])


def test_a_species_that_is_now_a_subspecies_is_rolled_up():
    allous = taxon(2, "Aricia artaxerxes allous", "subspecies", matched_term="Aricia allous")
    answer = ask_inaturalist("Aricia allous", [allous], [allous | {"ancestors": [taxon(1, "Aricia artaxerxes")]}])
    assert (answer.species, answer.key, answer.own_key) == ("Aricia artaxerxes", "1", "2")


def test_recorded_gbif_match_without_a_subfamily(recorded):
    answer = gbif.read_match("Agra schwarzeneggeri", recorded("gbif/match_v2_exact_beetle"), True)
    assert answer.key == "7349050"
    assert Lineage.from_ranks(answer.ranks) == Lineage(order="Coleoptera", family="Carabidae", genus="Agra")


def test_recorded_gbif_synonym_counts_only_beyond_the_insects(recorded):
    reply = recorded("gbif/match_v2_synonym_plant")
    answer = gbif.read_match("Anastrophyllum minutum", reply, False)
    assert (answer.species, answer.key, answer.own_key) == ("Sphenolobus minutus", "2689422", "4277323")
    assert gbif.read_match("Anastrophyllum minutum", reply, True).species is None


@pytest.mark.parametrize(
    "reply",
    ["none", "none_homonym", "none_homonym_verbose", "none_low_confidence", "higherrank_wrong_kingdom", "colxr_class"],
)
@pytest.mark.parametrize("insects_only", [True, False])
def test_recorded_gbif_non_matches_give_no_key_whatever_their_confidence(recorded, reply, insects_only):
    answer = gbif.read_match("Calopteryx splendens", recorded(f"gbif/match_v2_{reply}"), insects_only)
    assert (answer.species, answer.key, bool(answer.problem)) == (None, None, True)


def test_a_gbif_spelling_variant_is_only_a_suggestion(recorded):
    reply = recorded("gbif/match_v2_exact_beetle")
    reply["diagnostics"]["matchType"] = "VARIANT"
    answer = gbif.read_match("Agra schwarzenegeri", reply, True)
    assert (answer.species, answer.suggestions) == (None, ["Agra schwarzeneggeri"])


def test_the_recorded_catalogue_of_life_lineage_of_a_butterfly(recorded):
    lineage = recorded("gbif/occurrences_vanessa_cardui")["results"][0]["classifications"][gbif.CHECKLIST_KEY]
    usage = lineage["usage"] | {"canonicalName": "Vanessa cardui"}
    answer = gbif.read_match("Vanessa cardui", lineage | {"usage": usage, "diagnostics": {"matchType": "EXACT"}}, True)
    assert (answer.key, answer.ranks["subfamily"]) == ("9385D", "Nymphalinae")


@pytest.mark.parametrize("reply", [{"error": "maintenance"}, [], None])
def test_a_reply_of_another_shape_is_an_outage_and_no_verdict_on_the_name(reply):
    inquiry = Inquiry(["inaturalist", "gbif"], {})
    inquiry.look_up(["Vanessa cardui"], lambda *request: reply)
    assert (list(inquiry.unreachable), inquiry.answers) == (["inaturalist", "gbif"], {})
