"""Whole photos and their boxes, as COCO's object detection files."""

import json
import shutil
import tempfile
from typing import Any

from manifests.splitting.model import SPLITS
from pipeline.exporting.formats.writer import Row, Writer
from pipeline.sources import licenses

IDS_PER_SPLIT = 100_000_000  # so that splits can be merged


class Coco(Writer):
    whole_photos = True

    def start(self) -> None:
        (self.folder / "images" / self.split).mkdir(parents=True)
        (self.folder / "annotations").mkdir(exist_ok=True)
        path = self.folder / "annotations" / f"instances_{self.split}.json"
        self._file = self.enter_context(path.open("w", encoding="ascii"))
        self._boxes = self.enter_context(tempfile.TemporaryFile("w+", encoding="ascii", dir=self.folder))  # noqa: SIM115
        self._licenses: dict[str, int] = {}
        self._first_id = self._image_id = self._box_id = SPLITS.index(self.split) * IDS_PER_SPLIT
        self._file.write('{"images": [')
        self.callback(self._finish)

    def add(self, row: Row, image: bytes) -> str:
        path = f"images/{self.split}/{row['photo_id'][:20]}.jpg"
        if image:
            (self.folder / path).write_bytes(image)
            self._image_id += 1
            self._file.write(self._item(self._image_id, self._image(row, path.rpartition("/")[2])))
        width, height = row["x1"] - row["x0"], row["y1"] - row["y0"]
        self._box_id += 1
        box = {
            "image_id": self._image_id,
            "category_id": row["class_index"] + 1,  # detectors keep 0 for the background
            "bbox": [row["x0"], row["y0"], width, height],
            "area": width * height,
            "iscrowd": 0,
            **{key: row[key] for key in ("sample_id", "sex", "life_stage")},
        }
        self._boxes.write(self._item(self._box_id, box))
        return path

    def _image(self, row: Row, name: str) -> dict[str, Any]:
        license = self._licenses.setdefault(row["license"] or licenses.UNKNOWN, len(self._licenses) + 1)
        facts = {key: row[key] for key in ("width", "height", "photo_id", "group_id", "source_ref", "attribution")}
        return {"file_name": name, "license": license, **facts}

    def _item(self, number: int, fields: dict[str, Any]) -> str:
        return ("\n" if number == self._first_id + 1 else ",\n") + json.dumps({"id": number, **fields})

    def _finish(self) -> None:
        self._file.write('\n],\n"annotations": [')
        self._boxes.seek(0)
        shutil.copyfileobj(self._boxes, self._file)
        rest = {
            "categories": [
                {"id": one.number + 1, "name": one.species, "supercategory": one.lineage.family or ""}
                | one.lineage._asdict()
                for one in self.classes
            ],
            "licenses": [
                {"id": number, "name": name, "url": licenses.deed(name) or ""}
                for name, number in self._licenses.items()
            ],
            "info": {"description": f"The {self.split} split. See README.md for its terms."},
        }
        self._file.write(f"\n],\n{json.dumps(rest)[1:]}\n")

    @classmethod
    def usage(cls, split: str) -> str:
        return (
            "from torchvision.datasets import CocoDetection\n\n"
            f'image, boxes = CocoDetection("images/{split}", "annotations/instances_{split}.json")[0]\n'
            'class_index = boxes[0]["category_id"] - 1'
        )
