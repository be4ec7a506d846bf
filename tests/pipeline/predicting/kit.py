"""Two small trained workspaces, a stand-in for a Faster R-CNN, and a server to talk to."""

import io
import queue
import threading
from contextlib import contextmanager

from PIL import ExifTags, Image

import pipeline
from detector.boxes import Box, Find
from pipeline.drawing import draw_photo
from pipeline.reviewing.decisions import Change, deciding
from pipeline.workspace import open_workspace

MONARCH, WHITE, BLUE = SPECIES = "Danaus plexippus", "Pieris rapae", "Polyommatus icarus"
CREDIT = "<b>Ann</b> & Bo"
MARGIN = 0.15
TRAINING = '[train]\nbackbone = "mobilenetv3_small_100.lamb_in1k"\nside = 64\nepochs = 8\nbatch_size = 6\n'


def train_workspace(folder, boxed):
    """Only the monarchs' licence allows sharing. With `boxed`, the photos are scenes and review gave the boxes."""
    root, boxes = folder / "dataset", {}
    for species in SPECIES:
        (own := folder / "photos" / species).mkdir(parents=True)
        for seed in range(10):
            photo, boxes[str(own / f"{seed}.jpg")] = draw_photo(species, seed)
            crop = photo.crop(boxes[str(own / f"{seed}.jpg")])
            (photo if boxed else crop).save(own / f"{seed}.jpg", exif=gps_tags())
        terms = {MONARCH: "CC-BY-4.0", WHITE: "CC-BY-ND-4.0"}.get(species)
        pipeline.ingest(own, species=species, license=terms, credit=CREDIT, workspace=root)
    (root / "pipeline.toml").write_text(TRAINING)
    pipeline.crop(workspace=root, whole=True, margin=MARGIN)
    with open_workspace(root) as ws, deciding(ws, "ann") as step:
        crops = ws.catalog.execute("SELECT sample_id, source_ref FROM crops JOIN records USING (photo_id)").fetchall()
        for sample_id, file in crops if boxed else ():
            step.change(Change(sample_id, "accept", box=boxes[file]))
    pipeline.train(workspace=root, name="small")
    return root


class SureOfEverything:
    """Answers as an overconfident Faster R-CNN does: 0.999 for whatever is in `box`."""

    name, side, further_score = "faster-rcnn-test", 320, 0.7

    def __init__(self, box):
        self.box = box

    def detect(self, views):
        return [[Find(Box(*self.box), 0.999, self.name)] for _ in views]


def gps_tags(orientation=1):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (51.0, 30.0, 12.0)}
    return tags


def jpeg(image, orientation=1):
    """As a phone writes it, with its place."""
    image.save(file := io.BytesIO(), "JPEG", quality=92, exif=gps_tags(orientation))
    return file.getvalue()


def has_tags(contents):
    return bool(Image.open(io.BytesIO(contents)).getexif())


def new_crop(species, seed=100):
    photo, box = draw_photo(species, seed)
    return photo.crop(box)


def pair():
    """A monarch left of a blue, and their boxes."""
    (left, one), (right, other) = draw_photo(MONARCH, 50), draw_photo(BLUE, 50)
    both = Image.new("RGB", (800, 320))
    both.paste(left)
    both.paste(right, (400, 0))
    return both, [Box(*one), Box(other[0] + 400, other[1], other[2] + 400, other[3])]


@contextmanager
def serving(**options):
    """Yields the link of a server on loopback."""
    links, done = queue.Queue(), threading.Event()

    def run():
        try:
            pipeline.serve(port=0, meanwhile=lambda link: (links.put(link), done.wait()), **options)
        finally:
            links.put(None)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        link = links.get()
        assert link, "the server did not start"
        yield link
    finally:
        done.set()
        thread.join()
