import numpy as np
import pytest

from pipeline.evaluation.metrics import METRICS, classification_metrics


def test_metrics_match_a_case_worked_by_hand():
    truth = np.array([0, 0, 1, 2])
    top = np.array([[0, 1], [1, 0], [1, 2], [0, 1]])
    peers = np.array([[0, 1], [0, 1], [1, 1], [0, 0]])
    metrics = classification_metrics(truth, top, peers, counts=[101, 100, 29, 500])
    macro_f1 = (1 / 2 + 2 / 3 + 0) / 3  # the fourth class is neither a label nor a prediction
    assert tuple(metrics) == METRICS
    assert list(metrics.values()) == pytest.approx([0.5, 0.75, macro_f1, macro_f1**2, 5 / 12, 0.5, 1, 0, 0.75, 0.25])


def test_a_shot_group_with_no_test_sample_has_no_score():
    metrics = classification_metrics(np.array([0]), np.array([[0, 1]]), np.array([[0, 0]]), counts=[30, 30])
    assert (metrics["many"], metrics["medium"], metrics["few"]) == (None, 1, None)


@pytest.mark.parametrize(("members", "expected"), [(1, [0.5, None]), (2, [0.5, 1]), (4, [0.5, 1, 0, 0.5])])
def test_each_member_gets_a_score(members, expected):
    answers = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[:, :members]
    metrics = classification_metrics(np.array([0, 1]), np.array([[0, 1], [1, 0]]), answers, counts=[5, 5])
    assert [score for key, score in metrics.items() if key.startswith("top1_peer")] == expected
