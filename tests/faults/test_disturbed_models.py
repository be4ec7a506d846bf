"""`python -m benchmarks.faults --models` tries every fault on each of these stages, at many moments."""

import signal

from tests.faults.course import ModelCourse
from tests.servers import Loopback

CODES = {"kill": -signal.SIGKILL, "ctrl-c": 130, "full disk": 1}
# With the share of the stage's steps after which the fault strikes.
CASES = [
    ("teaching crop", "kill", 0.35),  # while the teacher labels
    ("detector train", "full disk", 0.75),
    ("detector's crop", "ctrl-c", 0.7),  # among the second opinions
    ("train", "full disk", 0.87),
    ("evaluate", "kill", 0.9),
    ("report", "full disk", 0.3),
    ("predict", "full disk", 0.95),
    ("predict", "kill", 1),
]


def test_a_stage_with_a_network_goes_on_to_the_end_of_an_undisturbed_one(tmp_path):
    with Loopback() as server:
        course = ModelCourse(tmp_path, server)
    for stage, fault, share in CASES:
        course.rewind(stage)
        ending = course.start(stage, fault, round(share * course.undisturbed[stage].steps)).wait()
        assert ending.code == CODES[fault], (stage, ending.said)
        assert fault != "full disk" or "free some space" in ending.said, ending.said
        said = course.check_recovery(stage, ending)
        assert "train" not in stage or "Resuming after" in said, said
        assert not list(course.desk.glob(".*.partial"))
