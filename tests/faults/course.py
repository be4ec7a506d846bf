"""Every stage in turn, undisturbed. Each can then be disturbed from the same start, and must reach the same end."""

import csv
import json
import shutil
import signal
import sqlite3
from contextlib import closing

from pipeline.drawing import draw_photo
from pipeline.images import as_jpeg
from pipeline.repairing.inspection import fault_of
from tests.faults.disturbing import Ending, Running
from tests.faults.kit import SPECIES, draw_folder, files

STAGES = {
    "ingest": ["ingest", "../mes clichés", "--license", "CC0", "--offline"],
    "download": ["ingest", "../liens d'été.csv", "--allow-private-hosts"],
    "dedup": ["dedup"],
    "crop": ["crop", "--whole"],
    "review": ["review", "--import", "../décisions.csv", "--reviewer", "Zoë"],
    "split": ["split", "--seed", "5"],
    "release": ["release", "v1"],
    "export": ["export", "--to", "à partager"],
    "repair": ["verify", "--repair", "--allow-private-hosts"],
}
MODEL_STAGES = {
    "teaching crop": ["crop", "--target", "butterfly"],
    "detector train": ["detector", "train", "--epochs", "2"],
    "detector's crop": ["crop"],
    "train": ["train"],
    "evaluate": ["evaluate"],
    "report": ["report"],
    "predict": ["predict", "../mes clichés/" + SPECIES[0], "--whole", "--output", "réponses.parquet", "--overwrite"],
}
MODEL_SETTINGS = """[detector]
teach_from = 30
epochs = 1
[train]
backbone = "mobilenetv3_small_100.lamb_in1k"
side = 32
epochs = 2
batch_size = 6
"""
WORKSPACE = "jeu de données"
TIMES = {"decided_at", "resolved_at", "asked_at", "searched_at", "started_at", "seconds", "cost", "evaluation"}
UNCOMPARED = ("catalog.sqlite", "cache/", "taxa.parquet", "release.json")  # they hold times, or follow from the tables


class Course:
    """The stages that build a dataset. They load no network."""

    stages = STAGES

    def __init__(self, folder, server, per_species=3):
        self._folder, self.desk = folder, folder / "Bureau de Zoë"
        self.root = self.desk / WORKSPACE
        self.desk.mkdir()
        draw_folder(folder / "mes clichés", per_species)
        server.routes = {
            f"/{number}/{seed}.jpg": as_jpeg(draw_photo(species, seed, (200, 160))[0], 90)
            for number, species in enumerate(SPECIES)
            for seed in range(per_species - 1, 2 * per_species)
        }
        links = [(server.url + path, SPECIES[int(path[1])], "CC0") for path in server.routes]
        _write_table(folder / "liens d'été.csv", ("url", "species", "license"), links)
        self.undisturbed, self._ends = {}, {}
        for stage in self.stages:
            self._prepare(stage)
            shutil.copytree(self.desk, folder / "before" / stage)
            self.undisturbed[stage] = ending = self.start(stage).wait()
            assert ending.code == 0, ending.said
            self._ends[stage] = self._state()

    def rewind(self, stage):
        shutil.rmtree(self.desk)
        shutil.copytree(self._folder / "before" / stage, self.desk)

    def start(self, stage, fault=None, step=None):
        return Running([*self.stages[stage], "-w", WORKSPACE], self.desk, fault, step)

    def check_recovery(self, stage, *endings):
        """A disturbed command ended well, silently or with one message; left no half file; and can be run again.

        Returns what it then said.
        """
        again = Ending(0)
        for ending in endings:
            assert "Traceback" not in ending.said, ending.said
            assert ending.code in (0, 130, -signal.SIGKILL) or "Error: " in ending.said, ending
        if stage != "repair":
            assert not any(fault_of(path) for kind in ("photos", "crops") for path in self.root.glob(f"{kind}/*/[!.]*"))
        if all(ending.code for ending in endings):
            again = self.start(stage).wait()
            if "was cut short" in again.said:
                shutil.rmtree(self.desk / STAGES[stage][-1])
                again = self.start(stage).wait()
            assert again.code == 0 or (stage == "export" and "is not empty" in again.said), again.said
        state, expected = self._state(), self._ends[stage]
        different = [key for key in state.keys() | expected.keys() if state.get(key) != expected.get(key)]
        assert not different, f"After {stage}, these differ from an undisturbed run's: {sorted(different)}"
        return again.said

    def _prepare(self, stage):
        if stage == "review":
            crops = [row["sample_id"] for row in self._state()["crops"]]
            rows = [(crops[0], "reject", ""), (crops[1], "unidentifiable", ""), (crops[2], "accept", "female")]
            _write_table(self._folder / "décisions.csv", ("sample_id", "decision", "sex"), rows)
        elif stage == "repair":
            for path in sorted(self.root.glob("photos/*/*"))[::2] + sorted(self.root.glob("crops/*/*"))[::2]:
                path.unlink()
            shutil.rmtree(self.root / "manifests")

    def _state(self):
        """Every file, and every row of the catalog but its counts of changes."""
        state = {
            path: name
            for path, name in files(self.desk).items()
            if not any(part in path for part in (*UNCOMPARED, "/.", "quotas.sqlite"))
        }
        with closing(sqlite3.connect(self.root / "catalog.sqlite")) as catalog:
            catalog.row_factory = sqlite3.Row
            tables = {name for (name,) in catalog.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
            for table in tables - {"memory", "revisions"}:
                rows = catalog.execute(f"SELECT * FROM {table}")
                state[table] = sorted(({k: v for k, v in dict(row).items() if k not in TIMES} for row in rows), key=str)
        return state


class ModelCourse(Course):
    """The stages that train or run a network, and the report."""

    stages = MODEL_STAGES

    def __init__(self, folder, server):
        super().__init__(folder, server, per_species=11)

    def _prepare(self, stage):
        if stage == "teaching crop":
            for line in STAGES["ingest"], STAGES["dedup"]:
                assert Running([*line, "-w", WORKSPACE], self.desk).wait().code == 0
            (self.root / "pipeline.toml").write_text(MODEL_SETTINGS)

    def _state(self):
        """A run's timings differ each time, so its page and its TensorBoard events are only required to be there."""
        # Killed in its last moment, `detector train` is done twice, and sets the first, equal, result aside.
        own = files(self.root, "detector").get("detector/faster-rcnn.safetensors")
        state = {key: value for key, value in super()._state().items() if not ("/earlier/" in key and value == own)}
        for key in [key for key in state if "/runs/" in key]:
            path = self.desk / key
            if path.suffix in (".json", ".jsonl"):
                records = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
                state[key] = [{k: v for k, v in json.loads(one).items() if k not in TIMES} for one in records]
            elif path.suffix == ".html":
                state[key] = path.read_text().rstrip().endswith("</html>")
            elif path.parent.name == "tensorboard":
                state["tensorboard"] = bool(state.pop(key))
        return state


def _write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
