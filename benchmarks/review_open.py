"""Times triage, the status line and the opening of the App on a large workspace.

    python -m benchmarks.review_open [--crops 72000] [--species 914] [--all]

The catalog and the features are generated, and all crops link to a few drawn files. A tenth of the crops end up queued.
The stages before review are left out, as there are no real photos for them; a real workspace adds their idle check.
Opening runs from the start of the process until Chromium shows the first tile.
"""

import argparse
import hashlib
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import sync_playwright

from pipeline import embeddings
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.reviewing.status import review_status
from pipeline.reviewing.triage import triage
from pipeline.workspace import Workspace, open_workspace

COMMAND = (
    "import importlib, pipeline.cli; importlib.import_module('pipeline.stages.review').crop = lambda workspace: None; "
    "pipeline.cli.main()"
)


def fill(ws: Workspace, crops: int, species: int) -> None:
    """A long tail of species; 5% wrong labels, 5% doubtful boxes and 3% dropped copies."""
    rng = np.random.default_rng(0)
    weights = 1 / (np.arange(species) + 30)
    truth = rng.choice(species, crops, p=weights / weights.sum())
    labels = np.where(rng.random(crops) < 0.05, rng.integers(species, size=crops), truth)
    names = [f"Genus{number // 3} species{number}" for number in range(species)]
    centres = rng.normal(size=(species, embeddings.WIDTH))
    for number, name in enumerate(PATTERNS):
        draw_photo(name, 0)[0].save(ws.root / f"{number}.jpg")
    (ws.root / "crops").mkdir()
    ws.cache.mkdir(exist_ok=True)

    def insert(table: str, **row: object) -> None:
        ws.catalog.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)

    def record(key: str, path: str, name: str, group: str) -> None:
        insert("photos", photo_id=key, path=path, width=400, height=320, bytes=1)
        insert("records", record_id=key, photo_id=key, given_name=name, source="drawn", source_ref=key, status="stored")
        insert("verdicts", record_id=key, duplicate_group=group, status="kept" if key == group else "duplicate")

    cache = sqlite3.connect(ws.cache / f"embeddings-{embeddings.BACKBONE}-{embeddings.SIDE}.sqlite")
    with closing(cache), cache, ws.catalog.transaction():
        cache.execute("CREATE TABLE embeddings (path TEXT PRIMARY KEY, vector BLOB NOT NULL)")
        for label, name in enumerate(names):
            insert("taxa", species=name, label=label, genus=name.split()[0], resolved_by="drawn", resolved_at="")
            insert("names", given_name=name, species=name)
        for number, label in enumerate(labels):
            key = hashlib.sha256(str(number).encode()).hexdigest()
            (ws.root / (path := f"crops/{key}.jpg")).symlink_to(f"../{label % len(PATTERNS)}.jpg")
            record(key, path, names[label], key)
            if number % 33 == 0:
                record(key[::-1], path, names[label], key)
            insert("pictures", photo_id=key, record_id=key, duplicate_group=key, conflict=0)
            box = {"x0": 0, "y0": 0, "x1": 400, "y1": 320, "margin": 0.1, "detector": "drawn", "search": ""}
            doubt = "doubtful box" if number % 20 == 0 else None
            insert("crops", sample_id=f"{key[:20]}-0", photo_id=key, path=path, doubt=doubt, **box)
            vector = centres[truth[number]] + rng.normal(size=embeddings.WIDTH)
            cache.execute("INSERT INTO embeddings VALUES (?, ?)", [path, vector.astype("f2").tobytes()])


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {step} | {time.perf_counter() - start:.2f} |", flush=True)


def open_app(root: Path, options: list[str]) -> None:
    line = [sys.executable, "-c", COMMAND, "review", "-w", str(root), "--no-browser", *options]
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), lambda route: route.abort())
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            try:
                with timed("`pipeline review`, until the first tile shows"):
                    with timed("`pipeline review`, until the App answers"):
                        said = ""
                        while not (url := re.search(r"http://\S+", said)):
                            said += (process.stderr and process.stderr.readline()) or sys.exit(said)
                    page.goto(url[0])
                    page.locator("[data-cy=looker]").first.wait_for(timeout=300_000)
                page.get_by_role("button", name="Dismiss").click()
                page.locator("[data-cy=looker]").first.hover()
                page.locator("[data-cy=looker]").first.click(position={"x": 12, "y": 12})
                with timed("Reject, until the App says that it is saved"):
                    page.get_by_role("button", name="Reject").click()
                    page.get_by_text("1 change saved").wait_for()
            finally:
                process.terminate()
                process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--crops", type=int, default=72_000)
    parser.add_argument("--species", type=int, default=914)
    parser.add_argument("--all", action="store_true", help="open all crops, not just the queue")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with open_workspace(scratch, create=True) as ws:
            fill(ws, arguments.crops, arguments.species)
            print("| Step | Seconds |\n|---|---|")
            with timed("First triage, which reads every crop for sharpness; features cached"):
                triage(ws)
            ws.catalog.execute("UPDATE names SET reason = NULL")
            with timed("Triage after a change"):
                triage(ws)
            with timed("Triage with nothing changed"):
                triage(ws)
            with timed("The queue's size and the remaining error, for `status`"):
                status = review_status(ws.catalog)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
        open_app(Path(scratch), ["--all"] if arguments.all else [])
    print(f"\n{status.lines()[0]} Triage's peak memory: {peak:.1f} GB.")


if __name__ == "__main__":
    main()
