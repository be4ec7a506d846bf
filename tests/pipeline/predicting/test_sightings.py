import pandas as pd
import pytest
import requests

import pipeline
from pipeline.cropping.jobs import list_jobs
from pipeline.images import open_image
from pipeline.reviewing.decisions import Change, deciding
from pipeline.serving.sightings import AlreadyThere, add_sighting
from pipeline.settings.crop import CropSettings
from pipeline.workspace import open_workspace
from tests.pipeline.predicting.kit import BLUE, MONARCH, WHITE, has_tags, jpeg, new_crop, pair, serving


def manifest(root, name):
    return pd.read_parquet(root / f"manifests/{name}.parquet").set_index("sample_id")


def sight(root, photo, species, box=None):
    with open_workspace(root, lock=False) as ws:
        return add_sighting(ws, photo, box or (0, 0, *open_image(photo).size), species, "visitor", None)


def test_a_sighting_stays_out_of_the_dataset_until_review_accepts_it(root):
    client = requests.Session()
    with serving(workspace=root, whole=True) as link, open_workspace(root):  # as if a stage were running
        entry = client.post(f"{link}api/predict", files={"photo": jpeg(new_crop(MONARCH))}).json()
        url = f"{link}api/history/{entry['id']}/sighting"
        assert requests.post(url, json={"species": MONARCH}).status_code == 404  # another visitor
        assert "Did you mean Pieris rapae" in client.post(url, json={"species": "Pieris rape"}).json()["detail"]
        assert client.post(url, json={"species": MONARCH, "animal": 1}).status_code == 422
        confirmed = client.post(url, json={"species": MONARCH}).json()
        corrected = client.post(url, json={"species": "pieris rapae", "observer": "Cy"}).json()
        assert corrected == confirmed | {"species": WHITE} and corrected["status"] == "pending"
        assert client.get(f"{link}api/history").json()[0]["sightings"] == {"0": WHITE}
        assert pipeline.status(workspace=root).review.reasons["sighting"] == 1
    key = corrected["sample_id"]

    pipeline.crop(workspace=root, margin=0.2)
    pipeline.split(workspace=root)
    crop = manifest(root, "crops").loc[key]
    assert (crop.status, crop.species, list(crop["flags"]), crop.queued) == ("pending", WHITE, ["sighting"], True)
    assert key not in manifest(root, "dataset").index
    assert not has_tags(next(root.glob(f"photos/*/{crop.photo_id}.jpg")).read_bytes())
    with open_workspace(root) as ws:
        jobs = list_jobs(ws.catalog, CropSettings(target="moth"), "another detector")
        assert [job.photo_id for job in jobs if job.done] == [crop.photo_id]
        with deciding(ws, "ann") as step:
            drawn = step.draw(key, (0, 0, 30, 30))  # which says nothing of the species
            step.change(Change(key, "accept"))
    pipeline.split(workspace=root)
    dataset = manifest(root, "dataset")
    assert dataset.loc[key, ["species", "source", "attribution"]].tolist() == [WHITE, "sighting", "Cy"]
    assert drawn not in dataset.index
    assert not pipeline.verify(workspace=root).faults
    with pytest.raises(AlreadyThere, match="reviewed"):
        sight(root, jpeg(new_crop(MONARCH)), BLUE)


def test_two_species_in_one_photo_keep_their_own_names(root):
    photo, boxes = pair()
    keys = [sight(root, jpeg(photo), species, tuple(box)) for species, box in zip((MONARCH, BLUE), boxes, strict=True)]
    pipeline.split(workspace=root)
    assert manifest(root, "crops").loc[keys, ["species", "status"]].to_numpy().tolist() == [
        [MONARCH, "pending"],
        [BLUE, "pending"],
    ]


def test_a_copy_of_a_dataset_photo_does_not_take_its_place(root, of_crops):
    before, original = manifest(root, "dataset"), (of_crops.parent / "photos" / MONARCH / "0.jpg").read_bytes()
    with pytest.raises(AlreadyThere):
        sight(root, original, WHITE)
    photo = open_image(original)
    sight(root, jpeg(photo.resize((photo.width * 2, photo.height * 2))), MONARCH)
    assert pipeline.dedup(workspace=root).duplicates == 1
    pipeline.split(workspace=root)
    pd.testing.assert_frame_equal(manifest(root, "dataset"), before)
