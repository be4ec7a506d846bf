"""All tests share one cluster. The commands run in processes of their own, as Ray takes a process over."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pyarrow.parquet as pq
import pytest
from PIL import ImageOps

import pipeline
from pipeline.cluster import tasks
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.matching import membership
from tests.servers import Loopback
from tests.servers.photo_hosts import PHOTOS, SETTINGS, PhotoHosts
from tests.servers.ray_cluster import ENVIRONMENT, RayCluster

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
# A collection past this size is searched species by species, which makes several tasks.
AS_IF_LARGE = "import pipeline.cli, pipeline.matching.membership as scopes; scopes.ALL_UP_TO = 0; pipeline.cli.main()"


@pytest.fixture(scope="module")
def cluster():
    with RayCluster() as running:
        yield running


@pytest.fixture
def on_cluster(cluster, tmp_path):
    """Runs a command with --ray. `mishap` is called until it says that it has happened."""

    def run(*arguments, address=cluster.address, mishap=None, fails=False):
        line = [sys.executable, "-c", AS_IF_LARGE, *map(str, arguments), "--ray", address]
        with subprocess.Popen(
            line, cwd=tmp_path, env=os.environ | ENVIRONMENT, stderr=subprocess.PIPE, text=True
        ) as running:
            try:
                while mishap and not mishap():
                    assert running.poll() is None, f"it ended before the mishap: {running.stderr.read()}"
                    time.sleep(0.02)
                said = running.communicate(timeout=900)[1]
            finally:
                running.kill()
        assert bool(running.returncode) == fails and "Traceback" not in said, said
        return said

    return run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(membership, "ALL_UP_TO", 0)

    def draw(per_species):
        for species in list(PATTERNS)[:3]:
            (tmp_path / "photos" / species).mkdir(parents=True)
            for seed in range(per_species):
                draw_photo(species, seed, (200, 160))[0].save(tmp_path / "photos" / species / f"{seed}.jpg")
        return tmp_path / "photos"

    return draw


def contents(root):
    """The manifests, but for their times, and the names of the photos and crops, which are their hashes."""
    tables = [pq.read_table(root / "manifests" / f"{name}.parquet") for name in ("photos", "crops", "taxa")]
    rows = [
        table.select([key for key in table.column_names if not key.endswith("_at")]).to_pylist() for table in tables
    ]
    return rows, sorted(path.relative_to(root) for path in root.glob("*/??/[!.]*"))


def at_work(processes):
    """The workers that are in the middle of a task."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if "".join(process.cmdline()).startswith("ray::run") else []
    return found


def kill_a_worker(processes):
    return [worker.kill() for worker in at_work(processes())[:1]]


def test_the_cluster_listens_on_loopback_alone(cluster):
    listening = [one for process in cluster.processes() for one in process.net_connections() if one.status == "LISTEN"]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in listening} == {"127.0.0.1"}


def test_both_nodes_download_within_the_hosts_limits_and_give_what_a_local_run_gives_though_a_worker_is_killed(
    cluster, on_cluster, tmp_path, monkeypatch
):
    def suspects():
        nodes = {process: node for node in cluster.nodes for process in cluster.processes(node)}
        node_of.update(nodes)
        return nodes

    node_of = {}
    monkeypatch.delenv("PIPELINE_OFFLINE")
    for name in "dataset", "local":
        (tmp_path / name).mkdir()
        (tmp_path / name / "pipeline.toml").write_text(SETTINGS)
    with PhotoHosts(suspects) as hosts:
        for variable, value in hosts.environment.items():
            monkeypatch.setenv(variable, value)
        table, hosts.kills = hosts.write_table(tmp_path / "urls.csv"), lambda process: True
        assert "2 nodes" in on_cluster("ingest", table, "--own-labels")
        hosts.assert_limits_held()
        assert hosts.killed and {node_of[sender] for sender in hosts.senders.values()} == set(cluster.nodes)
        assert pipeline.ingest(table, workspace=tmp_path / "local", own_labels=True).stored == PHOTOS + 1
    assert contents(tmp_path / "dataset") == contents(tmp_path / "local")


