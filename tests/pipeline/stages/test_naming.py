"""Names against the loopback services, through the real session."""

import subprocess
import sys

import pytest

import pipeline
from pipeline.settings.services import ServicesSettings
from pipeline.stages.naming import apply_name_map, resolve_names
from pipeline.web.session import Session
from pipeline.workspace import open_workspace
from taxonomy.checklists import Entry
from taxonomy.errors import UserError
from taxonomy.lineage import Lineage
from tests.servers import FakeServices

TABLES = ("taxa", "names", "resolutions", "answers")
BOTH = {"inaturalist", "gbif"}


@pytest.fixture
def services(monkeypatch, workspace):
    with FakeServices() as services:
        for variable, value in services.environment.items():
            monkeypatch.setenv(variable, value)
        (workspace.root / "pipeline.toml").write_text("[services]\nretries = 0\n")
        services.add_species("Vanessa cardui")
        services.add_species("Vanessa atalanta")
        services.add_species("Aglais io", synonyms=["Inachis io"])
        services.add_species("Papilio machaon britannicus", family="Papilionidae", subfamily="Papilioninae")
        services.add_species("Aricia artaxerxes", family="Lycaenidae", subfamily=None, synonyms=["Aricia allous"])
        services.add_species("Agra schwarzeneggeri", order="Coleoptera", family="Carabidae", subfamily=None)
        yield services


@pytest.fixture
def resolve(workspace):
    def call(*names, fetch=False, **options):
        entries = [Entry(name) if isinstance(name, str) else name for name in names]
        with open_workspace(workspace.root) as ws, Session(ws.settings.resolve(ServicesSettings)) as session:
            return resolve_names(ws, entries, session.get_json, fetch=names if fetch else (), **options)

    return call


def classes(ws):
    return ws.catalog.mapping("SELECT given_name, species FROM names")


def labels(ws):
    return ws.catalog.mapping("SELECT species, label FROM taxa WHERE species IN (SELECT species FROM names)")


def taxon(ws, species, *columns):
    row = ws.catalog.execute("SELECT * FROM taxa WHERE species = ?", [species]).fetchone()
    return tuple(row[column] for column in columns)


def edit_map(ws, *rows):
    (ws.root / "names.csv").write_text("\n".join(["name,species,family", *rows]), encoding="utf-8")
    return apply_name_map(ws)


def add_photo(ws, name):
    ws.catalog.execute("INSERT INTO photos (photo_id, path, width, height, bytes) VALUES (?, '', 1, 1, 1)", [name])
    ws.catalog.execute(
        "INSERT INTO records (record_id, photo_id, given_name, source, source_ref, status) "
        "VALUES (:name, :name, :name, 'folder', '', 'stored')",
        {"name": name},
    )


def keys_of(services, name):
    return {"inaturalist": str(services.taxa[name].id), "gbif": services.taxa[name].key}


def test_an_old_and_a_new_name_are_one_class_fetched_once(services, resolve):
    resolved = resolve("Inachis io", "Aglais io (Linnaeus, 1758)", fetch=True)
    assert set(resolved.species.values()) == {"Aglais io"}
    assert [target.keys for target in resolved.targets] == [keys_of(services, "Aglais io")]


def test_a_misspelling_and_a_genus_are_listed_with_suggestions_and_the_rest_goes_on(services, resolve, capsys):
    wrong = ["Vanessa carduii", "Vanesa cardui", "Vanessa"]
    resolved = resolve(*wrong, "Vanessa nonesuch", "Vanessa cardui", fetch=True)
    assert [target.name for target in resolved.targets] == ["Vanessa cardui"]
    assert all("Did you mean Vanessa cardui?" in resolved.unresolved[name] for name in wrong)
    assert "only the genus Vanessa" in resolved.unresolved["Vanessa nonesuch"]
    assert not resolved.unreachable
    assert "4 names not resolved" in capsys.readouterr().err


