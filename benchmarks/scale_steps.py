"""What `benchmarks.scale` times: each step as a command line and as a Python call."""

from dataclasses import dataclass, replace

FORMATS = ("folders", "parquet", "webdataset", "coco")


@dataclass(frozen=True)
class Step:
    """In `command` and `call`, the words in capitals stand for paths. Both get the workspace added."""

    name: str
    command: str | None
    call: str | None
    detects: bool = False  # loads the Faster R-CNN
    check_species: bool = True
    workspace: str = "dataset"
    until: str | None = None


def plain(name):
    return Step(name, name, f"{name}()")


INGEST = Step("ingest", "ingest PHOTOS", "ingest(PHOTOS)")
DEDUP, CROP, SPLIT, STATUS, TRAIN = map(plain, ["dedup", "crop", "split", "status", "train"])
REVIEW = Step("review --export", "review --export OUT/queue.csv", "review(export=OUT + '/queue.csv')")
RUN = Step("run", "run PHOTOS", "run(PHOTOS)")

TEACH = Step(
    "detector train",
    "detector train --boxes LESSONS-boxes-8.csv --photos LESSONS --target butterfly --epochs 8",
    "train_detector(boxes=LESSONS + '-boxes-8.csv', photos=LESSONS, target='butterfly', epochs=8)",
    detects=True,
    workspace="teaching",
)
FIRST = [
    INGEST,
    DEDUP,
    replace(CROP, detects=True, check_species=False),
    replace(REVIEW, name="review --export, with the species check"),
    Step("review --import", "review --import OUT/queue.csv", "review(import_from=OUT + '/queue.csv')"),
    SPLIT,
    TRAIN,
    *map(plain, ["status", "taxonomy", "evaluate", "compare", "report"]),
    Step("release", "release v1", "release('v1')"),
    *(
        Step(
            f"export {kind}",
            f"export --format {kind} --to OUT/{kind} --allow-licenses any",
            f"export('{kind}', to=OUT + '/{kind}', allow_licenses='any')",
        )
        for kind in FORMATS
    ),
    Step("load_dataset", None, "load_dataset()[0]"),
    plain("verify"),
    Step(
        "detector evaluate, 100 photos",
        "detector evaluate UNSEEN-boxes-9.csv --photos UNSEEN --detector DETECTOR",
        "evaluate_detector(UNSEEN + '-boxes-9.csv', photos=UNSEEN, detector=DETECTOR)",
        detects=True,
    ),
    Step("predict, 100 photos", "predict UNSEEN", "predict(UNSEEN)", detects=True),
    Step("export model", "export model --to OUT/model", "export_model(to=OUT + '/model')", detects=True),
    Step("serve, until it answers", "serve --port 0", "serve(port=0)", detects=True, until="Serving "),
]
# Neither says anything new about a large collection.
SMALL_ONLY = [replace(RUN, detects=True, workspace="run"), replace(plain("demo"), workspace="demo")]
IDLE = [INGEST, replace(plain("ingest"), name="ingest, with no input"), DEDUP, CROP, REVIEW, SPLIT, TRAIN, RUN, STATUS]
ADDING = [INGEST, DEDUP, replace(CROP, detects=True), SPLIT, STATUS]
