"""The sources read real recorded replies, served from loopback. No photo that these name is fetched."""

import json
from collections import Counter
from itertools import islice
from xml.etree import ElementTree

import pytest

from pipeline.settings.ingest import Description, IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.sources import commons, flickr, licenses
from pipeline.sources.archive import Archive
from pipeline.sources.registry import SOURCES
from pipeline.sources.search import Query
from pipeline.web.errors import BadStatus, WebError
from pipeline.web.session import Session
from tests.servers import Reply

QUERY = Query("Some name", "Some name", "1", IngestSettings(allow_licenses="any", life_stage="any"))


@pytest.fixture
def samples(shared):
    return shared / "reference/api-samples"


@pytest.fixture
def replay(services, samples):
    """The records of a source's first pages, when it answers with these files in turn and then with the last."""

    def records(source, *files, pages=1, status=200):
        waiting = [(samples / source / file).read_bytes() for file in files]
        route = lambda request: Reply(waiting.pop(0) if len(waiting) > 1 else waiting[0], status)  # noqa: E731
        services.routes[f"/{source}/*"] = services.routes[f"/{source}"] = route
        with Session(ServicesSettings()) as web:
            return [record for page in islice(SOURCES[source].search(web, QUERY), pages) for record in page.records]

    return records


def test_inaturalist_photos_have_their_own_licence_and_the_observations_annotation(replay):
    first, second = replay("inaturalist", "observations_lixus_annotated.json")
    assert first.source_ref.endswith("/photos/24355315/large.jpeg")
    assert (first.license, first.life_stage, first.observation_id) == ("CC-BY-4.0", "adult", "inaturalist:16227955")
    assert second.observation_id == first.observation_id
    assert first.attribution.endswith("(CC BY)")


def test_inaturalist_older_urls_keep_their_query_and_no_licence_means_reserved(replay):
    open_, reserved = replay("inaturalist", *(f"observations_danaus_page{page}.json" for page in (1, 2)), pages=2)
    assert (open_.license, reserved.license) == ("CC-BY-NC-4.0", "all-rights-reserved")
    assert reserved.source_ref.endswith("/92075215/large.jpg?1598503820")


def test_empty_replies_give_nothing(replay):
    assert replay("inaturalist", "observations_empty.json", pages=9) == []
    assert replay("gbif", "occurrences_empty.json", pages=9) == []


@pytest.mark.parametrize(
    ("source", "file", "status"),
    [("inaturalist", "error_403_result_window.json", 403), ("gbif", "error_400_plain_text.txt", 400)],
)
def test_error_replies_are_errors(source, file, status, replay):
    with pytest.raises(BadStatus, match=str(status)):
        replay(source, file, status=status)


def test_gbif_gives_inaturalist_photos_inaturalists_ids(replay):
    first = replay("gbif", "occurrences_vanessa_cardui.json")[0]
    assert (first.record_id, first.observation_id) == ("inaturalist:268525791:482688732", "inaturalist:268525791")
    assert (first.license, first.life_stage) == ("CC-BY-NC-4.0", "adult")
    assert first.source_ref.endswith("/482688732/large.jpeg")


def test_gbif_photos_of_open_records_keep_their_own_stricter_licence(replay):
    records = replay("gbif", "occurrences_calopteryx.json")
    assert {record.license for record in records if record.source == "observation.org"} == {"CC-BY-NC-ND-4.0"}


def test_every_recorded_gbif_page_reads(replay, samples):
    found = [one for file in samples.glob("gbif/occurrences_*.json") for one in replay("gbif", file.name)]
    assert len(found) > 20
    assert all(one.dataset_key and one.observation_id and one.source_ref.startswith("http") for one in found)
    assert {one.life_stage for one in found} == {None, "adult", "nymph", "egg"}


def test_a_real_archive_is_joined(samples):
    archive = Archive(samples / "gbif/dwca_0000066-140928181241064.zip", Description(), IngestSettings())
    records = list(archive.records())
    assert len(records) + archive.skipped == 210  # five of its 215 media have no address
    assert Counter(record.setting for record in records).most_common(1)[0][0] == "specimen"
    assert all(record.dataset_key and len(record.given_name.split()) >= 2 for record in records)


def test_flickr_photos_have_a_licence_a_page_and_a_credit(replay):
    records = replay("flickr", "photos_search.json")
    assert len(records) == 30
    assert records[0].source_ref.endswith("_b.jpg")
    assert (records[0].license, records[0].label_basis) == ("CC-BY-NC-SA-2.0", "search")
    assert records[0].page_url.endswith("/49514337848")


def test_flickrs_licence_numbers_agree_with_its_own_list(samples):
    listed = {int(one.get("id")): one for one in ElementTree.parse(samples / "flickr/licenses.xml").iter("license")}
    assert set(listed) == set(flickr.LICENSES)
    for number, one in listed.items():
        if "creativecommons" in one.get("url"):
            assert licenses.normalise(one.get("url")) == flickr.LICENSES[number]


def test_commons_continues_through_pages_without_facts(replay, services):
    records = replay(
        "commons", *(f"query_continue_{number}.json" for number in (1, 2, 3)), "query_complete.json", pages=99
    )
    assert len(records) == len({record.record_id for record in records}) > 20
    second, _, fourth = (request.query for request in services.requests[1:4])
    assert "gucontinue" in second
    assert "gaicontinue" in fourth
    assert "gucontinue" not in fourth


def test_commons_credit_is_plain_text(samples):
    record = commons.read_page(json.loads((samples / "commons/page_extmetadata.json").read_bytes()), QUERY, "search")
    assert (record.license, record.attribution) == ("CC-BY-SA-4.0", "Photo by PtrQs (CC-BY-SA-4.0)")


def test_a_commons_error_sent_as_success_is_an_error(replay):
    with pytest.raises(WebError, match="error invalidtitle"):
        replay("commons", "error_http200.json")