def test_a_missing_subfamily_comes_from_the_table_or_stays_null(services, resolve, workspace):
    resolve("Agra schwarzeneggeri", "Aricia artaxerxes")
    assert taxon(workspace, "Agra schwarzeneggeri", "family", "subfamily") == ("Carabidae", None)
    assert taxon(workspace, "Aricia artaxerxes", "subfamily", "resolved_by") == ("Polyommatinae", "inaturalist")


def test_own_ranks_outrank_the_service_which_outranks_the_table(services, resolve, workspace):
    services.add_species("Maniola jurtina", family="Satyridae", subfamily="Maniolinae")
    resolve("Maniola jurtina", Entry("Inachis io", Lineage(family="Vanessidae", genus="Inachis")))
    resolve("Inachis io")
    assert taxon(workspace, "Maniola jurtina", "family", "subfamily") == ("Satyridae", "Maniolinae")
    assert taxon(workspace, "Aglais io", "order", "family", "subfamily", "genus", "resolved_by") == (
        *("Lepidoptera", "Vanessidae", None, "Aglais", "user"),
    )


def test_a_hundred_species_of_five_genera_take_nine_requests(services, resolve):
    epithets = [f"{a}{b}ata" for a in ("alb", "nigr", "rub", "virid") for b in ("il", "on", "ic", "ul", "os")]
    names = [
        f"{genus} {epithet}" for genus in ("Erebia", "Oeneis", "Lethe", "Neope", "Ypthima") for epithet in epithets
    ]
    for name in names:
        services.add_species(name)
    assert resolve(*names).species == dict(zip(names, names, strict=True))
    assert len(services.requests) == 9


def test_a_second_call_asks_nothing_and_writes_nothing(services, resolve, workspace):
    names = ["Inachis io", "Vanessa carduii", "Papilio machaon britannicus", "unsorted"]
    first = resolve(*names, fetch=True)
    before = workspace.catalog.stamp(TABLES), len(services.requests)
    assert resolve(*names, fetch=True) == first
    assert not apply_name_map(workspace)
    assert (workspace.catalog.stamp(TABLES), len(services.requests)) == before


def test_an_outage_is_noticed_once_and_made_up_for_later(services, resolve, workspace, capsys):
    names = ["Inachis io", "Vanessa cardui", "Vanessa carduii"]
    services.down = BOTH
    during = resolve(*names, fetch=True)
    assert (during.unreachable.keys(), during.unresolved, len(services.requests)) == (BOTH, {}, 2)
    assert not any(target.keys for target in during.targets)
    assert capsys.readouterr().err.count("could not be asked") == 1
    services.down = set()
    after = resolve(*names, fetch=True)
    assert {target.species: target.keys.keys() for target in after.targets} == {
        "Aglais io": BOTH,
        "Vanessa cardui": BOTH,
    }
    assert list(after.unresolved) == ["Vanessa carduii"]


def test_gbif_stands_in_while_inaturalist_is_down(services, resolve, workspace):
    services.down = {"inaturalist"}
    [target] = resolve("Inachis io", fetch=True).targets
    assert (list(target.keys), taxon(workspace, "Aglais io", "resolved_by")) == (["gbif"], ("gbif",))
    services.down = set()
    assert resolve("Inachis io", fetch=True).targets[0].keys == keys_of(services, "Aglais io")


def test_a_class_with_photos_keeps_its_offline_name_and_takes_in_its_synonym(services, resolve, workspace, capsys):
    services.down = BOTH
    resolve("Inachis io", "Agra schwarzeneggeri")
    add_photo(workspace, "Inachis io")
    add_photo(workspace, "Agra schwarzeneggeri")
    services.down = set()
    resolved = resolve("Inachis io", "Aglais io", "Agra schwarzeneggeri", fetch=True)
    assert resolved.species["Aglais io"] == resolved.species["Inachis io"] == "Inachis io"
    assert resolved.targets[0].keys == keys_of(services, "Aglais io")
    assert taxon(workspace, "Agra schwarzeneggeri", "family") == ("Carabidae",)
    assert "iNaturalist calls it Aglais io" in capsys.readouterr().err


