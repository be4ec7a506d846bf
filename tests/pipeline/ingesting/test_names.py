"""From Latin names, against the loopback iNaturalist and GBIF."""

from collections import Counter
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from pipeline.ingesting import job
from pipeline.settings.ingest import IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.sources import inaturalist
from pipeline.sources.search import Query
from pipeline.web.session import Session
from tests.servers import Reply
from tests.servers.pictures import picture, pictures

CARDUI, RAPAE = "Vanessa cardui", "Pieris rapae"


def test_species_txt_is_read_unasked_and_each_photo_has_its_credit(services, write, manifest, command):
    seen = services.add_observation(CARDUI, pictures(1, 2), observer="ann", life_stage="adult", sex="female")
    services.add_species(RAPAE, pictures(2, 1))
    write("species.txt", f"{CARDUI}\n{RAPAE}\n")
    assert command("ingest").returncode == 0
    expected = {"source": "inaturalist", "observation_id": f"inaturalist:{seen.id}", "observer": "ann", "sex": "female"}
    expected |= {"license": "CC-BY-4.0", "attribution": "(c) ann, some rights reserved", "life_stage": "adult"}
    assert len(manifest(species=CARDUI, status="kept", label_basis="community", **expected)) == 2
    assert len(manifest()) == 3
    assert all(request.headers["User-Agent"].startswith("butterfly-pipeline/") for request in services.requests)


def test_a_second_ingest_asks_nothing_and_writes_nothing(services, revisions):
    services.add_species(CARDUI, pictures(1, 3))
    pipeline.ingest(CARDUI)
    before, asked = revisions(), len(services.requests)
    assert pipeline.ingest(CARDUI).new == pipeline.ingest().new == pipeline.ingest(CARDUI, offline=True).new == 0
    assert (revisions(), len(services.requests)) == (before, asked)


def test_a_later_ingest_tops_up(services, monkeypatch):
    services.add_species(CARDUI, pictures(1, 4))
    assert pipeline.ingest(CARDUI, per_species=2).stored == 2
    assert pipeline.ingest(per_species=6).short == {CARDUI: 4}
    services.add_species(CARDUI, pictures(2, 1))
    assert pipeline.ingest(CARDUI, refresh=True).new == 1
    services.add_species(CARDUI, pictures(3, 5))
    monkeypatch.setattr(job, "TOP_UP_AFTER", job.timedelta(0))
    assert pipeline.ingest().stored == 6 == len(services.asked("/photos"))


def test_the_choice_spreads_over_observations_and_observers(services, manifest):
    for number in range(120):
        services.add_observation(CARDUI, [picture(number)] * 2, observer="keen" if number < 110 else f"rare{number}")
    pipeline.ingest(CARDUI, per_species=12)
    assert len({row["observation_id"] for row in manifest()}) == 12
    assert Counter(row["observer"] for row in manifest())["keen"] == 2


def test_the_choice_does_not_depend_on_order_or_workspace(services, manifest):
    services.add_species(CARDUI, pictures(1, 12))
    services.add_species(RAPAE, pictures(2, 12))
    pipeline.ingest(CARDUI, RAPAE, per_species=4, workspace="one")
    for name in (RAPAE, CARDUI):
        pipeline.ingest(name, per_species=4, workspace="elsewhere/two")
    assert manifest("one") == manifest("elsewhere/two")


def test_species_are_fetched_in_turn(services, write):
    services.add_species(CARDUI, pictures(1, 5))
    services.add_species(RAPAE, pictures(2, 5))
    write("dataset/pipeline.toml", "[services]\nhost_connections = 1")
    pipeline.ingest(CARDUI, RAPAE)
    species = {one.photos[0].id: one.taxon.name for one in services.observations}
    assert [species[int(request.path.split("/")[2])] for request in services.asked("/photos")] == [RAPAE, CARDUI] * 5


def test_all_of_10050_observations_are_reachable(services):
    services.add_species(CARDUI, [b""] * 10_050)
    with Session(ServicesSettings()) as web:
        pages = inaturalist.search(web, Query(CARDUI, CARDUI, str(services.taxa[CARDUI].id), IngestSettings()))
        assert len({record.record_id for page in pages for record in page.records}) == 10_050


