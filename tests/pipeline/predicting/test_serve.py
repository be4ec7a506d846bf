import http.client
import io
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import requests
from PIL import Image

import pipeline
from pipeline.serving import guard, history
from pipeline.serving.address import choose_token
from tests.pipeline.predicting.kit import CREDIT, MONARCH, SPECIES, has_tags, jpeg, new_crop, serving

TOKEN = "a-token-of-my-own"


@pytest.fixture(scope="module")
def link(of_crops):
    with serving(workspace=of_crops, whole=True, sightings=False) as link:
        yield link.rstrip("/")


def upload(link, contents=None, client=requests, **options):
    contents = jpeg(new_crop(MONARCH)) if contents is None else contents
    return client.post(f"{link}/api/predict", files={"photo": ("photo.jpg", contents)}, **options)


def test_what_is_served_is_upright_and_has_no_tags(link):
    client, crop = requests.Session(), new_crop(MONARCH)
    entry = upload(link, jpeg(crop.rotate(90, expand=True), orientation=6), client).json()
    assert entry["animals"][0]["lineage"]["species"]["name"] == MONARCH
    preview = client.get(link + entry["preview"]).content
    assert Image.open(io.BytesIO(preview)).size == crop.size == (entry["width"], entry["height"])
    examples = client.get(f"{link}/api/examples", params={"species": MONARCH}).json()
    assert len(examples) == 3 and CREDIT in examples[0]["attribution"] and examples[0]["url"] is None
    assert not has_tags(preview) and not has_tags(client.get(link + examples[0]["picture"]).content)
    assert client.post(f"{link}/api/history/{entry['id']}/sighting", json={"species": MONARCH}).status_code == 403


def test_a_history_is_its_visitors_alone_and_can_be_cleared(link, monkeypatch):
    monkeypatch.setattr(history, "PER_VISITOR", 2)
    ann, bo = requests.Session(), requests.Session()
    oldest, *hers = (upload(link, client=ann).json() for _ in range(3))
    his = upload(link, client=bo).json()
    assert ann.get(f"{link}/api/history").json() == hers[::-1]
    assert ann.get(link + oldest["preview"]).status_code == bo.get(link + hers[0]["preview"]).status_code == 404
    ann.delete(f"{link}/api/history")
    assert ann.get(f"{link}/api/history").json() == [] and ann.get(link + hers[0]["preview"]).status_code == 404
    assert bo.get(f"{link}/api/history").json() == [his]


def test_twenty_clients_at_once_each_get_their_own_answer(link):
    wanted = [SPECIES[number % 3] for number in range(20)]
    photos = {species: jpeg(new_crop(species)) for species in SPECIES}
    with ThreadPoolExecutor(20) as clients:
        answers = list(clients.map(lambda species: upload(link, photos[species]).json(), wanted))
    assert [answer["animals"][0]["candidates"][0]["name"] for answer in answers] == wanted


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_broken_uploads_are_refused_with_their_cause(link):
    Image.new("1", (12_000, 12_000)).save(huge := io.BytesIO(), "PNG")
    for contents, status, cause in [
        (b"", 422, "empty file"),
        (b"<html>Not found</html>", 422, "web page"),
        (jpeg(new_crop(MONARCH))[:2000], 422, "truncated"),
        (huge.getvalue(), 413, "120 megapixels"),
        (bytes(51_000_000), 413, "50 MB"),
    ]:
        reply = upload(link, contents)
        assert reply.status_code == status and cause in reply.json()["detail"]
    assert upload(link).ok


def test_an_oversized_upload_is_refused_before_it_is_sent_or_once_it_shows(link, monkeypatch):
    connection = http.client.HTTPConnection(urlsplit(link).netloc, timeout=60)
    connection.request("POST", "/api/predict", headers={"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()
    monkeypatch.setattr(guard, "MOST_BYTES", 1000)
    form = requests.Request("POST", link, files={"photo": ("a.jpg", bytes(70_000))}).prepare()
    kind = {"Content-Type": form.headers["Content-Type"]}
    assert requests.post(f"{link}/api/predict", iter([form.body]), headers=kind).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example", "Origin": "http://localhost.elsewhere.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_web_pages_are_refused(link, headers):
    assert upload(link, headers=headers).status_code == 403
    assert requests.get(f"{link}/api/model", headers=headers).status_code == 403
    assert upload(link, headers={"Origin": link}).ok


def test_only_loopback_goes_without_a_token():
    assert [choose_token(host, None) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    tokens = {choose_token(host, None) for host in ("0.0.0.0", "::", "", "192.168.1.4", "localhost.example")}
    assert len(tokens) == 5 and min(map(len, tokens)) >= 22
    for weak in "", "secret":
        with pytest.raises(pipeline.UserError, match="16 to 200"):
            choose_token("0.0.0.0", weak)


def test_a_port_in_use_is_named(of_crops):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(pipeline.UserError, match="is in use"):
        pipeline.serve(workspace=of_crops, port=taken.getsockname()[1])


def test_the_command_prints_its_token_as_a_link_and_a_code_and_asks_for_it_everywhere(of_crops):
    line = [sys.executable, "-m", "pipeline", "serve", "--whole", "--port", "0", "--token", TOKEN, "-w", of_crops]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            said = ""
            while "Serving" not in said and (more := server.stderr.readline()):
                said += more
            link = re.search(rf"(http://127.0.0.1:\d+)/\?token={TOKEN}", said)[1]
            assert said.count("█") > 100
            for path in "/", "/?token=wrong", "/docs", "/openapi.json", "/api/model", "/api/examples/0/0":
                assert requests.get(link + path).status_code == 401
            assert upload(link, headers={"Authorization": "Bearer é"}).status_code == 401
            assert upload(link, headers={"Authorization": f"Bearer {TOKEN}"}).ok
            phone = requests.Session()
            assert phone.get(f"{link}/?token={TOKEN}").url == f"{link}/"
            assert upload(link, client=phone).ok
            assert upload(link, client=phone, headers={"Origin": "https://elsewhere.example"}).status_code == 403
        finally:
            server.send_signal(signal.SIGTERM)
        assert "answered 2 photos" in server.stderr.read()
    assert server.returncode == 0