def test_a_new_name_joins_its_synonym_that_came_in_offline(services, resolve, workspace):
    services.down = BOTH
    resolve("Aricia allous")
    add_photo(workspace, "Aricia allous")
    services.down = set()
    assert resolve("Aricia artaxerxes").species == {"Aricia artaxerxes": "Aricia allous"}


def test_offline_names_come_from_the_table_and_an_unknown_genus_is_kept(resolve, workspace, capsys):
    resolved = resolve("Polyommatus coridon", "Lysandra_coridon", "Xylophanes chiron", "Painted lady", "Vanesa cardui")
    assert list(resolved.unresolved) == ["Painted lady"]
    assert resolved.species["Polyommatus coridon"] == resolved.species["Lysandra_coridon"]
    assert taxon(workspace, "Lysandra coridon", "family", "subfamily") == ("Lycaenidae", "Polyommatinae")
    assert taxon(workspace, "Xylophanes chiron", "family", "genus") == (None, "Xylophanes")
    said = capsys.readouterr().err
    assert "Xylophanes" in said
    assert "Did you mean Vanessa?" in said


def test_a_benchmarks_labels_are_classes_and_are_put_to_no_service(services, resolve, workspace):
    own = ["rice leaf roller", "rice leaf caterpillar", "Papilio xuthus", "Miridae", "17"]
    assert list(resolve(*(Entry(label, verbatim=True) for label in own)).species.values()) == own
    assert not services.requests
    assert taxon(workspace, "Papilio xuthus", "family") == ("Papilionidae",)
    assert taxon(workspace, "rice leaf roller", "family", "genus") == (None, None)


def test_asking_for_subspecies_later_does_not_relabel_the_whole_species_photos(services, resolve, workspace):
    given = "Papilio machaon britannicus Seitz, 1907"
    [whole] = resolve(given, fetch=True).targets
    assert (classes(workspace)[given], whole.keys) == ("Papilio machaon", keys_of(services, "Papilio machaon"))
    [narrow] = resolve(given, fetch=True, subspecies=True).targets
    assert (narrow.species, narrow.keys) == ("Papilio machaon britannicus", keys_of(services, narrow.species))
    assert classes(workspace)[whole.given_name] == "Papilio machaon"
    assert resolve(given).species[given] == narrow.species


def test_the_map_lists_unresolved_names_as_text_until_it_is_edited(resolve, workspace):
    path = workspace.root / "names.csv"
    resolve("=cmd()", "Bläuling")
    listed = path.read_text(encoding="utf-8")
    assert "\n'=cmd(),," in listed
    path.write_text(listed.replace("'=cmd(),", "'=cmd(),Aglais io"), encoding="utf-8")
    edited = path.read_bytes()
    resolve("unsorted")
    assert (classes(workspace)["=cmd()"], path.read_bytes()) == ("Aglais io", edited)


def test_the_map_corrects_merges_and_ignores_with_no_request_and_can_be_undone(services, resolve, workspace):
    resolve("Vanessa carduii", "Vanessa cardui", "Vanessa atalanta", "Aglais io", "007", "unsorted")
    before = classes(workspace), labels(workspace), len(services.requests)
    rows = ["vanessa_carduii,Vanessa cardui", "Vanessa atalanta,Vanessa cardui", "7,aglais io", "unsorted,ignore"]
    assert edit_map(workspace, *rows)
    assert set(classes(workspace).values()) == {"Vanessa cardui", "Aglais io", None}
    assert classes(workspace)["007"] == "Aglais io"
    assert labels(workspace).items() < before[1].items()
    assert edit_map(workspace)
    assert (classes(workspace), labels(workspace), len(services.requests)) == before


