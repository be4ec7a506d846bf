"""A small collection with something for each reason, and a running `pipeline review` to talk to."""

import csv
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import psutil
import requests
from pymongo import MongoClient

import pipeline
from pipeline.drawing import draw_photo
from pipeline.reviewing.decisions import deciding
from pipeline.stages.crop import crop
from pipeline.workspace import open_workspace

MONARCH, ADMIRAL, WHITE = SPECIES = "Danaus plexippus", "Vanessa atalanta", "Pieris rapae"
DOUBTS = {"Danaus0": "doubtful box", "Danaus1": "not an adult", "Vanessa0": "no box", "Pieris0": "doubtful box"}
# Besides: Pieris1 is also filed under ADMIRAL, and Danaus2 has a smaller copy.
QUEUED = {*DOUBTS, "Pieris1"}


def draw_collection(folder):
    photos = folder / "photos"
    for species in SPECIES:
        (photos / species).mkdir(parents=True)
        for seed in range(6):
            draw_photo(species, seed)[0].save(photos / species / f"{species.split()[0]}{seed}.jpg", quality=92)
    draw_photo(WHITE, 1)[0].resize((320, 256)).save(photos / ADMIRAL / "misfiled.jpg")
    draw_photo(MONARCH, 2)[0].resize((320, 256)).save(photos / MONARCH / "smaller.jpg")
    collection = Collection(folder / "dataset")
    pipeline.ingest(photos, workspace=collection.root)
    crop(workspace=collection.root, whole=True)
    for name, doubt in DOUBTS.items():
        collection.sql("UPDATE crops SET doubt = ? WHERE sample_id = ?", doubt, collection.id(name))
    crop(workspace=collection.root)
    return collection.root


class Collection:
    """Photos go by the stem of their file's name."""

    def __init__(self, root):
        self.root = root

    def sql(self, query, *parameters):
        with open_workspace(self.root, lock=False) as ws:
            return [dict(row) for row in ws.catalog.execute(query, parameters)]

    def photo_id(self, name):
        return self.sql("SELECT photo_id FROM records WHERE source_ref LIKE ?", f"%{name}.___")[0]["photo_id"]

    def crops(self, name):
        return self.sql("SELECT * FROM crop_state WHERE photo_id = ? ORDER BY sample_id", self.photo_id(name))

    def crop(self, name):
        return self.crops(name)[0]

    def id(self, name):
        return self.crop(name)["sample_id"]

    def box(self, name, index=0):
        return tuple(self.crops(name)[index][corner] for corner in ("x0", "y0", "x1", "y1"))

    @contextmanager
    def step(self):
        with open_workspace(self.root, lock=False) as ws, deciding(ws, "ann") as step:
            yield step

    def dataset(self):
        """After the next split."""
        pipeline.split(workspace=self.root)
        return self.manifest("dataset")

    def manifest(self, name):
        return pd.read_parquet(self.root / "manifests" / f"{name}.parquet").set_index("sample_id")


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def fiftyones_mongod():
    return shutil.which("mongod", path=Path(find_spec("fiftyone").origin).parent / "db" / "bin")


def find_mongod():
    return fiftyones_mongod() or shutil.which("mongod")


class RunningReview:
    def __init__(self, root, options, stdin=subprocess.DEVNULL, env=()):
        line = [sys.executable, "-m", "pipeline", "review", "-w", root, "--no-browser", "--reviewer", "ann", *options]
        environment = {key: value for key, value in os.environ.items() if key != "FIFTYONE_DATABASE_URI"} | dict(env)
        self.process = psutil.Popen(line, stdin=stdin, stderr=subprocess.PIPE, text=True, env=environment)
        self.said, self.children, self.uri = "", [], environment.get("FIFTYONE_DATABASE_URI")

    def wait_for_app(self):
        for line in self.process.stderr:
            self.said += line
            if found := re.search(r"(http://\S+)/datasets/([^?]+)\S+", line):
                self.url, self.origin, self.name = found[0], found[1], found[2]
                self.children = self.process.children(recursive=True)  # the App, then its mongod
                return self
        raise AssertionError(self.said)

    def finish(self):
        """Waits for the command and all that it started. Returns its exit status."""
        self.process.wait(60)
        self.said += self.process.stderr.read()  # communicate would skip what is already buffered
        assert not self.survivors(30)
        return self.process.returncode

    def survivors(self, seconds):
        for _ in range(seconds * 10):
            alive = psutil.wait_procs(self.children, timeout=0.1)[1]
            if not (alive := [process for process in alive if _is_working(process)]):
                break
        return alive

    def end(self):
        for process in self.process, *self.children:
            if process.is_running():
                process.kill()
        self.process.wait()
        self.process.stderr.close()

    def documents(self, **query):
        options = self.children[-1].cmdline()
        with MongoClient(self.uri or f"mongodb://127.0.0.1:{options[options.index('--port') + 1]}") as client:
            database = client["butterfly_pipeline"]
            return list(database[database.datasets.find_one({"name": self.name})["sample_collection_name"]].find(query))

    def slice(self, sample_id, name="crop"):
        (document,) = self.documents(crop_id=sample_id, **{"group.name": name})
        return document

    # These send what the App's page sends.

    def tag(self, document, *tags):
        changes = dict.fromkeys(tags, True)
        self._send("POST", "/tag", dataset=self.name, view=[], sample_ids=[str(document["_id"])], changes=changes)

    def press(self, button, *documents, **params):
        request = {"dataset_name": self.name, "selected": [str(document["_id"]) for document in documents]}
        uri = f"@butterfly-pipeline/review/{button}"
        answer = self._send("POST", "/operators/execute", operator_uri=uri, params=params, **request).json()
        assert not answer["error"]
        return answer["executor"]["requests"][0]["params"]["message"]

    def patch(self, document, op, path, **value):
        current = self.documents(_id=document["_id"])[0]
        answer = requests.patch(
            f"{self.origin}/dataset/{document['_dataset_id']}/sample/{document['_id']}",
            json=[{"op": op, "path": f"/boxes/detections/{path}", **value}],
            headers={
                "Content-Type": "application/json-patch+json",
                "If-Match": current["last_modified_at"].isoformat(),
            },
            timeout=30,
        )
        assert answer.ok, answer.text

    def draw(self, document, fractions, label="same species"):
        self.patch(document, "add", "-", value={"_cls": "Detection", "label": label, "bounding_box": fractions})

    def picture(self, document):
        return requests.get(f"{self.origin}/media", {"filepath": document["filepath"]}, timeout=30).content

    def _send(self, method, path, **body):
        answer = requests.request(method, self.origin + path, json=body, timeout=30)
        assert answer.ok, answer.text
        return answer


def _is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
