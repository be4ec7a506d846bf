import pytest
from PIL import Image

import pipeline
from pipeline.drawing import draw_photo
from pipeline.reviewing.decisions import Change
from pipeline.stages.crop import crop
from tests.pipeline.reviewing.kit import ADMIRAL, MONARCH, WHITE


def test_each_kind_of_decision_reaches_the_next_dataset(collection):
    ids = {name: collection.id(name) for name in ("Danaus0", "Danaus3", "Danaus4", "Pieris1", "Pieris2")}
    before = collection.dataset()
    with collection.step() as step:
        step.change(Change(ids["Danaus0"], "accept"))
        step.change(Change(ids["Danaus3"], "reject"))
        step.change(Change(ids["Danaus4"], "unidentifiable"))
        step.change(Change(ids["Pieris1"], "accept", ADMIRAL))
    after = collection.dataset()
    assert set(after.index) - set(before.index) == {ids["Danaus0"], ids["Pieris1"]}
    assert set(before.index) - set(after.index) == {ids["Danaus3"], ids["Danaus4"]}
    assert list(after.loc[ids["Pieris1"], ["species", "genus"]]) == [ADMIRAL, "Vanessa"]

    with collection.step() as step:
        step.change(Change(ids["Pieris2"], sex="female", life_stage="adult"))
    assert list(collection.dataset().loc[ids["Pieris2"], ["sex", "life_stage"]]) == ["female", "adult"]


def test_setting_the_life_stage_does_not_accept_a_pending_crop(collection):
    with collection.step() as step:
        step.change(Change(collection.id("Danaus1"), life_stage="larva"))
    state = collection.crop("Danaus1")
    assert (state["status"], state["queued"], state["decision"], state["life_stage"]) == ("pending", 1, None, "larva")


def test_undo_walks_back_one_decision_at_a_time_and_only_appends(collection):
    sample_id, original = collection.id("Danaus0"), collection.crop("Danaus0")
    states = []
    for said in {"box": (40, 30, 240, 200)}, {"action": "accept", "given_name": WHITE}, {"action": "reject"}:
        states.append(collection.crop("Danaus0"))
        with collection.step() as step:
            step.change(Change(sample_id, **said))
    log = collection.sql("SELECT * FROM decisions")
    for state in [*reversed(states), original]:
        with collection.step() as step:
            step.undo(sample_id)
        assert collection.crop("Danaus0") == state
    assert collection.sql("SELECT * FROM decisions")[:3] == log
    assert {(row["decided_by"], row["decided_at"][-6:]) for row in log} == {("ann", "+00:00")}


def test_a_moved_box_is_cut_again_under_the_same_sample_id(collection):
    sample_id = collection.id("Danaus3")
    old_path = collection.dataset().loc[sample_id, "path"]
    with collection.step() as step:
        step.change(Change(sample_id, box=(100, 100, 200, 200)))
    row = collection.dataset().loc[sample_id]
    assert (row.x0, row.y0, row.x1, row.y1) == (100, 100, 200, 200)
    assert Image.open(collection.root / row.path).size == (120, 120)
    assert (collection.root / old_path).exists()  # a run may have trained on it


def test_a_drawn_box_is_the_species_that_its_neighbour_was_changed_to(collection):
    with collection.step() as step:
        step.change(Change(collection.id("Danaus0"), "accept", WHITE))
        drawn = step.draw(collection.id("Danaus0"), (0, 0, 90, 90))
        in_conflict = step.draw(collection.id("Pieris1"), (0, 0, 90, 90))
    dataset = collection.dataset()
    assert dataset.loc[drawn, "species"] == WHITE
    assert in_conflict not in dataset.index


def test_decisions_survive_a_better_copy_another_detector_and_a_new_margin(collection, tmp_path):
    with collection.step() as step:
        step.change(Change(collection.id("Danaus3"), "accept", ADMIRAL, box=(10, 20, 300, 250)))
        step.change(Change(collection.id("Danaus4"), "reject"))
    (tmp_path / "more" / MONARCH).mkdir(parents=True)
    for seed in 3, 4:
        draw_photo(MONARCH, seed)[0].resize((800, 640)).save(tmp_path / "more" / MONARCH / f"larger{seed}.png")
    pipeline.ingest(tmp_path / "more", workspace=collection.root)
    collection.sql("UPDATE crops SET search = 'another detector'")
    assert crop(workspace=collection.root, margin=0.2).searched == {"whole": 16}  # all but the two

    dataset = collection.dataset()
    assert list(dataset.loc[collection.id("Danaus3"), ["species", "x0", "y1"]]) == [ADMIRAL, 10, 250]
    assert not {collection.photo_id(name) for name in ("Danaus4", "larger3", "larger4")} & set(dataset.photo_id)


def test_a_decision_holds_for_the_box_that_was_seen_if_a_detector_has_replaced_it(collection):
    sample_id, seen = collection.id("Danaus0"), collection.box("Danaus0")
    collection.sql("UPDATE crops SET x0 = 300 WHERE sample_id = ?", sample_id)
    with collection.step() as step:
        step.change(Change(sample_id, "accept", seen=seen))
    assert collection.box("Danaus0") == seen


def test_not_a_duplicate_keeps_both_photos_in_one_split_and_can_be_undone(collection):
    pair = [collection.photo_id("Danaus2"), collection.photo_id("smaller")]
    with collection.step() as separated:
        separated.separate(pair[1:])
    assert collection.dataset().set_index("photo_id").loc[pair, "group_id"].nunique() == 1
    with collection.step() as step:
        step.undo_step(separated.number)
    assert collection.dataset().photo_id.isin(pair).sum() == 1


def test_the_detector_can_tell_no_animal_from_an_animal_that_is_of_no_use(collection):
    verdicts = {"Danaus0": "reject", "Pieris0": "unidentifiable", "Pieris1": "reject", "Danaus1": "accept"}
    with collection.step() as step:
        for name, action in verdicts.items():
            step.change(Change(collection.id(name), action))
    assert [collection.crop(name)["shows_animal"] for name in verdicts] == [0, 1, None, 1]


def test_a_step_that_fails_leaves_nothing_of_itself(collection):
    with pytest.raises(pipeline.UserError, match="cropped again"), collection.step() as step:
        step.change(Change(collection.id("Danaus0"), "reject"))
        step.change(Change("no-such-crop", "reject"))
    assert not collection.sql("SELECT * FROM decisions")
