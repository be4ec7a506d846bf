"""Museums' folders and published benchmarks."""

import pytest

import pipeline
from pipeline import UserError
from pipeline.sources.patterns import NamePattern


def test_options_describe_one_folder_and_are_remembered_for_it(write, manifest):
    write("museum/Vanessa cardui/1.jpg")
    write("own/Vanessa cardui/1.jpg")
    result = pipeline.ingest("museum", source_name="nhm", license="CC BY-ND 4.0", credit="NHM", setting="specimen")
    assert "without a specimen number" in result.summary()
    pipeline.ingest("own")
    write("museum/Vanessa cardui/2.jpg")
    pipeline.ingest()
    facts = [(row["source"], row["license"], row["attribution"], row["setting"]) for row in manifest(status="kept")]
    assert facts == [("nhm", "CC-BY-ND-4.0", "NHM", "specimen")] * 2 + [("local", None, None, None)]


def test_metadata_gives_species_and_joins_the_sides_of_a_specimen(write, manifest):
    for name in ("a_up.jpg", "a_under.jpg", "b.jpg"):
        write(f"museum/scans/{name}")
    table = (
        "File name;Scientific name;Specimen No.;Sex\nA_UP.JPG;Vanessa cardui;NHM 7;F\na_under;Vanessa cardui;nhm7;F\n"
    )
    write("museum/metadata.csv", table + "C:\\old\\scans\\b.jpg;Pieris rapae;n/a;\nlost.jpg;Pieris rapae;9;\n")
    result = pipeline.ingest("museum", source_name="nhm")
    facts = [(row["species"], row["observation_id"], row["sex"]) for row in manifest()]
    assert facts == [("Vanessa cardui", "nhm:NHM7", "female")] * 2 + [("Pieris rapae", None, None)]
    assert "No photo for 1 row, such as 'lost.jpg'" in result.summary()


def test_metadata_added_later_updates_the_same_records(write, manifest):
    write("museum/Vanessa cardui/1.jpg")
    pipeline.ingest("museum")
    write("museum/Vanessa cardui/metadata.csv", "file,specimen\n1.jpg,44\n")
    pipeline.ingest("museum")
    assert [(row["species"], row["observation_id"]) for row in manifest()] == [("Vanessa cardui", "own:44")]


def test_other_columns_of_the_metadata_are_not_mistaken_for_the_species(write, manifest):
    write("museum/Vanessa cardui/1.jpg")
    write("museum/metadata.csv", "file,specimen,name,photographer name\n1.jpg,44,Painted lady,Anna Costa\n")
    pipeline.ingest("museum")
    assert manifest()[0]["species"] == "Vanessa cardui"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,specimen\n1.jpg,7\n", "line 2: several folders hold"),
        ("file,specimen\nPieris rapae/1.jpg,7\nPieris rapae/1.jpg,8\n", "say different things"),
        ("specimen,sex\n7,m\n", "no column that names"),
    ],
)
def test_ambiguous_metadata_is_refused(table, message, write):
    write("museum/Vanessa cardui/1.jpg")
    write("museum/Pieris rapae/1.jpg")
    write("museum/metadata.csv", table)
    with pytest.raises(UserError, match=message):
        pipeline.ingest("museum")


def test_a_metadata_table_given_by_itself_is_not_taken_for_a_checklist(write):
    with pytest.raises(UserError, match="lists photo files"):
        pipeline.ingest(write("metadata.csv", "file,species\n1.jpg,Vanessa cardui\n"))


@pytest.mark.parametrize(
    ("pattern", "name", "species", "specimen"),
    [
        ("{species}_{specimen}_{view}", "Vanessa_cardui_NHMUK_0123_dorsal.jpg", "Vanessa_cardui", "NHMUK_0123"),
        ("{species}_{specimen}_{view}", "Polygonia_c-album_12_d.tif", "Polygonia_c-album", "12"),
        ("{specimen}_{view}.jpg", "x/2019_0456_ventral.JPG", None, "2019_0456"),
        ("{specimen}_*", "123_dorsal_2.jpg", None, "123"),
        ("{specimen}_{view}", "123_2.jpg", None, "123"),
        ("{specimen}{view}", "CAM0412d.jpg", None, "CAM0412"),
        ("{genus}-{epithet}/{specimen}/*", "Pieris-rapae/A7/up.jpg", "Pieris rapae", "A7"),
    ],
)
def test_a_pattern_reads_species_and_specimen(pattern, name, species, specimen):
    facts = NamePattern(pattern).read(name)
    assert (facts.get("species"), facts["specimen"]) == (species, specimen)


def test_a_file_that_does_not_fit_the_pattern_stays_out_as_its_specimen_is_unknown(write, manifest):
    for name in ("Vanessa_cardui_7_d.jpg", "Vanessa_cardui_7_v.jpg", "label.jpg"):
        write(f"drawer/{name}")
    result = pipeline.ingest("drawer", pattern="{species}_{specimen}_{view}", setting="specimen")
    assert (result.specimens, result.rejected) == (1, {"its name does not fit the pattern": 1})
    assert {row["species"] for row in manifest(status="kept")} == {"Vanessa cardui"}


@pytest.mark.parametrize("layout", ["lists", "folders"])
def test_a_benchmark_keeps_its_own_labels_and_splits(layout, write, manifest):
    write("ip102/classes.txt", "1  rice leaf roller \t\t\n2  Xylotrechus\n")
    for number, (split, label) in enumerate([("train", 0), ("val", 1), ("test", 1)]):
        write(f"ip102/images/{number}.jpg" if layout == "lists" else f"ip102/all/{split}/{label}/{number}.jpg")
        if layout == "lists":
            write(f"ip102/{split}.txt", f"{number}.jpg {label}\n")
    pipeline.ingest("ip102", own_labels=True, own_splits=True)
    found = {(row["species"], row["given_split"]) for row in manifest()}
    assert found == {("rice leaf roller", "train"), ("Xylotrechus", "val"), ("Xylotrechus", "test")}


def test_a_column_that_may_hold_specimen_numbers_is_pointed_out(write):
    write("museum/Vanessa cardui/1.jpg")
    write("museum/metadata.csv", "file,Inventarnummer\n1.jpg,44\n")
    assert "head it 'specimen'" in pipeline.ingest("museum").summary()
