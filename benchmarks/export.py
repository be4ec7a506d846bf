"""Time and memory of `export`, beside the usual way to write each format.

    python -m benchmarks.export [--crops 20000] [--files 20000] [--kilobytes 20] [--formats folders ...] [--no-peers]

The crops are one drawn JPEG, padded to size with random bytes. With fewer files than crops, the files are used in turn,
which spares the disk. Each step runs in a process of its own, on files in the page cache; imports are not timed.
The peers write only the images and their facts. `export` also checks each hash, and writes the table, credits and card.
"""

import argparse
import hashlib
import importlib
import io
import multiprocessing
import random
import resource
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import pipeline
from manifests.schemas import DATASET
from pipeline import releases
from pipeline.console import console
from pipeline.drawing import PATTERNS, draw_photo
from pipeline.exporting.formats import WRITERS
from pipeline.exporting.formats.writer import SHARD_BYTES
from pipeline.workspace import open_workspace

RELEASE = "benchmark"
SPECIES = 500
SIDE = 224
SPLITS = ["train"] * 6 + ["val"] + ["test"] * 3
ROWS_PER_GROUP = 50_000

Step = Callable[[], object]


def make_release(root: Path, crops: int, files: int, kilobytes: float) -> None:
    rng, encoded = random.Random(0), io.BytesIO()
    draw_photo(next(iter(PATTERNS)), 0)[0].resize((SIDE, SIDE)).save(encoded, "JPEG", quality=10)
    with open_workspace(root, create=True) as ws:
        ws.emit(DATASET)
        schema = pq.read_schema(ws.manifest_path(DATASET))
    paths = []
    for _ in range(files):
        data = encoded.getvalue() + rng.randbytes(max(8, int(kilobytes * 1000) - encoded.tell()))
        name = hashlib.sha256(data).hexdigest()
        paths.append(f"crops/{name[:2]}/{name}.jpg")
        (root / paths[-1]).parent.mkdir(parents=True, exist_ok=True)
        (root / paths[-1]).write_bytes(data)
    folder = root / releases.FOLDER / RELEASE
    folder.mkdir(parents=True)
    with pq.ParquetWriter(folder / releases.DATASET_FILE, schema) as writer:
        for start in range(0, crops, ROWS_PER_GROUP):
            numbers = range(start, min(crops, start + ROWS_PER_GROUP))
            writer.write_table(pa.Table.from_pylist([_row(n, paths[n % files], rng) for n in numbers], schema))
    sha256 = releases.file_hash(folder / releases.DATASET_FILE)
    releases.Release(RELEASE, sha256, "", crops, SPECIES, {}).write(folder)


def _row(number: int, path: str, rng: random.Random) -> dict[str, Any]:
    photo, label = rng.randbytes(32).hex(), number // len(SPLITS) % SPECIES
    return {
        **{"sample_id": f"{photo[:20]}-0", "photo_id": photo, "group_id": photo, "path": path, "photo_path": path},
        **{"x0": 0, "y0": 0, "x1": SIDE, "y1": SIDE, "width": SIDE, "height": SIDE, "margin": 0.1},
        **{"order": "Lepidoptera", "family": f"Family{label // 100}", "genus": f"Genus{label // 5}"},
        **{"species": f"Genus{label // 5} species{label}", "label": label, "split": SPLITS[number % len(SPLITS)]},
        **{"source": "gbif", "source_ref": f"https://example.org/photos/{number}/large.jpg", "setting": "field"},
        **{"page_url": f"https://example.org/observations/{number}", "observation_id": f"gbif:{number}"},
        **{"license": "CC-BY-NC-4.0", "attribution": f"Observer {number % 9973} (CC-BY-NC-4.0)"},
        **{"dataset_key": f"dataset-{number % 7}", "observer": f"observer{number % 9973}", "label_basis": "community"},
    }


def rows(root: Path) -> Iterator[dict[str, Any]]:
    for batch in pq.ParquetFile(root / releases.FOLDER / RELEASE / releases.DATASET_FILE).iter_batches(4096):
        yield from batch.to_pylist()


def ours(root: Path, out: Path, format: str) -> Step:
    importlib.import_module("pipeline.exporting.card")  # and all that it imports
    return lambda: pipeline.export(format, workspace=root, to=out, release=RELEASE)


def copy_loop(root: Path, out: Path, format: str) -> Step:
    def run() -> None:
        made = set()
        for row in rows(root):
            if (folder := f"{out}/{row['split']}/{row['species']}") not in made:
                Path(folder).mkdir(parents=True)
                made.add(folder)
            shutil.copyfile(f"{root}/{row['path']}", f"{folder}/{row['sample_id']}.jpg")

    return run


def image_folder_to_parquet(root: Path, out: Path, format: str) -> Step:
    """As `push_to_hub` makes its shards. It is given the folders, and so has no facts but the label."""
    import datasets
    from datasets.table import embed_table_storage

    datasets.disable_progress_bars()
    datasets.config.HF_HUB_OFFLINE = True
    copy_loop(root, out / "folders", format)()

    def run() -> None:
        for split, part in datasets.load_dataset(
            "imagefolder", data_dir=out / "folders", cache_dir=out / "cache"
        ).items():
            embedded = part.with_format("arrow").map(embed_table_storage, batched=True, keep_in_memory=True)
            embedded.to_parquet(out / f"{split}.parquet")

    return run


def shard_writer(root: Path, out: Path, format: str) -> Step:
    import webdataset

    def run() -> None:
        out.mkdir()
        writers = {
            one: webdataset.ShardWriter(f"{out}/{one}-%06d.tar", maxsize=SHARD_BYTES, verbose=0) for one in set(SPLITS)
        }
        for row in rows(root):
            image = (root / row["path"]).read_bytes()
            writers[row["split"]].write({"__key__": row["sample_id"], "jpg": image, "cls": row["label"], "json": row})
        for writer in writers.values():
            writer.close()

    return run


PEERS = {
    "folders": ("a shutil.copyfile loop", copy_loop),
    "parquet": ("datasets, imagefolder to Parquet", image_folder_to_parquet),
    "webdataset": ("a webdataset.ShardWriter loop", shard_writer),
}


def measure(prepare: Callable[[Path, Path, str], Step], root: Path, format: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the peak of memory in MB."""
    import pandas  # noqa: F401 (pyarrow imports it on first use)

    console.quiet = True
    with TemporaryDirectory(dir=root.parent) as out:
        step = prepare(root, Path(out, "out"), format)
        start, cpu = time.perf_counter(), time.process_time()
        step()
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return seconds, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crops", type=int, default=20_000)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--kilobytes", type=float, default=20)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        root = Path(folder, "dataset")
        apart(make_release, root, options.crops, min(options.files, options.crops), options.kilobytes)
        print(f"{options.crops:,} crops of {options.kilobytes:g} kB\n")
        print("| Format | Tool | Seconds | CPU seconds | Crops a second | Peak MB |\n|---|---|---|---|---|---|")
        for format in options.formats:
            peers = [PEERS[format]] if format in PEERS and not options.no_peers else []
            for tool, prepare in [("pipeline export", ours), *peers]:
                seconds, cpu, peak = apart(measure, prepare, root, format)
                print(
                    f"| {format} | {tool} | {seconds:.1f} | {cpu:.1f} | {options.crops / seconds:,.0f} | {peak:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
