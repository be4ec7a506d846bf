import csv
import tomllib
from importlib.resources import files

from taxonomy.checklists import read_checklist
from taxonomy.genera import broad_name, lineages
from taxonomy.lineage import Lineage
from taxonomy.names import parse_name


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_genus_is_listed_once_and_united_genera_share_a_subfamily():
    table = tomllib.loads((files("taxonomy") / "genera.toml").read_text())
    listed = " ".join(genera for family in table["families"].values() for genera in family["subfamilies"].values())
    assert len(listed.split()) == len(lineages())
    for broad, genera in table["united"].items():
        assert {lineages()[genus].subfamily for genus in genera.split()} == {lineages()[broad].subfamily}


def test_dragonflies_have_their_suborder():
    assert lineages()["Calopteryx"][:2] == ("Odonata", "Zygoptera")
    assert lineages()["Anax"] == Lineage("Odonata", "Anisoptera", None, "Aeshnidae", "Aeshninae", "Anax")


def test_the_table_covers_the_benchmarks_and_the_photo_sets(shared):
    lists = ["butterfly914_class_indices.json", "butterfly200_labels.txt", "ethec_species.csv"]
    names = [entry.name for file in lists for entry in read_checklist(shared / "checklists" / file)]
    names += [folder.name for folder in shared.glob("photos/*/*/") if folder.is_dir()]
    assert {parse_name(name).genus for name in names} <= lineages().keys()


def test_uniting_genera_merges_no_two_classes_of_a_benchmark(shared):
    for file in ["butterfly914_class_indices.json", "butterfly200_labels.txt", "ethec_species.csv"]:
        entries = read_checklist(shared / "checklists" / file)
        assert len({broad_name(parse_name(entry.name).binomial) for entry in entries}) == len(entries)


def test_the_table_differs_from_ethec_and_gbif_only_where_the_docs_say(shared):
    table = lineages()
    ethec = rows(shared / "checklists/ethec_species.csv")
    assert {r["genus"] for r in ethec if table[r["genus"]][3:5] != (r["family"], r["subfamily"])} == {"Lelecella"}
    gbif = [row for row in rows(shared / "checklists/gbif_butterfly_genera.csv") if row["genus"] in table]
    differing = {row["genus"] for row in gbif if table[row["genus"]].family != row["family"]}
    assert {genus for genus in differing if table[genus].family != "Riodinidae"} == {"Rachana"}


def test_a_subfamily_is_not_borrowed_from_another_family():
    filled = Lineage(family="Satyridae").filled_from(lineages()["Maniola"])
    assert (filled.order, filled.family, filled.subfamily, filled.genus) == (
        "Lepidoptera",
        "Satyridae",
        None,
        "Maniola",
    )
