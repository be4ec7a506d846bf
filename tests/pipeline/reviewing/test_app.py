"""The real command, FiftyOne server and MongoDB, spoken to as the App's page speaks."""

import io
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
import requests
from PIL import ExifTags, Image
from pymongo import MongoClient

import pipeline
from pipeline.drawing import draw_photo
from pipeline.reviewing.decisions import Change
from pipeline.stages.crop import crop
from tests.pipeline.reviewing.kit import ADMIRAL, MONARCH, QUEUED, WHITE, fiftyones_mongod, find_mongod


def test_tags_and_buttons_decide_while_other_stages_run(collection, start_review):
    app = start_review()
    tiles = {name: app.slice(collection.id(name)) for name in QUEUED}
    app.tag(tiles["Danaus0"], "Accept", "female", "pretty")
    app.tag(tiles["Danaus1"], "accept", "reject")
    app.tag(tiles["Pieris1"], "vanessa atalanta")
    dataset = collection.dataset()  # the stage lock is free
    assert dataset.loc[collection.id("Danaus0"), "sex"] == "female"
    assert dataset.loc[collection.id("Pieris1"), "species"] == ADMIRAL
    assert collection.crop("Danaus1")["status"] == "pending"
    assert app.slice(collection.id("Danaus0"))["tags"] == ["pretty"]

    assert "Select crops first" in app.press("reject")
    assert "no suggested species" in app.press("use_suggested", tiles["Pieris0"])
    assert "2 changes" in app.press("cannot_tell", tiles["Pieris0"], tiles["Vanessa0"])
    assert "2 changes" in app.press("undo")
    assert "Did you mean Pieris rapae" in app.press("change_species", tiles["Pieris0"], species="Pieris rapi")
    app.press("change_species", tiles["Pieris0"], species="Pieris napi", is_new=True)
    app.press("describe", tiles["Vanessa0"], life_stage="pupa")
    app.press("not_a_duplicate", *app.documents(reasons="duplicate", species=MONARCH))
    assert app.slice(collection.id("Pieris0"))["species"] == "Pieris napi"
    assert [collection.crop("Vanessa0")[key] for key in ("status", "life_stage")] == ["pending", "pupa"]
    assert collection.photo_id("smaller") in set(collection.dataset().photo_id)

    app.process.terminate()
    assert app.finish() == 0
    for words in "'pretty' is no decision", "contradict", "9 decisions saved", "Next: pipeline split":
        assert words in app.said


def test_boxes_moved_drawn_relabelled_and_deleted_in_the_app_come_back(collection, start_review):
    app = start_review()
    photo = app.slice(collection.id("Danaus0"), "photo")
    app.patch(photo, "replace", "0/bounding_box", value=[0.25, 0.25, 0.5, 0.5])
    assert (collection.box("Danaus0"), collection.crop("Danaus0")["status"]) == ((100, 80, 300, 240), "accepted")
    assert Image.open(io.BytesIO(app.picture(app.slice(collection.id("Danaus0"))))).size == (240, 192)
    app.draw(photo, [0.75, 0.5, 0.5, 0.25], WHITE)  # past the edge
    assert (collection.box("Danaus0", 1), collection.crops("Danaus0")[1]["species"]) == ((300, 160, 400, 240), WHITE)
    app.patch(photo, "replace", "1/label", value=ADMIRAL)
    app.patch(photo, "remove", "0")
    states = [(row["status"], row["species"]) for row in collection.crops("Danaus0")]
    assert states == [("rejected", MONARCH), ("accepted", ADMIRAL)]

    # Where no box was found, the first one drawn takes the whole frame's place.
    app.draw(app.slice(collection.id("Vanessa0"), "photo"), [0, 0, 0.5, 0.5])
    assert [(row["status"], row["x1"]) for row in collection.crops("Vanessa0")] == [("accepted", 200)]

    # A box drawn on the crop itself is its new box, and does not settle a label conflict.
    tile = app.slice(collection.id("Pieris1"))
    app.draw(tile, [0.5, 0.5, 0.25, 0.25])
    app.patch(tile, "replace", "0/bounding_box/2", value=0.5)
    assert (collection.box("Pieris1"), collection.crop("Pieris1")["status"]) == ((200, 160, 400, 240), "pending")
    app.press("undo")
    app.press("undo")
    assert collection.box("Pieris1") == (0, 0, 400, 320)
    assert not app.slice(collection.id("Pieris1"))["boxes"]["detections"]


