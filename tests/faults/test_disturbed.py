"""`python -m benchmarks.faults` does the same at many more moments. Every path here has spaces and accents."""

import random
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.faults.course import STAGES, Course
from tests.servers import Loopback


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    with Loopback() as server:
        yield Course(tmp_path_factory.mktemp("course"), server)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(("fault", "code"), [("kill", -signal.SIGKILL), ("ctrl-c", 130), ("full disk", 1)])
def test_a_stage_that_is_stopped_goes_on_to_the_end_of_an_undisturbed_one(course, stage, fault, code):
    # A disk that fills after the last write stops nothing.
    last = course.undisturbed[stage].steps // (3 if fault == "full disk" else 1)
    course.rewind(stage)
    ending = course.start(stage, fault, random.Random(stage + fault).randint(1, last * 9 // 10)).wait()
    assert ending.code == code, ending.said
    assert fault != "full disk" or "free some space" in ending.said, ending.said
    course.check_recovery(stage, ending)


@pytest.mark.parametrize("stage", ["ingest", "crop", "review", "export"])
def test_of_two_commands_at_once_one_does_the_work(course, stage):
    course.rewind(stage)
    endings = [running.wait() for running in (course.start(stage), course.start(stage))]
    refusals = [ending.said for ending in endings if ending.code]
    assert len(refusals) < 2 and all("Another command" in said or "not empty" in said for said in refusals), refusals
    course.check_recovery(stage, *endings)


def test_the_comparison_notices_one_row_that_differs(course):
    course.rewind("split")
    ending = course.start("split").wait()
    with closing(sqlite3.connect(course.root / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("DELETE FROM decisions WHERE action = 'reject'")
    with pytest.raises(AssertionError, match=r"differ.*decisions"):
        course.check_recovery("split", ending)