def test_a_photo_that_both_services_list_is_fetched_once_and_keeps_its_ids(services, manifest):
    services.add_species(CARDUI, pictures(1, 3))
    pipeline.ingest(CARDUI)
    assert services.asked("/gbif/v1/occurrence")
    assert len(services.asked("/photos")) == 3
    pipeline.ingest(CARDUI, sources="gbif", workspace="through-gbif")
    for column in ("record_id", "observation_id", "source_ref", "license"):
        assert [row[column] for row in manifest()] == [row[column] for row in manifest("through-gbif")]
    assert manifest("through-gbif")[0]["dataset_key"] == "50c9509d-22c7-4a22-a47d-8c48425ef4a7"


@pytest.mark.parametrize(("down", "title"), [("inaturalist", "iNaturalist"), ("gbif", "GBIF")])
def test_one_service_down_leaves_the_other_and_says_so(down, title, services):
    services.add_species(CARDUI, pictures(1, 3))
    services.down = {down}
    result = pipeline.ingest(CARDUI)
    assert result.stored == 3
    assert f"{title} did not deliver: HTTP 503" in result.summary()
    services.down = set()
    assert (pipeline.ingest().unavailable, len(services.asked("/photos"))) == ({}, 3)


def test_both_services_down_is_an_error_and_leaves_no_workspace(services):
    services.down = {"inaturalist", "gbif"}
    with pytest.raises(UserError, match="HTTP 503"):
        pipeline.ingest(CARDUI)
    assert not Path("dataset").exists()


def test_a_reply_in_another_form_is_reported_and_the_other_service_goes_on(services):
    services.add_species(CARDUI, pictures(1, 2))
    services.routes["/inaturalist/v1/observations"] = {"results": "moved"}
    result = pipeline.ingest(CARDUI)
    assert (result.stored, result.unavailable) == (2, {"iNaturalist": "its reply is not in the known form"})


def test_offline_contacts_no_service(services, write):
    write(f"photos/{CARDUI}/1.jpg")
    assert pipeline.ingest("photos", RAPAE, offline=True).stored == 1
    assert not services.requests


def test_the_photos_own_licence_decides_and_the_summary_names_the_option(services, manifest):
    services.add_observation(CARDUI, pictures(1, 3), license=["cc-by-nc", None, "cc-by-nc-nd"])
    services.add_observation(CARDUI, pictures(2, 1), license=None)
    result = pipeline.ingest(CARDUI)
    assert [row["license"] for row in manifest(status="kept")] == ["CC-BY-NC-4.0"]
    assert (result.left_out_by_license, result.withheld_by_license) == ({"all-rights-reserved": 1, "cc-by-nc-nd": 1}, 1)
    assert "--allow-licenses any" in result.summary()
    assert len(services.asked("/photos")) == 1
    assert pipeline.ingest(allow_licenses="any").stored == 4


def test_narrowing_the_licences_takes_photos_out_and_widening_needs_no_download(services):
    services.add_observation(CARDUI, pictures(1, 2), license=["cc0", "cc-by-nc"])
    assert pipeline.ingest(CARDUI).stored == 2
    assert pipeline.ingest(allow_licenses="commercial").stored == pipeline.ingest().stored == 1
    assert pipeline.ingest(allow_licenses="open").stored == 2 == len(services.asked("/photos"))


def test_observation_org_needs_a_wider_licence_and_is_a_source_of_its_own(services, manifest):
    services.add_species(CARDUI, pictures(1, 2))
    services.add_species(CARDUI, pictures(2, 2), dataset="observation.org", license="cc-by-nc-nd")
    with pytest.raises(UserError, match="--allow-licenses cc admits"):
        pipeline.ingest(CARDUI, sources="observation.org")
    pipeline.ingest(CARDUI, allow_licenses="cc")
    assert [row["source"] for row in manifest(status="kept")] == ["observation.org"] * 2