def test_a_photo_in_each_exif_orientation_is_served_upright_under_its_box(collection, start_review, tmp_path):
    turns = [
        None,
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    (tmp_path / "turned" / MONARCH).mkdir(parents=True)
    upright = {}
    for tag, turn in enumerate(turns, 1):
        photo, _ = upright[f"turned{tag}"] = draw_photo(MONARCH, 100 + tag)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = tag
        stored = photo.transpose(Image.Transpose[turn]) if turn else photo
        stored.save(tmp_path / "turned" / MONARCH / f"turned{tag}.{'jpg' if tag % 2 else 'png'}", exif=exif)
    pipeline.ingest(tmp_path / "turned", workspace=collection.root)
    crop(workspace=collection.root)
    with collection.step() as step:
        for name, (_, box) in upright.items():
            step.change(Change(collection.id(name), box=box))

    app = start_review("--all")
    for name, (photo, box) in upright.items():
        document = app.slice(collection.id(name), "photo")
        served = Image.open(io.BytesIO(app.picture(document)))
        assert not served.getexif()
        assert np.abs(np.asarray(served, float) - np.asarray(photo)).mean() < 6
        left, top, across, down = document["boxes"]["detections"][0]["bounding_box"]
        assert np.multiply([left, top, left + across, top + down], served.size * 2) == pytest.approx(box)
    for document in app.documents(crop_id=collection.id("Pieris1")) + app.documents(reasons="duplicate"):
        size = Image.open(io.BytesIO(app.picture(document))).size
        assert size == (document["metadata"]["width"], document["metadata"]["height"])


def test_a_tag_outlives_a_kill_and_the_database_and_the_left_mongod_blocks_nothing(collection, start_review):
    app = start_review()
    server, mongod = app.children
    app.tag(app.slice(collection.id("Danaus0")), "accept")
    server.kill()
    app.process.kill()
    shutil.rmtree(collection.root / "cache")
    assert mongod.is_running()

    again = start_review()
    assert not app.survivors(5)
    assert again.documents(crop_id=collection.id("Danaus1")) and not again.documents(crop_id=collection.id("Danaus0"))
    assert collection.id("Danaus0") in collection.dataset().index
    again.process.kill()  # the command alone: the App sees that, and stops its mongod
    assert not again.survivors(30)


def test_in_a_terminal_enter_ends_it_and_all_listens_on_loopback_only(start_review):
    keyboard, terminal = pty.openpty()
    app = start_review("--wait", "0", stdin=terminal)
    sockets = [each for child in app.children for each in child.net_connections() if each.status == psutil.CONN_LISTEN]
    assert [each.laddr.ip for each in sockets] == ["127.0.0.1"] * 2
    assert requests.get(app.url, headers={"Host": "example.org"}, timeout=30).status_code == 400
    answer = requests.post(f"{app.origin}/graphql", json={"query": "{ doNotTrack }"}, timeout=30)
    assert answer.json()["data"] == {"doNotTrack": True}
    os.write(keyboard, b"\n")
    assert app.finish() == 0
    assert "Press Enter" in app.said


def test_on_the_users_own_mongodb_their_datasets_are_untouched_and_ctrl_c_ends_it(start_review, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    (tmp_path / "mongo").mkdir()
    line = [find_mongod(), "--dbpath", tmp_path / "mongo", "--port", port, "--nounixsocket"]
    uri = f"mongodb://127.0.0.1:{port}"
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as mongod, MongoClient(uri) as client:
        try:
            theirs = {"_id": 1, "name": "theirs", "persistent": False}  # which FiftyOne clears away when it can
            client.fiftyone.datasets.insert_one(theirs)
            app = start_review(env={"FIFTYONE_DATABASE_URI": uri})
            assert len(app.children) == 1 and app.documents()
            app.process.send_signal(signal.SIGINT)
            assert app.finish() == 0
            assert client.fiftyone.list_collection_names() == ["datasets"]
            assert list(client.fiftyone.datasets.find()) == [theirs]
            assert not client.butterfly_pipeline.datasets.find_one()
        finally:
            mongod.kill()


def test_from_python_it_returns_when_no_browser_comes_and_leaves_fiftyone_unimported(collection, start_review):
    script = "import sys, pipeline; print(pipeline.review(wait=0, browser=False).shown, 'fiftyone' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=collection.root.parent,
        input="",
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout == "5 False\n", done.stderr


@pytest.mark.skipif(bool(fiftyones_mongod()), reason="FiftyOne has a working MongoDB of its own here")
@pytest.mark.parametrize(("mongod", "cause"), [(None, "there is none"), ("#!/bin/sh\nexit 132\n", "did not start")])
def test_without_mongodb_only_the_app_fails_and_gives_the_remedy(
    collection, command, monkeypatch, tmp_path, mongod, cause
):
    if mongod:
        (tmp_path / "mongod").write_text(mongod)
        (tmp_path / "mongod").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FIFTYONE_DATABASE_URI", raising=False)
    done = command("review")
    assert done.returncode == 1
    assert cause in done.stderr and "FIFTYONE_DATABASE_URI" in done.stderr and "Traceback" not in done.stderr
    assert pipeline.review(workspace=collection.root, export=tmp_path / "queue.csv").shown == 5
    assert len(collection.dataset()) == 13


def test_an_empty_queue_says_so_and_starts_nothing(collection, command):
    with collection.step() as step:
        for name in QUEUED:
            step.change(Change(collection.id(name), "accept"))
    done = command("review")
    assert "Nothing awaits review" in done.stderr and "Next: pipeline split" in done.stderr
    assert not (collection.root / "cache" / "review").exists()