def test_the_networks_find_the_same_boxes_on_a_cluster(on_cluster, folder, tmp_path):
    import torch

    from detector.card import Card
    from detector.network import ARCHITECTURES, Network
    from detector.student import serialise

    # Never sure, so the teacher gives a second opinion on each photo.
    torch.manual_seed(0)
    student = tmp_path / "student.safetensors"
    student.write_bytes(serialise(Network(ARCHITECTURES["light"], False), Card("light", ["butterfly"], 2, [])))
    pipeline.ingest(folder(1), workspace=tmp_path / "local")
    pipeline.dedup(tmp_path / "local")
    shutil.copytree(tmp_path / "local", tmp_path / "dataset")
    on_cluster("crop", "--target", "butterfly", "--detector", student)
    result = pipeline.crop(workspace=tmp_path / "local", target="butterfly", detector=student)
    assert list(result.searched.values()) == [3, 3]
    (_, here, _), (_, there, _) = (contents(tmp_path / name)[0] for name in ("local", "dataset"))
    # A score's last digit can depend on the number of threads.
    assert there == [row | {"score": pytest.approx(row["score"], abs=1e-4)} for row in here]


@linux_only
def test_a_workspace_that_the_nodes_cannot_see_is_refused_and_leaves_no_trace(on_cluster, folder, tmp_path):
    said = on_cluster("ingest", folder(1), "-w", "/proc/self/cwd/dataset", fails=True)  # another folder in each process
    assert "cannot see /proc/self/cwd/dataset" in said and not (tmp_path / "dataset").exists()


def test_the_manifests_are_those_of_a_local_run_though_workers_and_a_node_are_killed(
    cluster, on_cluster, folder, tmp_path
):
    photos, local, there = folder(24), tmp_path / "local", tmp_path / "dataset"
    first, second, _ = sorted(photos.iterdir())
    ImageOps.mirror(draw_photo(first.name, 1, (200, 160))[0]).save(first / "mirrored.jpg", quality=70)
    draw_photo(first.name, 2, (200, 160))[0].save(second / "misfiled.jpg", quality=60)
    (first / "page.jpg").write_text("<html>")
    assert pipeline.ingest(photos, workspace=local).stored == 74
    found = pipeline.dedup(local)
    assert found.duplicates and found.conflicts
    pipeline.crop(workspace=local, whole=True)

    def kill_a_node():
        return at_work(cluster.processes(cluster.nodes[1])) and (cluster.kill(cluster.nodes[1]) or True)

    on_cluster("ingest", photos, mishap=partial(kill_a_worker, cluster.processes))
    on_cluster("crop", "--whole", mishap=kill_a_node)
    assert contents(there) == contents(local) and not list(there.glob(".cluster*"))


def test_an_address_that_is_no_clusters_is_refused_at_once(workspace):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(pipeline.UserError, match=r"Nothing answers at 127\.0\.0\.1"):
            pipeline.dedup(workspace, ray=f"127.0.0.1:{closed.getsockname()[1]}")
    for typed in "", "local", "127.0.0.1", "ray://127.0.0.1:10001", "127.0.0.1:99999":
        with pytest.raises(pipeline.UserError, match=r"not a cluster's address.*HOST:PORT"):
            pipeline.dedup(workspace, ray=typed)


def test_a_server_that_is_not_rays_is_refused(on_cluster, workspace):
    with Loopback() as server:
        assert "Could not join a Ray cluster" in on_cluster("dedup", address=f"127.0.0.1:{server.port}", fails=True)


def test_a_node_that_joins_late_without_the_workspace_stores_nothing(tmp_path):
    with pytest.raises(pipeline.UserError, match="cannot see"):
        tasks.run(tmp_path / "unmounted" / ".cluster-0", 1, False, pytest.fail, ["a photo"])


def test_without_the_extra_it_gives_the_install_command(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(pipeline.UserError, match=r"pip install 'butterfly-pipeline\[ray\]'"):
        pipeline.crop(workspace=workspace, ray="127.0.0.1:6379")
