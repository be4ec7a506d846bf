"""Every figure, against scikit-learn or SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from manifests.shots import shot_group
from pipeline.evaluation.embeddings import embedding_figures
from pipeline.evaluation.figures import classification_figures
from pipeline.evaluation.intervals import intervals
from pipeline.evaluation.predictions import Predictions
from pipeline.evaluation.scored import Scored

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

CLASSES = 40


def score(truth, probabilities, groups=None):
    rng, classes = np.random.default_rng(1), np.arange(probabilities.shape[1])
    species = pd.DataFrame(
        {
            "species": [f"G{number // 2} s{number}" for number in classes],
            "genus": [f"G{number // 2}" for number in classes],
            "subfamily": [f"S{number // 4}" if number >= 4 else None for number in classes],
            "family": [f"F{number // 8}" for number in classes],
            "crops": 1 + 3 * np.bincount(truth, minlength=len(classes)),
            "specimen_only": classes == 2,
        }
    )
    crops = pd.DataFrame(
        {
            "truth": truth,
            "group_id": np.arange(len(truth)) if groups is None else groups,
            "life_stage": rng.choice(np.array(["adult", "larva", None]), len(truth)),
            "sex": None,
            "source": "local",
            "setting": rng.choice(["field", "specimen"], len(truth)),
        }
    )
    top = np.argsort(-probabilities)[:, :5]
    members = np.stack([(probabilities * rng.random(probabilities.shape)).argmax(1) for _ in range(3)], 1)
    predictions = Predictions(top, np.take_along_axis(probabilities, top, 1).astype(np.float32), members)
    return Scored(crops, species.assign(shot_group=species.crops.map(shot_group)), predictions, ["a", "b", "c"])


def answers_for(truth, classes):
    logits = np.random.default_rng(0).normal(size=(len(truth), classes)) + 2.5 * np.eye(classes)[truth]
    return np.exp(2 * logits) / np.exp(2 * logits).sum(1, keepdims=True)


@pytest.fixture(scope="module")
def case():
    truth = np.repeat(np.arange(CLASSES - 1), 1 + 300 // np.arange(1, CLASSES) ** 2 + np.arange(CLASSES - 1) % 9)
    probabilities = answers_for(truth, CLASSES)
    scored = score(truth, probabilities)
    return scored, probabilities, classification_figures(scored)


def test_headline_scores_and_members(case):
    scored, probabilities, figures = case
    truth, predicted = scored.truth, probabilities.argmax(1)
    assert figures["top5"] == pytest.approx(sk.top_k_accuracy_score(truth, probabilities, k=5, labels=range(CLASSES)))
    assert figures["mean_species_accuracy"] == pytest.approx(sk.balanced_accuracy_score(truth, predicted))
    over_scored = sk.f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    assert figures["macro_f1_scored_species"] == pytest.approx(over_scored)
    members = zip(figures["members"].values(), scored.predictions.member_classes.T, strict=True)
    for scores, answers in (figures, predicted), *members:
        assert scores["top1"] == pytest.approx(sk.accuracy_score(truth, answers))
        for average in "macro", "weighted":
            assert scores[f"{average}_f1"] == pytest.approx(sk.f1_score(truth, answers, average=average))
    json.dumps(figures, allow_nan=False)


def test_shot_groups_ranks_and_slices(case):
    scored, _, figures = case

    def accuracy(chosen, rank="species"):
        names = scored.species[rank].fillna("?").to_numpy()
        return pytest.approx(sk.accuracy_score(names[scored.truth][chosen], names[scored.predicted][chosen]))

    counts = scored.species.crops.to_numpy()[scored.truth]
    bands = {"many": counts > 100, "medium": (counts >= 30) & (counts <= 100), "few": counts < 30, "rare": counts < 20}
    for band, chosen in bands.items():
        assert (figures[band], figures["shot_groups"][band]["crops"]) == (accuracy(chosen), chosen.sum())
    for rank, lowest_class in ("genus", 0), ("subfamily", 4), ("family", 0):
        assert figures["ranks"][rank]["top1"] == accuracy(scored.truth >= lowest_class, rank)
    assert list(figures["slices"]) == ["life_stage", "source", "setting"]
    assert [one["value"] for one in figures["slices"]["life_stage"]][2:] == [None]
    for column, slices in figures["slices"].items():
        for one in slices:
            assert one["top1"] == accuracy(scored.crops[column].fillna("") == (one["value"] or ""))
    assert figures["specimen_only"]["species"] == ["G1 s2"]
    in_the_field = (scored.truth == 2) & (scored.crops.setting == "field")
    assert figures["specimen_only"]["in_the_field"]["top1"] == accuracy(in_the_field)


def test_each_species_and_the_confusion_matrix(case):
    scored, _, figures = case
    names, options = scored.species.species, {"labels": range(CLASSES), "zero_division": np.nan}
    expected = sk.precision_recall_fscore_support(scored.truth, scored.predicted, **options)
    np.testing.assert_allclose(scored.per_species[["precision", "recall", "f1", "test_crops"]].T, expected)
    assert figures["never_recognised"] == sorted(names[expected[1] == 0]) != []
    assert figures["untested_species"] == [names[CLASSES - 1]]

    matrix, cells = sk.confusion_matrix(scored.truth, scored.predicted, labels=range(CLASSES)), scored.confusion
    assert (matrix[cells.truth, cells.predicted] == cells.crops).all() and cells.crops.sum() == matrix.sum()
    mistakes = pd.DataFrame(matrix * (1 - np.eye(CLASSES)), names, names)
    pairs = figures["confused_pairs"]
    assert [mistakes.loc[pair["species"], pair["predicted"]] for pair in pairs] == sorted(mistakes.stack())[:-21:-1]


def test_calibration(case):
    scored, _, figures = case
    found, confidence = figures["calibration"], scored.predictions.confidence.astype(float)
    accuracies, confidences = calibration_curve(scored.right, confidence, n_bins=10)
    bins = pd.DataFrame(found["bins"])
    np.testing.assert_allclose([bins.top1, bins.confidence], [accuracies, confidences])
    sizes = np.histogram(confidence, 10, (0, 1))[0]
    assert found["ece"] == pytest.approx(np.average(abs(accuracies - confidences), weights=sizes[sizes > 0]))
    assert found["brier"] == pytest.approx(sk.brier_score_loss(scored.right, confidence))
    for row in found["thresholds"]:
        assert row["top1"] == pytest.approx(sk.precision_score(scored.right, confidence >= row["at_least"]))


def test_intervals_agree_with_scipy_and_repeated_photos_do_not_narrow_them():
    truth = np.arange(300) % 6
    probabilities = answers_for(truth, 6) ** 0.1 * np.random.default_rng(2).random((300, 6))
    alone = intervals(score(truth, probabilities))
    statistics = {"top1": sk.accuracy_score, "macro_f1": lambda *both: sk.f1_score(*both, average="macro")}
    for key, statistic in statistics.items():
        data, rng = (truth, probabilities.argmax(1)), np.random.default_rng(0)
        ends = bootstrap(data, statistic, paired=True, n_resamples=400, method="percentile", random_state=rng)
        assert alone[key] == pytest.approx(list(ends.confidence_interval), abs=0.015)
    bursts = np.arange(300).repeat(8)
    assert intervals(score(truth[bursts], probabilities[bursts], bursts))["top1"] == pytest.approx(alone["top1"])


def test_an_interval_holds_its_score_when_most_species_have_one_crop():
    truth = np.arange(1500)
    scored = score(truth, answers_for(truth, 1500) + 0.6 * (truth % 2)[:, None] * np.eye(1500))
    low, high = intervals(scored)["macro_f1"]
    assert low < sk.f1_score(truth, scored.predicted, average="macro") < high


def test_no_mistake_gives_no_interval_rather_than_certainty():
    truth = np.arange(9) % 3
    assert set(intervals(score(truth, np.eye(3)[truth])).values()) == {None}


def test_silhouettes():
    taxa = pd.DataFrame({"species": list("aabbccdde" * 5), "genus": list("AAAABBBBC" * 5)})
    vectors = np.random.default_rng(0).normal(size=(45, 8)).astype(np.float32) + (taxa[["genus"]] == "A").to_numpy()
    figures = embedding_figures(vectors, taxa, scored_crops=100)
    for rank in taxa:
        assert figures[f"silhouette_{rank}"] == pytest.approx(sk.silhouette_score(vectors, taxa[rank]), abs=1e-5)
    assert figures["sampled"] and figures["crops"] == 45
    assert embedding_figures(vectors, taxa.assign(genus="A"), 45)["silhouette_genus"] is None
