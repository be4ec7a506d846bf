import shutil

import pandas as pd
import pytest
from PIL import ExifTags, Image

import pipeline
from detector.boxes import TEACHER_NAME, Box
from detector.card import read_card
from detector.teacher import Teacher
from pipeline.cropping.jobs import Job, list_jobs, spread_over_species
from pipeline.cropping.lessons import workspace_lessons
from pipeline.drawing import PATTERNS, draw_meadow, draw_photo
from pipeline.images import open_image
from pipeline.settings.crop import CropSettings
from pipeline.workspace import open_workspace

MONARCH, WHITE = "Danaus plexippus", "Pieris rapae"


def ingest(folder, photos):
    """`photos` maps 'species/name' to an image or a file. Returns the workspace."""
    for name, photo in photos.items():
        path = folder / "photos" / f"{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(path, quality=92) if isinstance(photo, Image.Image) else shutil.copyfile(photo, path)
    pipeline.ingest(folder / "photos", workspace=folder / "dataset")
    return folder / "dataset"


def crops_of(root):
    crops, photos = (pd.read_parquet(root / f"manifests/{name}.parquet") for name in ("crops", "photos"))
    names = photos.set_index("photo_id").source_ref.str.extract(r"([^/\\]+)\.jpg$")[0]
    return crops.assign(name=crops.photo_id.map(names)).set_index("name")


def side_by_side(*photos):
    wide = Image.new("RGB", (400 * len(photos), 320))
    for index, photo in enumerate(photos):
        wide.paste(photo, (400 * index, 0))
    return wide


@pytest.fixture(scope="module")
def cropped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crop")
    photos = {f"{MONARCH}/{seed}": draw_photo(MONARCH, seed)[0] for seed in range(6)}
    photos[f"{MONARCH}/pair"] = side_by_side(draw_photo(WHITE, 50)[0], draw_photo(MONARCH, 50)[0])
    photos[f"{MONARCH}/meadow"] = draw_meadow(1)
    tag = Image.Exif()
    tag[ExifTags.Base.Orientation] = 6
    (folder / "photos" / MONARCH).mkdir(parents=True)
    draw_photo(MONARCH, 60)[0].rotate(90, expand=True).save(folder / "photos" / MONARCH / "turned.jpg", exif=tag)
    root = ingest(folder, photos)
    return root, pipeline.crop(workspace=root)


@pytest.fixture
def root(cropped, tmp_path):
    return shutil.copytree(cropped[0], tmp_path / "dataset")


def test_with_few_photos_the_teachers_boxes_stand_and_it_says_so(cropped):
    root, result = cropped
    assert result.searched[TEACHER_NAME] == 9 and "teacher's boxes stand" in result.summary()
    assert set(crops_of(root).detector) == {TEACHER_NAME}
    assert crops_of(root).loc["meadow"].status == "pending"


def test_a_box_is_in_upright_pixels_and_its_crop_has_the_margin(root):
    row = crops_of(root).loc["turned"]
    box = Box(row.x0, row.y0, row.x1, row.y1)
    assert box.iou(Box(*draw_photo(MONARCH, 60)[1])) > 0.7
    assert box.width < open_image(root / row.path).width <= 1.2 * box.width + 1


def test_of_two_species_in_a_photo_only_the_named_one_is_accepted(root):
    pair = crops_of(root).loc["pair"].sort_values("x0")
    assert pair.status.tolist() == ["pending", "accepted"]
    assert list(pair.iloc[0]["flags"]) == ["several animals"]


def test_a_new_margin_cuts_again_without_searching_and_keeps_the_old_files(root):
    before = crops_of(root)
    assert not pipeline.crop(workspace=root, margin=0).searched
    after = crops_of(root)
    assert after[["sample_id", "x0", "y1"]].equals(before[["sample_id", "x0", "y1"]])
    assert [open_image(root / path).width for path in after.path] == (after.x1 - after.x0).tolist()
    assert all((root / path).exists() for path in before.path)


def test_only_new_photos_are_searched(root, tmp_path):
    ingest(tmp_path, {f"{WHITE}/new": draw_photo(WHITE, 1)[0]})
    assert pipeline.crop(workspace=root).searched == {TEACHER_NAME: 1}


def test_only_finished_photos_are_left_out_of_the_jobs_to_do(root):
    with open_workspace(root) as ws:
        gone, waiting, other = (row[0] for row in ws.catalog.execute("SELECT DISTINCT photo_id FROM crops LIMIT 3"))
        ws.catalog.execute("DELETE FROM crops WHERE photo_id = ?", [gone])
        ws.catalog.execute("UPDATE crops SET next_step = 'compare' WHERE photo_id = ?", [waiting])
        ws.catalog.execute("UPDATE crops SET search = 'whole' WHERE photo_id = ?", [other])
        everything = list_jobs(ws.catalog, CropSettings(), "auto")
        expected = [job for job in everything if job.photo_id in (gone, waiting, other)]
        assert list_jobs(ws.catalog, CropSettings(), "auto", finished=False) == expected
        assert len(list_jobs(ws.catalog, CropSettings(target="moth"), "auto", finished=False)) == len(everything) == 9


