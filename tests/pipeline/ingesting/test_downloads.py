"""Tables of URLs, and all that can go wrong with a download. Every URL here is of a server that the test started."""

import gzip
import hashlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from pipeline.web import session
from tests.servers import Loopback, Reply
from tests.servers.pictures import picture


@pytest.fixture
def table(services, write):
    """Writes urls.csv. A bare path is on the services' own host, where /img/ has a picture under every name."""
    services.routes["/img/*"] = lambda request: picture(request.path)

    def write_table(*urls, settings=""):
        write("dataset/pipeline.toml", settings)
        lines = [f"{services.url if url.startswith('/') else ''}{url},Vanessa cardui\n" for url in urls]
        return write("urls.csv", "url,species\n" + "".join(lines))

    return write_table


def images(count, host=""):
    return [f"{host}/img/{number}" for number in range(count)]


def test_a_table_is_taken_whole_once(table, services, revisions):
    result = pipeline.ingest(table(*images(3), "/img/0", "/img/été 1.jpg"))
    assert (result.stored, result.unknown_license, len(services.asked("/img"))) == (4, 4, 4)
    before = revisions()
    pipeline.ingest("urls.csv")
    assert (revisions(), len(services.asked("/img"))) == (before, 4)


def test_a_number_per_species_cuts_a_table_down_and_can_be_raised(table):
    assert pipeline.ingest(table(*images(6)), per_species=2).stored == 2
    assert pipeline.ingest(per_species=5).stored == 5


def test_a_parquet_table_gives_facts_and_its_licences_are_checked(table, services, manifest):
    import pandas as pd

    pd.DataFrame(
        {
            "url": "https://www.inaturalist.org/observations/77",  # a page, which is not fetched
            "image_url": images(3, services.url),
            "scientific_name": "Pieris rapae",
            "license": ["CC-BY-NC", "CC-BY-ND", None],
        }
    ).to_parquet("export.parquet")
    from pipeline.sources.url_table import url_column
    from taxonomy.tables import read_table

    assert url_column(read_table(Path("export.parquet"))) == 1
    assert pipeline.ingest("export.parquet").left_out_by_license == {"cc-by-nd": 1, "unknown": 1}
    assert [row["observation_id"] for row in manifest(status="kept")] == ["inaturalist:77"]
    assert pipeline.ingest(allow_licenses="any").stored == 3


def test_a_corrected_species_replaces_the_old_row_with_no_new_download(table, services, manifest):
    path = table("/img/1")
    pipeline.ingest(path)
    path.write_text(path.read_text().replace("Vanessa cardui", "Pieris rapae"))
    pipeline.ingest(path)
    assert [row["species"] for row in manifest(status="kept")] == ["Pieris rapae"]
    assert len(services.asked("/img")) == 1


def test_after_an_outage_exactly_the_failures_are_fetched_again(table, services):
    services.routes |= {"/img/1": Reply("Down", 503), "/img/2": Reply("Lost", 404)}
    assert pipeline.ingest(table(*images(5))).failed == {"HTTP 503": 1, "HTTP 404": 1}
    del services.routes["/img/1"], services.routes["/img/2"]
    services.requests.clear()
    assert pipeline.ingest().stored == 5
    assert sorted(request.path for request in services.requests) == ["/img/1", "/img/2"]


def test_a_cut_transfer_is_retried(table, services):
    data = picture(1)
    cut = Reply(raw=[b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data), data[:100]])
    replies = iter([cut, data])
    services.routes["/flaky"] = lambda request: next(replies)
    assert pipeline.ingest(table("/flaky")).stored == 1


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {}])
def test_after_a_429_that_host_waits_and_others_go_on(headers, table, services, other_host, monkeypatch):
    monkeypatch.setattr(session, "FIRST_PAUSE_SECONDS", 0.3 if headers else 1)
    other_host.routes["/*"] = lambda r: Reply("", 429, headers) if len(other_host.requests) == 1 else picture(r.path)
    urls = table(*images(3, other_host.url), *images(5), settings="[services]\nhost_connections = 1")
    assert pipeline.ingest(urls, allow_private_hosts=True).stored == 8
    refused, resumed = other_host.requests[:2]
    assert resumed.at - refused.at >= 1
    assert services.asked("/img")[-1].at < resumed.at


