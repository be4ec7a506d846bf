import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageFilter
from scipy.stats import binomtest

import pipeline
from benchmarks.review_triage import flagged_by_rarity, prepare, queue_of, swapped
from pipeline.drawing import draw_photo
from pipeline.reviewing import likeness, species_check
from pipeline.reviewing.decisions import Change
from pipeline.reviewing.status import RemainingError, review_status
from pipeline.reviewing.suspects import find_suspects
from pipeline.stages.crop import crop
from pipeline.workspace import open_workspace
from tests.pipeline.reviewing.kit import ADMIRAL, MONARCH, WHITE

CHECK_SPECIES = "[review]\ncheck_species = true\n"


def clusters(counts, spread=1.0):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(counts)), counts)
    return (rng.normal(size=(len(counts), 24))[labels] + spread * rng.normal(size=(len(labels), 24))).astype(
        "f2"
    ), labels


def add_photos(collection, folder, photos):
    for (species, name), photo in photos.items():
        (folder / species).mkdir(parents=True, exist_ok=True)
        photo.save(folder / species / f"{name}.jpg", quality=92)
    pipeline.ingest(folder, workspace=collection.root)
    crop(workspace=collection.root)


def test_one_fit_gives_the_distances_of_a_model_refitted_without_each_crop(monkeypatch):
    monkeypatch.setattr(likeness, "BLOCK", 7)
    vectors, labels = clusters([9, 2, 5, 12], spread=2)
    _, judged = likeness.judge(vectors, labels)
    points = vectors.astype(float) / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)

    def fit(kept):
        means = np.stack([points[kept & (labels == label)].mean(axis=0) for label in range(4)])
        residuals = (points - means[labels])[kept]
        return means, residuals.T @ residuals

    ridge = likeness.SHRINKAGE * fit(labels >= 0)[1].diagonal().mean() * np.eye(24)
    for index, label in enumerate(labels):
        means, scatter = fit(np.arange(len(labels)) != index)
        distances = np.diag(
            (points[index] - means) @ np.linalg.solve(scatter + ridge, (points[index] - means).T)
        ).copy()
        peers = (labels == label).sum() - 1
        assert judged.to_own[index] == pytest.approx(distances[label] * peers / (peers + 1), rel=1e-3)
        distances[label] = np.inf
        assert judged.rival[index] == distances.argmin()


def test_species_of_one_to_three_crops_are_not_suspected_for_that():
    vectors, labels = clusters([200, 200, *[1, 2, 3] * 10])
    labels[0] = 1
    suspects, typical = find_suspects(likeness.judge(vectors, labels)[1], labels)
    assert suspects[0][0] == 0 and 0 not in typical
    assert sum(labels[index] > 1 for index in suspects) <= 1


def test_blatant_mislabels_are_all_queued_even_when_they_are_a_fifth_of_the_crops():
    vectors, labels = clusters([100] * 5, spread=0.5)
    labels[::5] = (labels[::5] + 1 + np.arange(100) % 4) % 5
    assert set(find_suspects(likeness.judge(vectors, labels)[1], labels)[0]) == set(range(0, 500, 5))


def test_blurred_small_and_mislabelled_crops_are_flagged_by_crop_and_stay_in_the_dataset(collection, tmp_path):
    (collection.root / "pipeline.toml").write_text(CHECK_SPECIES)
    collection.sql("UPDATE crops SET x1 = 40, y1 = 30 WHERE sample_id = ?", collection.id("Danaus3"))
    photos = {
        (species, f"{species}{seed}"): draw_photo(species, seed)[0]
        for species in (MONARCH, WHITE)
        for seed in range(20, 28)
    }
    photos[ADMIRAL, "soft"] = draw_photo(ADMIRAL, 50)[0].filter(ImageFilter.GaussianBlur(5))
    photos[WHITE, "wrong"] = draw_photo(MONARCH, 50)[0]
    add_photos(collection, tmp_path / "more", photos)

    crops, ids = collection.manifest("crops"), list(map(collection.id, ["Danaus3", "soft", "wrong"]))
    assert [list(flags) for flags in crops.loc[ids, "flags"]] == [
        ["too small"],
        ["blurred"],
        ["probably another species"],
    ]
    assert crops.loc[ids[2], "suggested_species"] == MONARCH
    assert crops.loc[ids, "queued"].all() and crops.queued.sum() == 8
    assert set(ids) <= set(collection.dataset().index)


