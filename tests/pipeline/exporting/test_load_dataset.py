import pytest
import torch
from torch.utils.data import DataLoader

import pipeline
from pipeline import UserError
from pipeline.workspace import exclusive
from tests.pipeline.exporting.kit import add_photo, noise


def test_spawned_workers_give_batches_with_a_label_at_every_rank(original):
    dataset = pipeline.load_dataset("test", workspace=original.root, side=32)
    images, labels = next(iter(DataLoader(dataset, len(dataset), num_workers=1, multiprocessing_context="spawn")))
    rows = [row for row in original.rows if row["split"] == "test"]
    assert (images.shape, images.dtype) == ((len(rows), 3, 32, 32), torch.float32) and 0.8 < images.max() <= 1
    assert dataset.sample_ids == [row["sample_id"] for row in rows]
    assert list(labels) == ["order", "suborder", "infraorder", "family", "subfamily", "genus", "species"]
    for rank, numbers in labels.items():
        assert [None if n == -100 else dataset.classes[rank][n] for n in numbers.tolist()] == [
            row[rank] for row in rows
        ]


def test_splits_share_their_classes_and_a_transform_gets_the_crop(original):
    train = pipeline.load_dataset(workspace=original.root, transform=lambda image: image.size)
    assert train.classes == pipeline.load_dataset("validation", workspace=original.root).classes
    assert train.classes["species"] == ["Aglais io", "Pieris rapae", "Vanessa cardui"]
    assert train[train.targets.tolist().index(0)][0] == (72, 96)
    with pytest.raises(UserError, match="train, val or test"):
        pipeline.load_dataset("all", workspace=original.root)


def test_it_is_up_to_date_unless_a_release_is_named_and_then_needs_no_lock(root):
    size = pipeline.release("v1", workspace=root).splits["train"]
    add_photo(root, "Danaus plexippus", noise("monarch"))
    assert len(pipeline.load_dataset(workspace=root, release="v1")) == size
    assert len(pipeline.load_dataset(workspace=root)) == size + 1
    with exclusive(root):
        assert len(pipeline.load_dataset(workspace=root)) == size + 1