def test_a_pause_of_hours_ends_that_hosts_downloads_for_this_run(table, other_host):
    other_host.routes["/*"] = Reply("", 429, {"Retry-After": "20000"})
    result = pipeline.ingest(table(*images(30, other_host.url), "/img/a"), allow_private_hosts=True)
    assert (result.stored, result.waiting) == (1, 30)
    assert len(other_host.requests) <= 8
    assert "asks for a pause until" in result.summary()


def test_a_connection_serves_many_photos_and_outlives_a_dead_link(table, services):
    pipeline.ingest(table(*images(5), "/dead", settings="[services]\nhost_connections = 1"))
    assert len({request.client for request in services.asked("/img") + services.asked("/dead")}) == 1


def test_a_hosts_rate_is_held(table, services):
    start = time.monotonic()
    pipeline.ingest(table(*images(11), settings="[services]\nhost_rate = 20"))
    assert services.asked("/img")[-1].at - start >= 0.5


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"])
def test_a_server_that_drips_is_timed_out(start, table, services):
    services.routes["/drip"] = Reply(
        raw=itertools.chain([start], (time.sleep(0.02) or b"x" for _ in itertools.count()))
    )
    result = pipeline.ingest(table("/drip", "/img/1", settings="[services]\ntimeout = 0.5\nretries = 0"))
    assert (result.stored, result.failed) == (1, {"timed out": 1})


def test_too_large_a_reply_is_refused_however_it_is_sent(table, services):
    services.routes["/declared"] = Reply(raw=[b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n"])
    services.routes["/endless"] = Reply(
        raw=itertools.chain([b"HTTP/1.1 200 OK\r\n\r\n"], itertools.repeat(bytes(65536)))
    )
    services.routes["/packed"] = Reply(gzip.compress(bytes(20_000_000)), headers={"Content-Encoding": "gzip"})
    urls = table("/declared", "/endless", "/packed", "/img/1", settings="[ingest]\nmax_megabytes = 1")
    assert pipeline.ingest(urls).rejected == {"over the limit of 1 MB": 3}


def test_a_download_that_was_too_large_is_fetched_once_the_limit_is_raised(table, services, write):
    services.routes["/wide"] = picture(1, (2000, 1000))
    assert pipeline.ingest(table("/wide", "/img/1", settings="[ingest]\nmax_megapixels = 1")).stored == 1
    write("dataset/pipeline.toml", "")
    assert pipeline.ingest().stored == 2


def test_dead_links_that_redirect_to_one_placeholder_stay_out(table, services, manifest):
    services.routes["/dead/*"] = Reply("", 302, {"Location": "/img/unavailable"})
    services.routes["/moved"] = Reply("", 301, {"Location": "/img/real"})
    services.routes["/loop"] = Reply("", 302, {"Location": "/loop"})
    result = pipeline.ingest(table("/dead/1", "/dead/2", "/dead/3", "/moved", "/loop"))
    assert (result.rejected, result.failed) == ({"a placeholder": 3}, {"too many redirects": 1})
    assert [row["source_ref"] for row in manifest(status="kept")] == [f"{services.url}/moved"]


def test_a_private_address_is_refused_until_it_is_allowed(table, services, other_host):
    other_host.routes["/*"] = lambda request: picture(request.path)
    services.routes["/away"] = Reply("", 302, {"Location": f"{other_host.url}/redirected"})
    spellings = [
        f"http://{host}:{other_host.port}/{host}" for host in ("127.0.0.1", "localhost", "2130706433", "127.1")
    ]
    result = pipeline.ingest(table(*spellings, "/away", "/img/1"))
    assert result.failed == {"a private address, which needs --allow-private-hosts": 5}
    assert not other_host.requests
    assert pipeline.ingest(allow_private_hosts=True).stored == 6
    assert pipeline.ingest(table("/img/1", f"{other_host.url}/later")).failed  # the permission is not remembered


def test_a_local_file_is_never_reached(table, services, write):
    local = write("own.jpg")
    services.routes["/away"] = Reply("", 302, {"Location": local.as_uri()})
    result = pipeline.ingest(table(local.as_uri(), "/away", "/img/1"), allow_private_hosts=True)
    assert (result.stored, result.rejected) == (1, {"not an http or https address": 2})


def test_a_host_that_has_gone_fails_quickly_and_nothing_else_does(table):
    with Loopback() as gone:
        pass
    result = pipeline.ingest(table(*images(200, gone.url), "/img/1"), allow_private_hosts=True)
    assert (result.stored, result.failed) == (1, {"no connection": 200})


def test_a_table_without_species_is_refused(services, write):
    with pytest.raises(UserError, match="no column of species"):
        pipeline.ingest(write("urls.csv", f"url\n{services.url}/1.jpg\n"))


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_killed_midway_it_resumes_with_nothing_lost_doubled_or_half_written(kill, table, services, manifest):
    services.routes["/img/*"] = lambda request: time.sleep(0.04) or picture(request.path)
    urls = table(*images(60), settings="[services]\nhost_connections = 1")
    with subprocess.Popen([sys.executable, "-m", "pipeline", "ingest", urls], stderr=subprocess.PIPE) as process:
        while len(services.asked("/img")) < 40 and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.pid, kill)
        assert b"Traceback" not in process.communicate()[1]
    Path("dataset/photos/00").mkdir(exist_ok=True)
    Path("dataset/photos/00/.half.jpg.1-1.partial").write_bytes(b"half")
    result = pipeline.ingest()
    assert 0 < result.new < result.stored == 60
    files = [path for path in Path("dataset/photos").rglob("*") if path.is_file()]
    assert sorted(path.stem for path in files) == sorted(row["photo_id"] for row in manifest(status="kept"))
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() == path.stem for path in files)