def test_only_research_grade_visible_photos_that_may_be_adults_are_taken(services):
    services.add_observation(CARDUI, pictures(1, 2)).photos[1].hidden = True
    services.add_species(CARDUI, pictures(2, 1), quality="needs_id")
    services.add_species(CARDUI, pictures(3, 1), quality="needs_id", dataset="another")
    services.add_species(CARDUI, pictures(4, 1), life_stage="larva")
    assert pipeline.ingest(CARDUI).stored == 1


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        ({"life_stage": "larva"}, {"life_stage": "larva"}),
        ({"country": "es,pt"}, {"country": "PT"}),
        ({"bbox": "-10,36,3,44"}, {"longitude": -8, "latitude": 39}),
        ({"since": "2001", "until": "2010-02"}, {"date": "2010-02-28"}),
        ({"basis": "specimen"}, {"basis": "PRESERVED_SPECIMEN", "dataset": "museum"}),
    ],
)
def test_a_filter_keeps_only_what_fits(options, facts, services, manifest):
    services.add_species(CARDUI, pictures(1, 2))
    wanted = services.add_observation(CARDUI, pictures(2, 1), **facts)
    pipeline.ingest(CARDUI, **options)
    assert [row["observation_id"].rpartition(":")[2] for row in manifest()] == [str(wanted.id)]


def test_unusable_photos_are_replaced_by_others(services):
    services.add_species(CARDUI, [b"<html>", Reply("Gone", 404)] * 2 + pictures(1, 8))
    assert pipeline.ingest(CARDUI, per_species=8).stored == 8


def test_an_old_and_a_new_name_are_one_class_with_one_quota(services, manifest):
    services.add_species("Aglais io", pictures(1, 5), synonyms=["Inachis io"])
    pipeline.ingest("Inachis io", per_species=3)
    pipeline.ingest("Aglais io")
    assert [row["species"] for row in manifest()] == ["Aglais io"] * 3


def test_nothing_is_fetched_for_a_name_that_matches_only_its_genus(services):
    services.add_species(CARDUI, pictures(1, 2))
    services.add_species(RAPAE, pictures(2, 1))
    result = pipeline.ingest("Vanessa inventa", RAPAE)
    assert (result.stored, list(result.unresolved)) == (1, ["Vanessa inventa"])


def test_a_dry_run_shows_what_is_available_and_stores_nothing(services, write, revisions):
    services.add_species(CARDUI, pictures(1, 7))
    size = write(f"photos/{RAPAE}/1.jpg").stat().st_size
    own, online = pipeline.ingest(CARDUI, "photos", per_species=5, dry_run=True).available
    assert (own.species, own.to_get, own.megabytes) == (RAPAE, 1, size / 1e6)
    assert (online.to_get, online.results) == (5, {"inaturalist": 7})
    assert not Path("dataset").exists()
    assert not services.asked("/photos")
    pipeline.ingest(CARDUI, per_species=2)
    before = revisions()
    (online,) = pipeline.ingest(per_species=6, dry_run=True).available
    assert (online.have, online.to_get, revisions()) == (2, 4, before)
    assert pipeline.ingest().stored == 2


def test_a_base_url_in_the_settings_file_is_used_and_trusted(services, write, monkeypatch):
    services.add_species(CARDUI, pictures(1, 1))
    url = services.environment["PIPELINE_INATURALIST_URL"]
    write("dataset/pipeline.toml", f'[services]\ninaturalist_url = "{url}/"')
    monkeypatch.delenv("PIPELINE_INATURALIST_URL")
    with pipeline.workspace.open_workspace("dataset", create=True) as ws:
        assert ws.settings.resolve(ServicesSettings).configured_url("inaturalist") == f"{url}/"
    assert pipeline.ingest(CARDUI, sources="inaturalist").stored == 1


def test_a_source_or_filter_stays_with_the_names_that_it_was_given_for(services, manifest):
    services.add_species(CARDUI, pictures(1, 1))
    services.add_species(CARDUI, pictures(2, 2), life_stage="larva")
    services.add_species(RAPAE, pictures(3, 1))
    services.add_species(RAPAE, pictures(4, 3), life_stage="larva")
    pipeline.ingest(CARDUI, per_species=2)
    assert "life_stage larva" in pipeline.ingest(RAPAE, life_stage="larva", sources="gbif").summary()
    pipeline.ingest(per_species=9)
    assert Counter((row["species"], row["life_stage"]) for row in manifest()) == {
        (CARDUI, None): 1,
        (RAPAE, "larva"): 3,
    }


def test_a_checklist_with_a_link_for_each_species_is_still_a_checklist(services, write):
    services.add_species("Aglais io", pictures(1, 2))
    rows = [f"{name},{services.url}/taxa/{n}\n" for n, name in enumerate((CARDUI, RAPAE, "Aglais io"))]
    assert pipeline.ingest(write("list.csv", "species,url\n" + "".join(rows))).stored == 2
    assert not services.asked("/taxa")
