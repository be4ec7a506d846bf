"""Disturbs every stage at random moments, and checks that running it again gives what an undisturbed run gives.

    python -m benchmarks.faults [--models] [--kills 108] [--others 27] [--per-species 8] [--stages split ...] [--seed 0]

Half the kills come after a random time, and so can land inside a write. The others, and Ctrl-C and the full disk, come
before a random one of the command's steps: its statements to the catalog and its changes to files. A command that had
already ended is checked too, but does not count. Photos are drawn and taken whole, so no network is loaded.

With --models, the stages are those that train or run a network, and the report. The networks are small, and a stand-in
takes OWL-ViT's place.
"""

import argparse
import random
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.course import Course, ModelCourse
from tests.servers import Loopback

MOST_TRIES = 20


def disturb(course: Course, stage: str, fault: str, timed: bool, rng: random.Random) -> str | None:
    """Returns what went wrong, if anything did."""
    usual = course.undisturbed[stage]
    seconds = usual.seconds
    for _ in range(MOST_TRIES):
        course.rewind(stage)
        if timed:
            moment = rng.uniform(0, seconds)
            ending = course.start(stage).kill_after(moment)
            seconds = ending.seconds
        else:
            moment = rng.randint(1, usual.steps)
            ending = course.start(stage, fault, moment).wait()
        try:
            course.check_recovery(stage, ending)
        except AssertionError as error:
            return f"{stage}, {fault} at {moment:.4g} {'s' if timed else 'steps'}: {error}"
        if ending.code:
            return None
    return f"{stage}: no {fault} landed in {MOST_TRIES} tries"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", action="store_true")
    parser.add_argument("--kills", type=int, default=108)
    parser.add_argument("--others", type=int, default=27, help="of Ctrl-C, and as many of a full disk")
    parser.add_argument("--per-species", type=int, default=8)
    parser.add_argument("--stages", nargs="+", choices=Course.stages | ModelCourse.stages)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    stages = options.stages or list((ModelCourse if options.models else Course).stages)
    rng, tried, recovered = random.Random(options.seed), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    counts = {"kill": options.kills, "ctrl-c": options.others, "full disk": options.others}
    with TemporaryDirectory() as folder, Loopback() as server:
        course = (
            ModelCourse(Path(folder), server) if options.models else Course(Path(folder), server, options.per_species)
        )
        for fault, count in counts.items():
            for stage in islice(cycle(stages), count):
                tried[stage, fault] += 1
                if problem := disturb(course, stage, fault, fault == "kill" and tried[stage, fault] % 2 == 1, rng):
                    print(problem, file=sys.stderr)
                else:
                    recovered[stage, fault] += 1
    print(f"| Recovered | {' | '.join(counts)} |\n|{'---|' * (len(counts) + 1)}")
    for stage in stages:
        cells = (f"{recovered[stage, fault]} of {tried[stage, fault]}" for fault in counts)
        print(f"| {stage} | {' | '.join(cells)} |")
    sys.exit(recovered != tried)


if __name__ == "__main__":
    main()
