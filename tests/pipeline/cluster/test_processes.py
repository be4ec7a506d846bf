"""A large download spreads over this machine's cores. Here every download counts as large."""

import hashlib
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from subprocess import PIPE

import psutil
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline import threads
from pipeline.cluster.processes import Process
from pipeline.cluster.residents import RETRIES, Post, WorkerLost
from pipeline.cluster.workers import Workers
from pipeline.ingesting import downloading
from pipeline.settings.ingest import IngestSettings
from pipeline.settings.services import ServicesSettings
from pipeline.web.services import DAY, SERVICES, Quota
from pipeline.web.session import Session
from pipeline.workspace import open_workspace
from tests.servers import Loopback
from tests.servers.photo_hosts import PHOTOS, SETTINGS, PhotoHosts, sender_of
from tests.servers.pictures import picture

UNGUARDED_SCRIPT = """import pipeline, pipeline.ingesting.downloading, pipeline.threads
print("begun", flush=True)
pipeline.ingesting.downloading.BUSY_PHOTOS = 0
pipeline.threads.confine(2)
pipeline.ingest("urls.csv", own_labels=True, allow_private_hosts=True)
"""


def family():
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


@pytest.fixture(autouse=True)
def online_on_two_cores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PIPELINE_OFFLINE")
    monkeypatch.setenv("PIPELINE_QUOTA_FILE", str(tmp_path / "quotas.sqlite"))
    monkeypatch.setattr(threads, "_granted", 2)


@pytest.fixture
def server():
    """`senders` are the processes that have asked it."""
    with Loopback() as running:
        running.senders = set()
        running.routes["/*"] = lambda one: running.senders.add(sender_of(one, family())) or picture(one.path)
        yield running


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Returns the outcomes."""

    def run(urls, post=None, **options):
        outcomes, settings = [], ServicesSettings(allow_private_hosts=True, retries=0)
        if post:
            monkeypatch.setattr(Workers, "posts", lambda *_, busy: [post])
        with open_workspace(tmp_path / "dataset", create=True) as ws, Session(settings) as web:
            downloading.fetch_urls(ws, web, IngestSettings(), urls, outcomes.extend, **options)
        return sorted(outcomes, key=lambda one: one.url)

    return run


def test_processes_keep_every_limit_and_give_what_one_gives_though_one_is_killed(tmp_path, monkeypatch):
    def ingest(name):
        (tmp_path / name).mkdir()
        (tmp_path / name / "pipeline.toml").write_text(SETTINGS)
        assert pipeline.ingest(table, workspace=name, own_labels=True).stored == PHOTOS + 1
        rows = pq.read_table(tmp_path / name / "manifests/photos.parquet").to_pylist()
        return [{key: value for key, value in row.items() if not key.endswith("_at")} for row in rows]

    with PhotoHosts(family) as hosts, monkeypatch.context() as large:
        for variable, value in hosts.environment.items():
            monkeypatch.setenv(variable, value)
        table, before = hosts.write_table(tmp_path / "urls.csv"), family()
        hosts.kills = lambda process: process != psutil.Process()
        large.setattr(downloading, "BUSY_PHOTOS", 0)
        spread = ingest("spread")
        hosts.assert_limits_held()
        assert hosts.killed and family() == before
        large.undo()
        hosts.senders.clear()
        assert ingest("alone") == spread
        assert set(hosts.senders.values()) == {psutil.Process()}  # a small job starts no other


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_a_script_needs_no_main_guard_and_leaves_no_orphan(kill, server, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (tmp_path / "urls.csv").write_text("url,species\n" + "".join(f"{server.url}/{n},moth\n" for n in range(8)))
    all_asked, over = threading.Barrier(8 + 1, timeout=120), threading.Event()

    def hang(request):
        server.senders.add(sender_of(request, family()))
        all_asked.wait()
        return over.wait(120)

    server.routes["/*"] = hang
    with subprocess.Popen([sys.executable, "script.py"], stdout=PIPE, stderr=PIPE, start_new_session=True) as script:
        try:
            all_asked.wait()
            assert len(server.senders) == 2
            os.killpg(script.pid, kill)  # as a terminal does
            # The worker shares standard error, which ends only when both have.
            printed, said = script.communicate(timeout=20)
            assert printed == b"begun\n" and said.count(b"Traceback") == (kill == signal.SIGINT)
        finally:
            over.set()
            script.kill()


def test_a_worker_checks_the_hash_and_its_bytes_count_towards_the_quota(server, fetch, monkeypatch):
    quota = Quota(int(1.5 * len(picture("/0"))), DAY)
    limited = replace(SERVICES["inaturalist"], media_hosts=("127.0.0.1",), media_bytes=(quota,), media_connections=1)
    monkeypatch.setitem(SERVICES, "inaturalist", limited)
    right = [hashlib.sha256(picture("/1")).hexdigest()]
    outcomes = fetch([f"{server.url}/{n}" for n in range(4)], Post(Process), hashes=lambda url: right)
    assert [(one.status, one.reason) for one in outcomes] == [("rejected", downloading.CHANGED), ("stored", None)]
    assert len(server.requests) == 2 and psutil.Process() not in server.senders


def test_another_machine_never_asks_its_own_localhost_and_what_it_cannot_reach_is_fetched_here(server, fetch):
    outcomes = fetch([f"{server.url}/{n}" for n in range(4)], Post(Process, elsewhere=True))
    assert [one.status for one in outcomes] == ["stored"] * 4
    assert server.senders == {psutil.Process()} and len(server.requests) == 4


def test_requests_through_the_users_proxy_leave_from_this_process(server, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with Loopback() as behind:
        assert fetch([f"http://127.1:{behind.port}/1"], Post(pytest.fail))[0].status == "stored"


def test_a_worker_that_cannot_start_leaves_the_work_here(server, fetch):
    post = Post(lambda make: Process(partial(os._exit, 1)))
    assert [one.status for one in fetch([f"{server.url}/{n}" for n in range(4)], post)] == ["stored"] * 4


def test_workers_that_keep_dying_are_given_up_and_cost_no_try(server, fetch):
    class Doomed:
        await_start = close = lambda self: None

        def call(self, errand):
            calls.append(errand)
            raise WorkerLost

    calls = []
    assert fetch([f"{server.url}/1"], Post(lambda make: Doomed()))[0].status == "stored"
    assert len(calls) == 1 + RETRIES


def test_a_worker_that_cannot_write_ends_the_command(server, fetch, tmp_path):
    in_the_way = tmp_path / "dataset/photos" / hashlib.sha256(picture("/1")).hexdigest()[:2]
    assert fetch([]) == []
    in_the_way.touch()
    with pytest.raises(FileExistsError):
        fetch([f"{server.url}/1"], Post(Process))
