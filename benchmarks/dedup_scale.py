"""Matching and splitting a large collection of fingerprints: time, memory and recall.

    python -m benchmarks.dedup_scale PHOTOS... [--sizes 85000 850000]

No collection of this size is at hand, so each fingerprint is made from a blend of two random cuts of the PHOTOS. One
in twenty is an edited copy, a tenth of those under another species. They fill a real catalog, with a long tail of
species, which the real stages then work on. Only the confirmation is replaced, by the truth, since there are no files
to decode: so recall here is that of the searches. Confirmation is timed apart, on the PHOTOS themselves.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

import pipeline
from benchmarks.dedup_edits import plant
from benchmarks.split_catalog import BOX, add_species
from pipeline.console import console
from pipeline.images import open_image
from pipeline.matching.codes import compact_codes
from pipeline.matching.comparison import Guess, Match, compare
from pipeline.matching.fingerprints import Fingerprint, store_fingerprints
from pipeline.matching.geometry import TURNS, WHOLE, Array, centred, inverse, onto, pixels_of, tilt
from pipeline.matching.views import SIDE, VIEW, resized
from pipeline.stages.split import split_crops
from pipeline.workspace import Workspace, open_workspace

COPIES, MISFILED = 0.05, 0.1
HEAD = 60  # gives the commonest of 3,087 species 11,500 of 850,000 photos, as among Observation.org's beetles
SCENE = 64  # pixels
TWIN = 32  # a copy's photo_id starts with this much of its original's
CONFIRM = "pipeline.matching.matcher.compare"


def _crop(rng: random.Random, across: float, down: float) -> Array:
    left, top = rng.uniform(0, 1 - across), rng.uniform(0, 1 - down)
    return onto((left, top, left + across, top + down))


EDITS: dict[str, Callable[[random.Random], Array]] = {  # all also get another tone, and noise
    "resized": lambda rng: np.eye(3),
    "mirrored or turned": lambda rng: rng.choice(TURNS[1:]),
    "square": lambda rng: onto(centred(rng.choice([0.75, 2 / 3]), 1)),
    "cropped": lambda rng: _crop(rng, rng.uniform(0.7, 0.95), rng.uniform(0.7, 0.95)),
    "cropped hard": lambda rng: _crop(rng, *[rng.uniform(0.55, 0.7)] * 2),
    "mirrored and cropped": lambda rng: _crop(rng, rng.uniform(0.7, 0.95), rng.uniform(0.7, 0.95)) @ TURNS[1],
    "turned and cropped": lambda rng: _crop(rng, *[rng.uniform(0.7, 0.95)] * 2) @ rng.choice(TURNS[2:]),
    "tilted": lambda rng: tilt(rng.choice([-1, 1]) * rng.uniform(2, 10)) @ onto(centred(0.86, 0.86)),
}


def _seen(image: Array, to_image: Array) -> Array:
    warp = (inverse(pixels_of(image.shape)) @ to_image @ pixels_of((SCENE, SCENE)))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, warp, (SCENE, SCENE), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _photos(sources: list[Array], species: list[str], count: int, seed: int) -> Iterator[tuple[str, str, str, Array]]:
    """photo_id, species, edit and pixels."""
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    masks = [resized(noise.random((5, 5), np.float32), SCENE, SCENE) for _ in range(256)]
    names = rng.choices(species, [(rank + HEAD) ** -1.8 for rank in range(len(species))], k=count)
    while names:
        cuts = [_crop(rng, *[rng.uniform(0.6, 1)] * 2) @ tilt(rng.uniform(0, 360)) for _ in range(2)]
        mask = rng.choice(masks)
        scene = cv2.blendLinear(*(_seen(rng.choice(sources), cut) for cut in cuts), mask, 1 - mask)
        photo_id, name = sha256(rng.randbytes(16)).hexdigest(), names.pop()
        yield photo_id, name, "original", resized(scene, SIDE, SIDE)
        if names and rng.random() < COPIES:
            other, edit = names.pop(), rng.choice(list(EDITS))
            copy = resized(_seen(scene, EDITS[edit](rng)), SIDE, SIDE) / 255
            copy = (255 * copy ** rng.uniform(0.75, 1.3) + noise.normal(0, 1, copy.shape)).clip(0, 255)
            yield photo_id[:TWIN].ljust(64, "0"), other if rng.random() < MISFILED else name, edit, copy


def grow(root: Path, files: list[Path], count: int, seed: int) -> None:
    sources = [resized(np.asarray(open_image(path, at_least=96).convert("L")), 80, 80) for path in files]
    with open_workspace(root, create=True) as ws:
        catalog = ws.catalog
        catalog.execute("PRAGMA cache_size = -500000")
        if not catalog.value("SELECT 1 FROM taxa"):
            add_species(catalog, count)
            catalog.execute("UPDATE taxa SET genus = substr(species, 1, instr(species, ' ') - 1)")
        species = [row[0] for row in catalog.execute("SELECT species FROM taxa ORDER BY label")]
        with catalog.transaction():
            for photo_id, name, edit, pixels in _photos(sources, species, count, seed):
                views = np.array([(WHOLE, pixels)], VIEW)
                catalog.execute("INSERT INTO photos VALUES (?, '', 500, 375, 1)", [photo_id])
                catalog.execute(
                    """INSERT INTO records (record_id, photo_id, given_name, source, source_ref, status)
                       VALUES (?1, ?1, ?2, 'made up', ?3, 'stored')""",
                    [photo_id, name, edit],
                )
                codes = compact_codes(views["pixels"]).tobytes()
                store_fingerprints(catalog, {photo_id: Fingerprint(codes[:8].hex(), "colour", codes, views.tobytes())})


def _measured(work: Callable[[], Any]) -> str:
    console.quiet = True
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f} | {peak:.2f}"


def match(root: Path) -> str:
    proposed = 0

    def truth(guesses: list[Guess]) -> Match:
        nonlocal proposed
        proposed += 1
        a, b = sorted((guesses[0].host.key, guesses[0].guest.key))
        return Match(a, b, "copy" if a[:TWIN] == b[:TWIN] else None, 0, np.eye(3))

    with patch(CONFIRM, truth):
        return f"{_measured(lambda: pipeline.dedup(root))} | {proposed:,}"


def split(root: Path) -> str:
    with open_workspace(root) as ws:
        ws.catalog.execute(
            f"""INSERT INTO crops (sample_id, photo_id, path, {", ".join(BOX)})
                SELECT photo_id, photo_id, '', :{", :".join(BOX)} FROM pictures""",
            BOX,
        )
        return f"{_measured(lambda: split_crops(ws))} | "


def recall(ws: Workspace) -> str:
    planted, found = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    for edit, misfiled, linked in ws.catalog.execute(
        f"""SELECT c.source_ref, c.given_name != o.given_name, EXISTS (SELECT 1 FROM links WHERE photo_a = c.photo_id)
            FROM records c JOIN records o
            ON o.record_id > c.record_id AND o.record_id < substr(c.record_id, 1, {TWIN}) || 'g'
            WHERE c.source_ref != 'original'"""
    ):
        for key in (edit, misfiled), ("all", misfiled):
            planted[key] += 1
            found[key] += linked
    lines = ["| Edit | Proposed, same species | Proposed, another species |", "|---|---|---|"]
    for edit in *EDITS, "all":
        keys = (edit, False), (edit, True)
        cells = (f"{found[key] / max(planted[key], 1):.1%} of {planted[key]:,}" for key in keys)
        lines.append(f"| {edit} | {' | '.join(cells)} |")
    return "\n".join(lines)


def confirmation(files: list[Path], scratch: Path) -> str:
    costs: dict[bool, list[float]] = {True: [], False: []}

    def timed(guesses: list[Guess]) -> Match:
        start = time.thread_time()
        outcome = compare(guesses)
        costs[outcome.kind is not None].append(time.thread_time() - start)
        return outcome

    console.quiet = True
    photos = len(files) + len(plant(files, scratch / "photos", 0, every=3))
    pipeline.ingest(scratch / "photos", workspace=scratch / "real", offline=True)
    with patch(CONFIRM, timed):
        pipeline.dedup(scratch / "real")
    each = (f"{len(costs[kept]):,} at {1000 * np.mean(costs[kept]):.2f} CPU ms each" for kept in costs)
    return "Confirmation on {:,} real photos: pairs confirmed, {}; pairs dismissed, {}.".format(photos, *each)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, whose peak memory is then that of this step."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+", help="folders that hold one folder per species")
    parser.add_argument("--sizes", type=int, nargs="*", default=[85_000, 850_000])
    parser.add_argument("--real", type=int, default=900, help="photos on which to time the confirmation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    files = sorted(path for folder in args.photos for path in folder.glob("*/*.jpg"))
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            apart(grow, root, files, size, args.seed)
            print(f"| {size:,} fingerprints | Wall s | CPU s | Peak GB | Pairs to confirm |\n" + "|---" * 5 + "|")
            print(f"| dedup | {apart(match, root)} |\n| split | {apart(split, root)} |", flush=True)
            print(f"| dedup, nothing new | {apart(match, root)} |")
            apart(grow, root, files, 100, args.seed + 1)
            print(f"| dedup, 100 more | {apart(match, root)} |")
            with open_workspace(root) as ws:
                print(f"\n{recall(ws)}\n", flush=True)
    if args.real:
        with tempfile.TemporaryDirectory() as name:
            print(apart(confirmation, files[: args.real], Path(name)))


if __name__ == "__main__":
    main()
