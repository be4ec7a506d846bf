import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxonomy.checklists import HEADINGS, NameColumns, read_checklist
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage
from taxonomy.names import parse_name
from taxonomy.tables import read_table

LAYOUTS = {
    "plain.txt": "Vanessa cardui\n\nAglais io\n",
    "comments.txt": "# My species; two, so far\nVanessa cardui\n# Pieris rapae\nAglais io\nVanessa cardui\n",
    "authors.txt": "Vanessa cardui (Linnaeus, 1758)\nAglais io (Linnaeus, 1758)\n",
    "authors.csv": "Scientific Name\nVanessa cardui (Linnaeus, 1758)\nAglais io (Linnaeus, 1758)\n",
    "one-line.txt": "Vanessa cardui, Aglais io",
    "numbered.txt": "0 Vanessa_cardui\n1 Aglais_io\n",
    "no-header.csv": "1,Painted lady,Vanessa cardui\n2,Peacock,Aglais io\n",
    "no-header-parts.tsv": "Nymphalidae\tVanessa\tcardui\nNymphalidae\tAglais\tio\n",
    "parts.csv": "Genus;Species;Author\nVanessa;cardui;(L., 1758)\nAglais;io;(L., 1758)\n",
    "capital-parts.csv": "GENUS,EPITHET\nVANESSA,CARDUI\nAGLAIS,IO\n",
    "genus-once.csv": "Genus,Species\nVanessa,Vanessa cardui\n,Aglais io\n",
    "vernacular-first.csv": "Species,Latin\nPainted lady,Vanessa cardui\nPeacock,Aglais io\n",
    "host-plants.csv": "Host plant,Species\nCirsium arvense,Vanessa cardui\nUrtica dioica,Aglais io\n",
    "german.csv": "Deutsch;Art\nDistelfalter;Vanessa cardui\nTagpfauenauge;Aglais io\n",
    "polish.csv": "Lp.;Gatunek\n1;Vanessa cardui\n2;Aglais io\n",
    "one-column.csv": "Gatunek\nVanessa cardui\nAglais io\n",
    "title.csv": "Species,,\nKent 2026,,\n,,\nNo,Scientific Name,Seen\n1,Vanessa cardui,x\n,,\n2,Aglais io,\n",
    "excel-hint.csv": "sep=;\nspecies;count\nVanessa cardui;1,5\nAglais io;2,5\n",
    "list.json": '["Vanessa cardui", "Aglais io"]',
    "indices.json": '{"0": "1.Vanessa_cardui", "1": "2.Aglais_io"}',
    "reversed.json": '{"Vanessa cardui": 0, "Aglais io": 1}',
    "records.json": '{"species": [{"scientificName": "Vanessa cardui"}, {"scientificName": "Aglais io"}]}',
    "grouped.json": '{"migrants": ["Vanessa cardui"], "residents": ["Aglais io"]}',
    "pandas.json": '{"species": {"0": "Vanessa cardui", "1": "Aglais io"}, "n": {"0": 1, "1": 2}}',
}


@pytest.mark.parametrize("file", LAYOUTS)
def test_every_layout_gives_the_same_two_species(tmp_path, file):
    (tmp_path / file).write_text(LAYOUTS[file])
    names = [parse_name(entry.name) for entry in read_checklist(tmp_path / file)]
    assert [name and name.canonical for name in names] == ["Vanessa cardui", "Aglais io"]


def test_own_ranks_and_subspecies_are_read_and_placeholders_are_not(tmp_path):
    text = "Family,Subfamily,Genus,Species,Subspecies\nPAPILIONIDAE Latreille,NA,Papilio,machaon,gorganus\n"
    (tmp_path / "list.csv").write_text(text)
    [entry] = read_checklist(tmp_path / "list.csv")
    assert (entry.name, entry.lineage) == ("Papilio machaon gorganus", Lineage(family="Papilionidae", genus="Papilio"))


def test_a_row_that_is_no_species_is_passed_on_to_be_reported(tmp_path):
    (tmp_path / "list.txt").write_text("Vanessa cardui\nPapilio sp.\nAglais io\n")
    assert read_checklist(tmp_path / "list.txt")[1].name == "Papilio sp."


def test_a_first_name_that_is_no_species_is_not_taken_for_a_header(tmp_path):
    (tmp_path / "list.txt").write_text("Papilio\nAglais io\n")
    assert [entry.name for entry in read_checklist(tmp_path / "list.txt")] == ["Papilio", "Aglais io"]


def test_file_names_and_people_are_not_taken_for_species(tmp_path):
    (tmp_path / "metadata.csv").write_text("name,photographer name\nVanessa_cardui_1.jpg,Anna Rossi\n")
    assert NameColumns.find(read_table(tmp_path / "metadata.csv", HEADINGS)) is None


@pytest.mark.parametrize("text", ["genus,family\nVanessa,Nymphalidae\n", "x,y\n1,2\n", "species\n"])
def test_a_table_without_species_says_so(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(UserError, match=r"no column of species names|no names under it"):
        read_checklist(tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("butterfly914_class_indices.json", 914),
        ("butterfly200_labels.txt", 200),
        ("ethec_species.csv", 561),
        ("panama_moths.csv", 2141),
    ],
)
def test_real_checklists_read_as_they_are(shared, file, count):
    names = [parse_name(entry.name) for entry in read_checklist(shared / "checklists" / file)]
    assert len({name.binomial for name in names if not name.doubtful}) == len(names) == count


PIECES = [*'",;\t\n\r#[]{}: 1', "species", "genus", "Vanessa", "cardui", '"species"', "null"]


@given(
    st.binary(max_size=60) | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()),
    st.sampled_from([".txt", ".csv", ".json", ".xlsx"]),
)
def test_any_bytes_give_names_or_a_message(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"fuzz{suffix}"
    path.write_bytes(content)
    try:
        assert all(entry.name for entry in read_checklist(path))
    except UserError as error:
        assert str(path) in str(error)
