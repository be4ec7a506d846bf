"""Importing this shrinks the light Faster R-CNN, so that `benchmarks.scale` can take 72,000 photos through it on a CPU.

    python -m benchmarks.small_detector crop ...     # as `pipeline crop ...`

A detector trained under it works only under it.
"""

from dataclasses import replace

from detector.network import ARCHITECTURES
from pipeline.cli import main

ARCHITECTURES["light"] = replace(ARCHITECTURES["light"], side=128, proposals=6)

if __name__ == "__main__":
    main()