def test_merged_taxa_are_each_fetched_and_a_corrected_name_by_its_correction(services, resolve, workspace):
    edit_map(workspace, "Vanessa atalanta,Vanessa cardui", "Aglais jo,Aglais io", "unsorted,ignore")
    resolved = resolve("Vanessa atalanta", "Vanessa cardui", "Aglais jo", "unsorted", fetch=True)
    assert [(target.given_name, target.species, target.keys) for target in resolved.targets] == [
        ("Vanessa atalanta", "Vanessa cardui", keys_of(services, "Vanessa atalanta")),
        ("Vanessa cardui", "Vanessa cardui", keys_of(services, "Vanessa cardui")),
        ("Aglais io", "Aglais io", keys_of(services, "Aglais io")),
    ]
    assert not resolved.unresolved


def test_a_name_kept_apart_is_not_given_the_other_species_photos(services, resolve, workspace):
    [merged] = resolve("Aricia allous", "Aricia artaxerxes", fetch=True).targets
    edit_map(workspace, "Aricia allous,Aricia allous")
    apart, other = resolve("Aricia allous", "Aricia artaxerxes", fetch=True).targets
    assert (apart.species, classes(workspace)[merged.given_name]) == ("Aricia allous", "Aricia artaxerxes")
    assert other.keys == keys_of(services, "Aricia artaxerxes")
    assert not set(apart.keys.values()) & set(other.keys.values())


def test_a_service_that_lumps_two_classes_is_not_searched_for_the_broad_one(services, resolve):
    services.add_species("Aricia montensis")
    ask_gbif = services.routes["/gbif/*"]

    def lumping(request):
        reply = ask_gbif(request)
        if request.query["scientificName"] == "Aricia montensis":
            reply["classification"] = ask_gbif.match("Aricia artaxerxes")["classification"]
        return reply

    services.routes["/gbif/*"] = lumping
    broad, narrow = resolve("Aricia artaxerxes", "Aricia montensis", fetch=True).targets
    assert (list(broad.keys), narrow.keys) == (["inaturalist"], keys_of(services, "Aricia montensis"))


def test_a_renamed_class_keeps_its_label_and_its_synonyms(services, resolve, workspace):
    resolve("Aglais io", "Inachis io", "Vanessa cardui")
    edit_map(workspace, "Aglais io,Inachis io")
    assert labels(workspace) == {"Inachis io": 0, "Vanessa cardui": 1}
    assert taxon(workspace, "Inachis io", "family", "genus") == ("Nymphalidae", "Inachis")
    resolve("Agra schwarzeneggeri")
    edit_map(workspace)
    assert labels(workspace).items() > {"Aglais io": 0, "Vanessa cardui": 1}.items()


def test_rules_chain_and_two_folders_can_be_swapped(resolve, workspace):
    resolve("Pieris napi", "Pieris rapae", "drawer 1", "Colias hyale")
    swap = ["Pieris napi,Pieris rapae", "Pieris rapae,Pieris napi"]
    edit_map(workspace, *swap, "drawer 1,Colias hyale", "Colias hyale,Colias hyale agg.")
    assert classes(workspace) == {
        "Pieris napi": "Pieris rapae",
        "Pieris rapae": "Pieris napi",
        "drawer 1": "Colias hyale agg.",
        "Colias hyale": "Colias hyale agg.",
    }
    assert taxon(workspace, "Colias hyale agg.", "family", "genus") == ("Pieridae", "Colias")


def test_the_map_sets_ranks_and_reports_rows_that_match_nothing(resolve, workspace, capsys):
    resolve("Xylophanes chiron", Entry("Hamearis lucina", Lineage(family="Nemeobiidae")))
    edit_map(workspace, "Xylophanes,,Sphingidae", "Hamearis lucina,,Lycaenidae", "Pieris napy,Pieris napi")
    assert taxon(workspace, "Xylophanes chiron", "family") == ("Sphingidae",)
    assert taxon(workspace, "Hamearis lucina", "family") == ("Lycaenidae",)
    assert capsys.readouterr().err.endswith("match no name in the dataset:\n  line 4: Pieris napy\n")


