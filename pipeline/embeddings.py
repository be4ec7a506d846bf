"""Frozen MobileNetV3 features of crops, cached by the crop's name."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.cluster.workers import workers
from pipeline.console import progress
from pipeline.stored_images import open_stored
from pipeline.threads import ahead
from pipeline.workspace import Workspace

BACKBONE = "mobilenetv3_large_100.ra_in1k"
SIDE = 224
WIDTH = 1280
CROPS_PER_TASK = 1024  # on a cluster, where each task loads the network
CROPS_PER_COMMIT = 128  # each commit waits for the disk


def embed_crops(workspace: Workspace, paths: Sequence[str]) -> NDArray[np.float16]:
    """[len(paths), WIDTH], not normalised."""
    cache_features(workspace, paths)
    vectors = np.empty((len(paths), WIDTH), np.float16)
    with _cache(workspace) as cache:
        for row, path in enumerate(paths):
            (stored,) = cache.execute("SELECT vector FROM embeddings WHERE path = ?", [path]).fetchone()
            vectors[row] = np.frombuffer(stored, np.float16)
    return vectors


def cache_features(workspace: Workspace, paths: Iterable[str]) -> None:
    """Torch is imported only if some crop is new."""
    with _cache(workspace) as cache:
        is_known = "SELECT 1 FROM embeddings WHERE path = ?"
        if missing := [path for path in sorted(set(paths)) if not cache.execute(is_known, [path]).fetchone()]:
            cache.commit()  # frees the lock
            embed = partial(_embed, workspace.root)
            with progress("Describing crops", len(missing)) as advance:
                described = workers().stream(embed, missing, len(missing), CROPS_PER_TASK, neural=True)
                while rows := list(islice(described, CROPS_PER_COMMIT)):
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
                    advance(len(rows))


@contextmanager
def _cache(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    workspace.cache.mkdir(exist_ok=True)
    with closing(sqlite3.connect(workspace.cache / f"embeddings-{BACKBONE}-{SIDE}.sqlite")) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS embeddings (path TEXT PRIMARY KEY, vector BLOB NOT NULL)")
        cache.execute("BEGIN")  # or each look-up takes and frees the file's lock
        yield cache


def _embed(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    from detector.devices import pick_device
    from pipeline.embedder import Embedder, embedder_pixels, pretrained_network

    def read(path: str) -> tuple[str, NDArray[np.uint8]]:
        return path, embedder_pixels(open_stored(root / path, at_least=SIDE))

    embedder = Embedder(pretrained_network(), pick_device())
    crops = ahead(read, paths, depth=2 * embedder.batch_size)
    while batch := list(islice(crops, embedder.batch_size)):
        vectors = embedder.describe([pixels for _, pixels in batch])
        yield from ((path, row.tobytes()) for (path, _), row in zip(batch, vectors, strict=True))
