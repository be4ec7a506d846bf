import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxonomy.genera import lineages
from taxonomy.names import parse_name


@pytest.mark.parametrize(
    "text",
    [
        "Vanessa cardui",
        "  Vanessa \u00a0cardui\t",
        "Vanessa_cardui",
        "vanessa-cardui",
        "VANESSA CARDUI",
        "vANESSA Cardui",
        "103.Vanessa_cardui",
        "007_Vanessa_cardui",
        "12) Vanessa cardui",
        "59.024 Vanessa cardui",
        "- *Vanessa cardui*",
        "Vanessa cardui L.",
        "vanessa cardui l.",
        "Vanessa cardui (Linnaeus, 1758)",
        "VANESSA CARDUI (LINNAEUS, 1758)",
        "vanessa cardui linnaeus, 1758",
        "Vanessa Cardui Linnaeus 1758",
        "Vanessa (Cynthia) cardui (Linnaeus, 1758)",
        "Vanessa cardui ([Denis & Schiffermüller], 1775)",
        "vanessa cardui denis & schiffermüller, 1775",
        "Vanessa cardui Ødegaard",
        "<i>Vanessa cardui</i>",
        "Vanessa cardui de Villers",
        "Vanessa cardui (Painted Lady)",
        "Vanessa cardui, Painted lady",
        "Vanessa cardui (Painted Lady/Cosmopolitan)",
        "Painted Lady (Vanessa cardui)",
        "Vanessa cardui f. elymi",
        "Vanessa_cardui_female",
        "Vanessa cardui ♀",
        "Vanessa cardui 小红蛱蝶",
        "小红蛱蝶 Vanessa cardui",
    ],
)
def test_one_species_in_the_ways_that_people_write_it(text):
    name = parse_name(text)
    assert (name.canonical, name.doubtful) == ("Vanessa cardui", False)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("Papilio machaon britannicus Seitz, 1907", "Papilio machaon britannicus"),
        ("Papilio machaon ssp. Britannicus", "Papilio machaon britannicus"),
        ("PAPILIO_MACHAON_BRITANNICUS", "Papilio machaon britannicus"),
        ("papilio machaon britannicus seitz, 1907", "Papilio machaon britannicus"),
        ("Papilio machaon Linnaeus, 1758 subsp. britannicus Seitz, 1907", "Papilio machaon britannicus"),
        ("Papilio machaon britannicus f. niger", "Papilio machaon britannicus"),
        ("Polygonia C-album (L.)", "Polygonia c-album"),
        ("Polygonia_c_album", "Polygonia c-album"),
        ("Satyrium w\u2013album", "Satyrium w-album"),
        ("Erebia aëthiops", "Erebia aethiops"),
        ("Coccinella 7-punctata", "Coccinella 7-punctata"),
        ("712.Chazara_Persephone", "Chazara persephone"),
        ("Plebejus argus", "Plebejus argus"),
        ("Tethea or", "Tethea or"),
        ("xylophanes_chiron", "Xylophanes chiron"),
    ],
)
def test_subspecies_and_unusual_epithets(text, canonical):
    name = parse_name(text)
    assert (name.canonical, name.doubtful) == (canonical, False)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "42",
        "Vanessa",
        "Papilio sp.",
        "Papilio sp. 2",
        "Papilio Linnaeus, 1758",
        "Papilio L.",
        "Papilio cf. machaon",
        "Papilio machaon?",
        "Papilio machaon (?)",
        "Leptidea sinapis/reali",
        "Leptidea sinapis or reali",
        "Leptidea sinapis agg.",
        "Colias hyale x alfacariensis",
        "V. cardui",
        "Vanessa cardui, Pieris rapae",
        "Vanessa " + "a" * 1000,
    ],
)
def test_what_is_not_exactly_one_species_is_no_name(text):
    assert parse_name(text) is None


@pytest.mark.parametrize(
    "text",
    ["Painted lady", "Red Admiral", "rice leaf roller", "New folder", "Brown argus", "Pieris larvae", "Kleiner Fuchs"],
)
def test_vernacular_and_folder_names_are_doubted(text):
    assert parse_name(text).doubtful


@given(st.text() | st.text("Vanes crdui(),.-_1758&x"))
def test_any_text_gives_no_name_or_one_that_reads_as_itself(text):
    name = parse_name(text)
    assert name is None or parse_name(name.binomial).binomial == name.binomial


@given(
    st.sampled_from(sorted(lineages())),
    st.sampled_from(["io", "napi", "c-album", "septempunctata"]),
    st.sampled_from([str.lower, str.upper, str.title, str]),
    st.sampled_from(["", "3.", "014_", "2 - "]),
    st.sampled_from(["", " (Hübner, 1808)", " Fabricius, 1787"]),
)
def test_form_never_changes_the_species(genus, epithet, case, number, author):
    assert parse_name(case(f"{number}{genus}_{epithet}{author}")).canonical == f"{genus} {epithet}"
