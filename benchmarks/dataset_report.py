"""The time, memory and size of `pipeline report` on 3,087 species.

python -m benchmarks.dataset_report PHOTOS [--samples 850000]

The catalog's rows are made up. The JPEGs under PHOTOS stand in for its crops, so thumbnails cost what real ones do.
"""

import argparse
import os
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from benchmarks.split_catalog import FULL_SIZE, add_samples, add_species
from pipeline.stages.split import split_crops
from pipeline.workspace import open_workspace


def build(root: Path, photos: list[Path], samples: int) -> None:
    with open_workspace(root, create=True) as ws:
        catalog = ws.catalog
        add_species(catalog, FULL_SIZE)
        catalog.execute(
            """UPDATE taxa SET "order" = 'Coleoptera', family = 'Family' || (label / 40),
                   subfamily = 'Subfamily' || (label / 20), genus = 'Genus' || (label / 5)"""
        )
        add_samples(catalog, samples, seed=0)
        crops = catalog.execute("SELECT sample_id FROM crops").fetchall()
        paths = [(str(path), sample) for (sample,), path in zip(crops, cycle(photos), strict=False)]
        catalog.execute_many("UPDATE crops SET path = ? WHERE sample_id = ?", paths)
        split_crops(ws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--samples", type=int, default=FULL_SIZE)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, or the report's would inherit this one's peak memory.
        if (builder := os.fork()) == 0:
            build(Path(folder), sorted(options.photos.absolute().rglob("*.jpg")), options.samples)
            os._exit(0)
        os.waitpid(builder, 0)
        start = time.perf_counter()
        child = os.posix_spawn(sys.executable, [sys.executable, "-m", "pipeline", "report", "-w", folder], os.environ)
        usage = os.wait4(child, 0)[2]
        print(
            f"{options.samples:,} samples: {time.perf_counter() - start:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1000:,.0f} MB of memory; "
            f"the page has {Path(folder, 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