def test_a_reviewed_box_outlasts_other_settings_and_teaches_the_next_detector(root, tmp_path):
    before = crops_of(root)
    decisions = {"0": "accept", "1": "reject", "meadow": "reject"}
    rows = "".join(f"{before.sample_id[name]},{decision}\n" for name, decision in decisions.items())
    (tmp_path / "decisions.csv").write_text(f"sample_id,decision\n{rows}")
    pipeline.review(workspace=root, import_from=tmp_path / "decisions.csv")
    assert pipeline.crop(workspace=root, whole=True).searched == {"whole": 6}
    after = crops_of(root)
    assert after.loc["0", ["x0", "x1", "detector"]].equals(before.loc["0", ["x0", "x1", "detector"]])
    assert after.loc["pair", ["x0", "x1", "detector"]].tolist() == [0, 800, "whole"]
    with open_workspace(root) as opened:
        lessons = workspace_lessons(opened, list_jobs(opened.catalog, CropSettings(), ""))
    boxes = {name: len(lessons[after.photo_id[name]].boxes) for name in ("0", "meadow", "pair", "2")}
    assert boxes == {"0": 1, "meadow": 0, "pair": 2, "2": 1}


def test_an_interrupted_crop_goes_on_to_the_same_result(cropped, tmp_path, monkeypatch):
    pipeline.ingest(cropped[0].parent / "photos", workspace=tmp_path)
    real, calls = Teacher._detect, []

    def detect(teacher, views):
        calls.extend(views)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return real(teacher, views)

    monkeypatch.setenv("PIPELINE_DEVICE", "cpu")
    monkeypatch.setattr(Teacher, "_detect", detect)
    with pytest.raises(KeyboardInterrupt):
        pipeline.crop(workspace=tmp_path)
    assert pipeline.crop(workspace=tmp_path).searched[TEACHER_NAME] < 9
    columns = ["sample_id", "status", "x0", "y1"]
    assert crops_of(tmp_path)[columns].equals(crops_of(cropped[0])[columns])


def test_with_enough_photos_crop_teaches_a_detector_and_a_weak_one_is_not_trusted(tmp_path, monkeypatch):
    root = ingest(tmp_path, {f"{name}/{seed}": draw_photo(name, seed)[0] for name in PATTERNS for seed in range(5)})
    (root / "pipeline.toml").write_text("[detector]\nteach_from = 30\nsample = 20\nepochs = 1")
    result = pipeline.crop(workspace=root)
    (student,) = (name for name in result.searched if name.startswith("faster-rcnn"))
    assert (result.searched[TEACHER_NAME], result.searched[student]) == (20, 10)
    assert (root / "detector/faster-rcnn.safetensors").exists()
    accepted = crops_of(root).query("status == 'accepted'")
    assert len(accepted) == 30
    for row in accepted.itertuples():
        assert Box(row.x0, row.y0, row.x1, row.y1).iou(Box(*draw_photo(row.species, int(row.Index))[1])) > 0.5


def test_a_sample_takes_the_species_in_turn():
    jobs = [Job(str(n), "", (1, 1), species, "", None, "", False, False) for n, species in enumerate("aaaaaabbc")]
    assert sorted(job.species for job in spread_over_species(jobs, 5)) == list("aabbc")
    assert sorted(job.species for job in spread_over_species(jobs[2:], 3, chosen=jobs[:2])) == list("bbc")


@pytest.mark.parametrize(("options", "message"), [({"detector": "gone"}, "no detector"), ({"margin": 3}, "margin")])
def test_a_mistaken_option_is_refused_and_not_remembered(root, options, message):
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.crop(workspace=root, **options)
    assert not pipeline.crop(workspace=root).searched


def test_a_box_file_alone_can_teach_a_detector_for_a_stated_target(tmp_path, command):
    rows = ["file,x0,y0,x1,y1"]
    for seed in range(20):
        photo, box = draw_photo(MONARCH, seed)
        photo.save(tmp_path / f"{seed}.jpg")
        rows.append(f"{seed}.jpg,{','.join(map(str, box))}")
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    with pytest.raises(pipeline.UserError, match="--target"):
        pipeline.train_detector(workspace=tmp_path / "dataset", boxes=tmp_path / "boxes.csv")
    done = command("detector", "train", "--boxes", "boxes.csv", "--target", "moth", "--epochs", "1")
    assert done.returncode == 0, done.stderr
    assert read_card(tmp_path / "dataset/detector/faster-rcnn.safetensors").targets == ["moth"]
    scores = pipeline.evaluate_detector(tmp_path / "boxes.csv", workspace=tmp_path / "dataset")
    assert (scores.photos, scores.left_out) == (2, 18)


def test_too_few_boxes_for_a_detector_is_a_clear_error(root):
    with pytest.raises(pipeline.UserError, match="at least 20"):
        pipeline.train_detector(workspace=root)


def test_real_adults_and_beetles_are_accepted_but_young_stages_and_scenery_wait(shared, tmp_path):
    folder = shared / "photos"
    kinds = pd.read_csv(folder / "guide-kinds.csv").groupby("kind").file
    photos = {
        f"{file.split('/')[0]}/{kind}{index}": folder / "guide" / file
        for kind in ("adult", "immature")
        for index, file in enumerate(kinds.get_group(kind)[:4])
    }
    beetles = sorted((folder / "ladybirds/Coccinella septempunctata").iterdir())[:2]
    photos |= {f"Coccinella septempunctata/beetle{index}": file for index, file in enumerate(beetles)}
    photos |= {f"{WHITE}/scenery{index}": file for index, file in enumerate(sorted(folder.glob("scenery/*"))[:2])}
    root = ingest(tmp_path, photos)
    pipeline.crop(workspace=root)
    accepted = crops_of(root).query("status == 'accepted'").index
    assert set(accepted) == {"adult0", "adult1", "adult2", "adult3", "beetle0", "beetle1"}

    pipeline.crop(workspace=root, larvae=True)
    assert any(name.startswith("immature") for name in crops_of(root).query("status == 'accepted'").index)
