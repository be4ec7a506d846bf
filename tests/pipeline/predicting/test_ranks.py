import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.predicting.answers import Taxon
from pipeline.predicting.ranks import Ranks
from taxonomy.lineage import Lineage


def lineage(family, subfamily, genus, order="Lepidoptera"):
    return Lineage(order=order, family=family, subfamily=subfamily, genus=genus)


RANKS = Ranks(
    {
        "Vanessa cardui": lineage("Nymphalidae", "Nymphalinae", "Vanessa"),
        "Vanessa atalanta": lineage("Nymphalidae", None, "Vanessa"),
        "Aglais io": lineage("Nymphalidae", "Nymphalinae", "Aglais"),
        "Pieris rapae": lineage("Pieridae", None, "Pieris"),
        "Colias hyale": lineage("Pieridae", None, "Colias"),
        "class 7": Lineage(),
    }
)


@pytest.mark.parametrize(
    ("probabilities", "answer"),
    [
        ([0.9, 0.05, 0.05, 0, 0, 0], ("Vanessa cardui", "species", 0.9)),
        ([0.5, 0.4, 0.1, 0, 0, 0], ("Vanessa", "genus", 0.9)),
        ([0.3, 0.3, 0.3, 0.1, 0, 0], ("Nymphalinae", "subfamily", 0.9)),
        ([0.1, 0, 0, 0.45, 0.45, 0], ("Pieridae", "family", 0.9)),  # two unknown subfamilies are not one
        ([0.5, 0, 0, 0.5, 0, 0], ("Lepidoptera", "order", 1)),
        ([0.5, 0, 0, 0, 0, 0.5], (None, None, None)),
        ([0.1, 0, 0, 0, 0, 0.9], ("class 7", "species", 0.9)),
    ],
)
def test_the_answer_is_the_deepest_taxon_that_is_sure(probabilities, answer):
    assert RANKS.name(np.array(probabilities), 0.8)[:3] == answer


def test_the_lineage_lies_within_the_answer_even_if_the_likeliest_species_does_not():
    naming = RANKS.name(np.array([0.4, 0, 0, 0.35, 0.25, 0]), 0.55)
    assert naming.name == "Pieridae" and naming.candidates[0] == Taxon("Vanessa cardui", 0.4)
    assert naming.lineage["species"] == Taxon("Pieris rapae", 0.35)
    assert naming.lineage["subfamily"] == Taxon(None, None)


@given(st.lists(st.floats(0.001, 1), min_size=6, max_size=6))
def test_no_taxon_is_likelier_than_the_one_above_it(weights):
    naming = RANKS.name(np.array(weights) / sum(weights), 0.8)
    shares = [taxon.probability for taxon in naming.lineage.values() if taxon.name]
    assert shares == sorted(shares, reverse=True) and shares[0] <= 1
