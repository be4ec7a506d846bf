import json

import pytest
from PIL import Image

from pipeline import UserError
from pipeline.box_files.photos import read_boxed_photos

EXPECTED = {"a.jpg": [(0.1, 0.2, 0.5, 0.6)], "b.jpg": []}
COCO = {
    "images": [
        {"id": 1, "file_name": "a.jpg", "width": 400, "height": 200},  # boxed on a copy of twice the size
        {"id": 2, "file_name": "b.jpg"},
    ],
    "categories": [{"id": 5, "name": "butterfly"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 5, "bbox": [40, 40, 160, 80]}],
}
VOC = """<annotation><filename>a.jpg</filename><size><width>200</width><height>100</height></size><object>
<name>butterfly</name><bndbox><xmin>21</xmin><ymin>21</ymin><xmax>100</xmax><ymax>60</ymax></bndbox></object></annotation>"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name, colour in ("a.jpg", "red"), ("b.jpg", "blue"):
        Image.new("RGB", (200, 100), colour).save(tmp_path / "images" / name)

    def write_and_read(path, files, ingested=(), **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        photos = read_boxed_photos(tmp_path / path, None, ingested, **options)
        return {photo.path.name: [tuple(round(corner, 6) for corner in box) for box in photo.boxes] for photo in photos}

    return write_and_read


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("annotations/all.json", {"annotations/all.json": json.dumps(COCO)}),
        ("Annotations", {"Annotations/a.xml": VOC, "Annotations/b.xml": "<annotation/>"}),
        ("labels", {"labels/a.txt": "0 0.3 0.4 0.4 0.4\r\n", "labels/b.txt": "", "labels/classes.txt": "butterfly"}),
        (".", {"labels/a.txt": "0 0.3 0.4 0.4 0.4", "labels/b.txt": ""}),
        ("boxes.csv", {"boxes.csv": "file,x0,y0,x1,y1\nimages/a.jpg,20,20,100,60\nb.jpg,,,,"}),
        ("boxes.csv", {"boxes.csv": "filename,width,height,xmin,ymin,xmax,ymax\na.jpg,200,100,20,20,100,60\nb.jpg"}),
        (
            "boxes.csv",
            {"boxes.csv": "\ufeffMy boxes\n\nImage;X;Y;Width;Height\nC:\\old\\A.JPG;20,0;20;80;40\nb.jpg;;;;"},
        ),
    ],
)
def test_every_format_gives_the_same_boxes(read, path, files):
    assert read(path, files) == EXPECTED


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("b.jpg,20,20,20,60", "b.jpg: a box has no width"),
        ("b.jpg,20,20,900,60", "b.jpg: a box lies outside"),
        ("c.jpg,20,20,90,60", "c.jpg: no such photo"),
    ],
)
def test_an_unusable_photo_is_named_and_the_rest_go_on(read, capsys, row, problem):
    assert list(read("boxes.csv", {"boxes.csv": f"file,x0,y0,x1,y1\na.jpg,20,20,100,60\n{row}"})) == ["a.jpg"]
    assert problem in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("boxes.csv", "file,a,b\na.jpg,1,2", "needs the columns"),
        ("boxes.csv", "file,x0,y0,x1,y1\na.jpg,20,twenty,100,60", "line 2: 'twenty' is not a number"),
        ("boxes.csv", "file,x0,y0,x1,y1\na.jpg,0.1,0.1,0.5,0.5", "look like fractions"),
        ("boxes.csv", "file;x0;y0;x1;y1\na.jpg;1,020;20;100;60", "'1,020' is not a number"),
        ("boxes.json", "[1, 2]", "not a COCO file"),
        ("boxes.xml", "<annotation>", "not a Pascal VOC file"),
        ("boxes.xml", VOC.replace("200</w", "100</w").replace("100</h", "200</h"), "upright it is 200x100"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, name, text, message):
    with pytest.raises(UserError, match=message):
        read(name, {name: text})


def test_a_category_can_be_picked(read):
    files = {"boxes.csv": "file,class,x0,y0,x1,y1\na.jpg,butterfly,20,20,100,60\nb.jpg,flower,20,20,100,60"}
    assert read("boxes.csv", files, categories=["butterfly"]) == EXPECTED
    with pytest.raises(UserError, match="It has: butterfly, flower"):
        read("boxes.csv", files, categories=["moth"])


def test_ingested_photos_are_found_by_their_original_names_and_never_guessed(read, tmp_path, capsys):
    ingested = [
        ("/was/Aglais io/1.jpg", tmp_path / "images/a.jpg"),
        ("/was/Pieris napi/1.jpg", tmp_path / "images/b.jpg"),
    ]
    files = {"boxes.csv": "file,x0,y0,x1,y1\nAglais io/1.jpg,20,20,100,60\n1.jpg,20,20,100,60"}
    assert list(read("boxes.csv", files, ingested)) == ["a.jpg"]
    assert "1.jpg: 2 photos have this name" in capsys.readouterr().err


def test_a_photo_that_is_missing_does_not_borrow_its_namesake_in_another_folder(read, capsys):
    text = "file,x0,y0,x1,y1\na.jpg,20,20,100,60\nimages/b.jpg,20,20,100,60\ngone/b.jpg,0,0,50,50"
    assert list(read("boxes.csv", {"boxes.csv": text})) == ["a.jpg"]
    assert "gone/b.jpg: another entry" in capsys.readouterr().err
