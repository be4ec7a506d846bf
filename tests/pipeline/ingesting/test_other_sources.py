"""The opt-in sources. These replies are synthetic, written from the services' documentation."""

import html
import json
import logging
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from tests.servers import Reply
from tests.servers.pictures import picture

CARDUI = "Vanessa cardui"
KEY = "s3cret-key"


@pytest.fixture
def urls(services, monkeypatch):
    for variable in ("FLICKR_API_KEY", "SERPAPI_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    services.routes["/img/*"] = lambda request: picture(request.path)
    return [f"{services.url}/img/{number}" for number in range(4)]


def bing_page(urls):
    return "".join(f'<a class="iusc" m="{html.escape(json.dumps({"murl": url, "purl": "page"}))}"></a>' for url in urls)


def flickr_page(urls, pages=1):
    photos = [{"id": url[-1], "owner": "1@N0", "ownername": "Ann", "license": "14", "url_c": url} for url in urls]
    return {"stat": "ok", "photos": {"pages": pages, "total": str(len(urls)), "photo": photos}}


def test_bing_stops_when_it_repeats_its_last_page_and_reports_the_shortfall(services, urls, manifest):
    services.routes["/bing/*"] = lambda request: bing_page(urls[:2] if request.query["first"] == "1" else urls[2:])
    result = pipeline.ingest(CARDUI, sources="bing")
    assert (result.short, result.unknown_license, len(services.asked("/bing"))) == ({CARDUI: 4}, 4, 3)
    assert "began to repeat after 4" in result.summary()
    assert len(manifest(source="bing", label_basis="search", license=None, status="kept")) == 4


def test_google_ends_at_an_error_that_is_a_success(services, urls):
    found = {"images_results": [{"original": url, "link": "page"} for url in urls]}
    end = {"error": "No results", "search_metadata": {"status": "Success"}}
    services.routes["/google/search.json"] = lambda request: found if request.query["ijn"] == "0" else end
    result = pipeline.ingest(CARDUI, sources="google")
    assert (result.stored, result.unavailable) == (4, {})


def test_baidu_gets_its_cookie_back_and_its_broken_json_is_read(services, urls):
    hits = [{"replaceUrl": [{"ObjURL": urls[0]}], "fromPageTitle": "TITLE"}, {"thumbURL": urls[1]}, {}]

    def search(request):
        if request.headers.get("Cookie") != "BAIDUID=7":
            return {"antiFlag": 1}
        return json.dumps({"data": hits if request.query["pn"] == "0" else [{}]}).replace("TITLE", "it\\'s\x01")

    services.routes |= {
        "/baidu/": Reply("", headers={"Set-Cookie": "BAIDUID=7; Path=/"}),
        "/baidu/search/acjson": search,
    }
    assert pipeline.ingest(CARDUI, sources="baidu").stored == 2


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("bing", "<html>Solve this captcha</html>"),
        ("bing", Reply("", 403)),
        ("baidu", {"antiFlag": 1, "message": "Forbid spider access"}),
        ("baidu", Reply("", 302, {"Location": "/static/captcha/check.html"})),
    ],
)
def test_a_block_is_reported_as_a_block(source, reply, services, urls):
    services.add_species(CARDUI, [picture(1)])
    services.routes[f"/{source}/*"] = reply
    result = pipeline.ingest(CARDUI, "Pieris rapae", sources=[source, "inaturalist"])
    assert result.stored == 1
    assert result.unavailable[source.title()].startswith("blocked")


def test_openverse_is_paged_and_its_licences_checked(services, urls, manifest):
    def search(request):
        page = int(request.query["page"])
        if int(request.query["page_size"]) > 20:
            return Reply("", 401)
        hit = {"url": urls[page], "creator": "Ann", "license": ("by", "by-nd")[page - 1], "license_version": "2.0"}
        return {"result_count": 2, "page_count": 2, "results": [hit]}

    services.routes["/openverse/images/"] = search
    assert pipeline.ingest(CARDUI, sources="openverse").left_out_by_license == {"cc-by-nd": 1}
    assert manifest(status="kept")[0]["attribution"] == "Ann (CC-BY-2.0)"


def test_commons_takes_the_category_first_and_thumbnails_as_given(services, urls, manifest):
    def page(number, mime="image/jpeg"):
        facts = {"LicenseShortName": {"value": "CC BY 4.0"}}
        info = {"url": f"{services.url}/huge", "thumburl": urls[number], "mime": mime, "extmetadata": facts}
        return {str(number): {"pageid": number, "imageinfo": [info]}}

    found = {"categorymembers": page(0) | page(2, "image/svg+xml"), "search": page(0) | page(1)}
    services.routes["/commons"] = lambda request: {"query": {"pages": found[request.query["generator"]]}}
    pipeline.ingest(CARDUI, sources="commons")
    assert [(row["source_ref"], row["label_basis"]) for row in manifest()] == [
        (urls[0], "community"),
        (urls[1], "search"),
    ]


def test_flickr_retries_a_passing_error_and_stops_at_repeats(services, urls):
    errors = [{"stat": "fail", "code": 105}]
    services.routes["/flickr"] = lambda request: errors.pop() if errors else flickr_page(urls, pages=90)
    assert pipeline.ingest(CARDUI, sources="flickr").stored == 4
    assert len(services.asked("/flickr")) == 4  # the error, the count, a page, its repeat


def test_a_missing_key_names_its_variable(services, monkeypatch):
    monkeypatch.delenv("FLICKR_API_KEY", raising=False)
    with pytest.raises(UserError, match="FLICKR_API_KEY"):
        pipeline.ingest(CARDUI, sources="flickr")


@pytest.mark.parametrize(
    "reply",
    [
        {"stat": "fail", "code": 100, "message": f"Bad key {KEY}"},
        Reply(KEY, 401),
        Reply(KEY, 500),
        Reply(raw=[b"junk\r\n"]),
    ],
)
def test_a_key_reaches_no_log_message_or_file(reply, services, urls, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    services.add_species(CARDUI, [picture(1)])
    services.routes["/flickr"] = services.routes["/google/*"] = reply
    result = pipeline.ingest(CARDUI, sources="flickr,google,inaturalist")
    assert "Flickr" in result.unavailable
    assert services.asked("/flickr")[0].query["api_key"] == KEY
    assert KEY not in repr(result) + caplog.text + capsys.readouterr().err
    assert not any(KEY.encode() in path.read_bytes() for path in Path("dataset").rglob("*") if path.is_file())
