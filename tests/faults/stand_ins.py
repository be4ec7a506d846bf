"""Makes the detectors cheap enough to be stopped many times, and has every training step saved."""

import sys
from dataclasses import replace
from types import SimpleNamespace

from detector.boxes import TEACHER_NAME, Find
from detector.network import ARCHITECTURES
from pipeline.cropping import teaching
from pipeline.training import journal


class CentralTeacher:
    """In place of OWL-ViT, it is sure of the middle of each view."""

    name, side, further_score = TEACHER_NAME, 160, 0.2

    def __init__(self, device, folder=None):
        pass

    def detect(self, views):
        return [[Find(view.to_photo([0.2, 0.2, 0.8, 0.8]), 0.9, self.name)] for view in views]


def install():
    """For good, so only in a process of its own."""
    sys.modules["detector.teacher"] = SimpleNamespace(Teacher=CentralTeacher)
    ARCHITECTURES["light"] = replace(ARCHITECTURES["light"], side=96, channels=16, head_width=32, proposals=4)
    teaching.SAVE_SECONDS = journal.SAVE_SECONDS = 0