@pytest.fixture
def https_host(services, tmp_path):
    """A server on localhost with a certificate that it signed itself."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(f"{request} {subject}".split(), check=True, capture_output=True)
    with Loopback(certificate=(tmp_path / "cert.pem", tmp_path / "key.pem")) as running:
        running.routes["/*"] = lambda request: picture(request.path)
        yield f"https://localhost:{running.port}"


def test_https_is_guarded_and_its_certificate_checked(table, https_host, monkeypatch):
    assert "private address" in pipeline.ingest(table("/img/a", *images(2, https_host))).summary()
    assert pipeline.ingest(allow_private_hosts=True).failed == {"no secure connection": 2}
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(Path("cert.pem").absolute()))
    assert pipeline.ingest(allow_private_hosts=True).stored == 3


def test_the_users_proxy_is_used_but_is_no_way_around_the_guard(table, services, other_host, monkeypatch):
    other_host.routes["/*"] = lambda request: picture(request.path)  # it plays the proxy
    monkeypatch.setenv("http_proxy", other_host.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with Loopback() as behind:
        assert pipeline.ingest(table("/img/a", f"http://127.1:{behind.port}/1")).failed
        assert not other_host.requests
        assert pipeline.ingest(allow_private_hosts=True).stored == 2
    assert (len(other_host.requests), behind.requests) == (1, [])


def test_a_host_that_has_answered_is_waited_for_through_a_short_loss_of_the_line(table, monkeypatch):
    from pipeline.web import connections

    connect, tries = connections.create_connection, itertools.count()

    def flaky(*arguments, **options):
        if 1 <= next(tries) <= 6:
            raise OSError("Network is unreachable")
        return connect(*arguments, **options)

    monkeypatch.setattr(connections, "create_connection", flaky)
    with Loopback() as host:
        host.routes["/*"] = lambda request: Reply(picture(request.path), headers={"Connection": "close"})
        urls = table(*images(3, host.url), settings="[taxonomy]\nservices = []\n[services]\nhost_connections = 1")
        assert pipeline.ingest(urls, allow_private_hosts=True).stored == 3


def test_a_download_is_checked_to_its_end_and_measured_upright(table, services, manifest):
    from PIL import Image

    exif = Image.Exif()
    exif[0x0112] = 6
    turned = picture(1, (400, 300), exif=exif)
    services.routes |= {"/turned": turned, "/cut": turned[:-300], "/page.jpg": "<html>"}
    assert pipeline.ingest(table("/turned", "/cut", "/page.jpg")).rejected == {"truncated": 1, "not an image": 1}
    assert [(row["width"], row["height"]) for row in manifest(status="kept")] == [(300, 400)]