def test_without_the_weights_the_dataset_is_built_with_one_notice(collection, monkeypatch, capsys, tmp_path):
    def no_weights(*_):
        raise pipeline.UserError("No weights.")

    (collection.root / "pipeline.toml").write_text(CHECK_SPECIES)
    monkeypatch.setattr("pipeline.embeddings.embed_crops", no_weights)
    crop(workspace=collection.root)
    assert len(collection.dataset()) == 13
    assert capsys.readouterr().err.count("Species were not checked") == 1
    pipeline.review(workspace=collection.root, export=tmp_path / "queue.csv")
    assert "Species were not checked" in capsys.readouterr().err


def test_with_nothing_changed_triage_and_status_import_nothing_heavy(collection):
    script = f"""
import sys
from pipeline.reviewing import status, triage
from pipeline.workspace import open_workspace
with open_workspace({str(collection.root)!r}) as ws:
    triage.triage(ws)
    print(status.review_status(ws.catalog).reasons, {{"numpy", "PIL", "torch", "fiftyone"}} & set(sys.modules))"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "{'label conflict': 1, 'no box': 1, 'not an adult': 1, 'doubtful box': 2} set()\n"


def test_spot_checks_estimate_the_error_and_are_not_drawn_again_once_decided(collection):
    (collection.root / "pipeline.toml").write_text("[review]\nspot_checks = 0.4\n")
    crop(workspace=collection.root)
    checks = collection.sql("SELECT sample_id, species FROM crop_state WHERE flags = 'spot check'")
    with collection.step() as step:
        step.change(Change(checks[0]["sample_id"], "reject"))
        step.change(Change(checks[1]["sample_id"], "accept", WHITE if checks[1]["species"] != WHITE else MONARCH))
        for check in checks[2:]:
            step.change(Change(check["sample_id"], "accept", box=(0, 0, 300, 300)))
        step.change(Change(collection.id("Danaus0"), "reject"))  # flagged, so no sample of the rest
    crop(workspace=collection.root)
    with open_workspace(collection.root) as ws:
        status = review_status(ws.catalog)
    assert "spot check" not in status.reasons
    assert "about 40.0% (95% interval 11.8% to 76.9%; 2 wrong in 5 spot checks)" in status.lines()[1]


@pytest.mark.parametrize(("checked", "wrong"), [(1, 0), (40, 0), (300, 7), (3, 3)])
def test_the_interval_is_wilsons(checked, wrong):
    error = RemainingError.from_checks(checked, wrong)
    expected = binomtest(wrong, checked).proportion_ci(method="wilson")
    assert (error.low, error.high) == pytest.approx(tuple(expected), abs=1e-4)


def test_on_real_crops_nine_swaps_in_ten_are_in_a_tenth_of_the_crops_and_rarity_is_no_reason(
    shared, tmp_path, monkeypatch
):
    prepare(shared / "photos" / "longtail", tmp_path)
    with open_workspace(tmp_path) as ws:
        rarest, rest = flagged_by_rarity(ws)
        assert rarest <= 2 * rest
        monkeypatch.setattr(species_check, "SIGNIFICANT_BITS", 4)
        for seed, all_fitted_up_to in (100, 4096), (101, 4096), (102, 0):  # in the last, 8% come after the fit
            monkeypatch.setattr(species_check, "ALL_FITTED_UP_TO", all_fitted_up_to)
            with swapped(ws, seed) as swaps:
                queue, crops = queue_of(ws)
            assert len(queue & swaps) >= 0.9 * len(swaps) > 130
            assert len(queue) <= 0.1 * crops