def test_a_map_that_contradicts_itself_changes_nothing(resolve, workspace):
    resolve("Pieris napi")
    with pytest.raises(UserError, match="lines 2 and 3"):
        edit_map(workspace, "Pieris napi,Pieris rapae", "pieris_napi,Pieris mannii")
    assert classes(workspace) == {"Pieris napi": "Pieris napi"}


def test_an_unchanged_map_costs_no_import(resolve, workspace):
    resolve("Pieris napi")
    script = (
        "import sys; from pipeline.stages.naming import apply_name_map; from pipeline.workspace import open_workspace\n"
        "with open_workspace(sys.argv[1]) as ws: apply_name_map(ws)\n"
        "print(*{'bs4', 'nameparser', 'requests', 'numpy', 'pyarrow', 'taxonomy.classes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, workspace.root], text=True).strip() == ""


def test_names_stay_fixed_until_a_refresh_has_been_shown_and_applied(services, resolve, workspace):
    resolve("Vanessa cardui", "Aglais io", "Pieris rapae", fetch=True)
    before = labels(workspace)
    del services.taxa["Vanessa cardui"]
    services.add_species("Cynthia cardui", synonyms=["Vanessa cardui"])
    services.add_species("Pieris rapae", family="Pieridae", subfamily="Pierinae")
    assert resolve("Vanessa cardui", "Pieris rapae").species == {"Vanessa cardui": "Vanessa cardui"}
    with pytest.raises(UserError, match="--refresh"):
        pipeline.taxonomy(workspace=workspace.root, apply=True)

    shown = pipeline.taxonomy(workspace=workspace.root, refresh=True)
    assert [(change.old, change.new) for change in shown.changes] == [
        (None, "Pieris rapae"),
        ("Vanessa cardui", "Cynthia cardui"),
    ]
    assert (labels(workspace), shown.applied) == (before, False)
    services.down = BOTH
    assert pipeline.taxonomy(workspace=workspace.root, apply=True).changes == shown.changes
    assert labels(workspace)["Cynthia cardui"] == before["Vanessa cardui"]
    assert resolve("Vanessa cardui", fetch=True).targets[0].keys == keys_of(services, "Cynthia cardui")


def test_apply_makes_no_change_that_was_not_shown(services, resolve, workspace):
    resolve("Vanessa cardui")
    pipeline.taxonomy(workspace=workspace.root, refresh=True)
    services.down = BOTH
    resolve("Inachis io")
    add_photo(workspace, "Inachis io")
    services.down = set()
    resolve("Inachis io")
    with pytest.raises(UserError, match="changed since"):
        pipeline.taxonomy(workspace=workspace.root, apply=True)


def test_a_refresh_during_an_outage_loses_nothing(services, resolve, workspace):
    resolve("Inachis io", "Agra schwarzeneggeri")
    before = workspace.catalog.stamp(TABLES)
    services.down = BOTH
    result = pipeline.taxonomy(workspace=workspace.root, refresh=True, apply=True)
    assert (result.changes, result.unreachable.keys(), workspace.catalog.stamp(TABLES)) == ([], BOTH, before)


def test_a_preview_adds_no_class_and_its_answers_serve_ingest(services, resolve, workspace):
    [shown] = pipeline.taxonomy(["Inachis io"], workspace=workspace.root).taxa
    assert (shown.species, shown.given_names, classes(workspace)) == ("Aglais io", ["Inachis io"], {})
    services.down = BOTH
    assert resolve("Inachis io").species == {"Inachis io": "Aglais io"}


def test_the_command_shows_a_tree_offline_and_leaves_nothing_behind(command, tmp_path):
    (tmp_path / "list.txt").write_text("1. Vanessa_cardui\nPapilio sp.\n")
    done = command("taxonomy", "list.txt")
    assert done.stdout.splitlines() == [
        "Lepidoptera (1)",
        "  Nymphalidae (1)",
        "    Nymphalinae (1)",
        "      Vanessa (1)",
        "        Vanessa cardui",
    ]
    assert "Papilio sp.: names the genus Papilio" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["list.txt"]
