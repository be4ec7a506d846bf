import time
from dataclasses import replace

import pytest

import pipeline
from pipeline.settings.services import ServicesSettings
from pipeline.web.errors import Postponed
from pipeline.web.services import DAY, SERVICES, Quota
from pipeline.web.session import Session
from tests.servers.pictures import pictures


@pytest.fixture
def limit(monkeypatch):
    return lambda **limits: monkeypatch.setitem(SERVICES, "inaturalist", replace(SERVICES["inaturalist"], **limits))


def ask(times):
    with Session(ServicesSettings()) as web:
        for _ in range(times):
            web.get_json("inaturalist", "/taxa", {"q": "Vanessa"})


def test_a_daily_quota_is_remembered_across_runs(services, limit):
    limit(requests=(Quota(5, DAY),))
    ask(3)
    with pytest.raises(Postponed, match=r"quota of .* is used up until"):
        ask(3)
    assert len(services.requests) == 5


def test_a_short_quota_is_waited_for(services, limit):
    limit(requests=(Quota(2, 1),))
    start = time.monotonic()
    ask(3)
    assert services.requests[2].at - start >= 1


def test_a_spent_media_quota_leaves_the_rest_for_a_later_run(services, limit, write):
    photos = pictures(1, 6)
    services.add_species("Vanessa cardui", photos)
    write("dataset/pipeline.toml", "[services]\nhost_connections = 1")
    limit(media_hosts=("127.0.0.1",), media_bytes=(Quota(int(1.5 * len(photos[0])), DAY),))
    result = pipeline.ingest("Vanessa cardui")
    assert (result.stored, result.waiting, result.failed) == (2, 4, {})
    assert pipeline.ingest().new == 0
    limit(media_bytes=())
    assert pipeline.ingest().new == 4


def test_the_user_agent_names_the_operator(services):
    with Session(ServicesSettings(contact="ann@example.org\r\nX: y")) as web:
        web.get_json("inaturalist", "/taxa", {"q": "Vanessa"})
    assert "(ann@example.org" in services.requests[0].headers["User-Agent"]
    assert "X" not in services.requests[0].headers
