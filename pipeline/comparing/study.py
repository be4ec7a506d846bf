"""A study file: which models to train, and with which seeds."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictInt, field_validator

from pipeline.settings import validated
from pipeline.settings.section import Section
from pipeline.settings.train import TrainSettings
from taxonomy.errors import UserError

SHIPPED = Path(__file__).parent / "studies"
MOST_RUNS = 1000

Options = dict[str, Any]


class StudyKeys(Section):
    """What a study file holds besides training options."""

    title: str = ""
    seeds: list[Annotated[StrictInt, Field(ge=0, lt=2**32)]] = Field([0], min_length=1)
    methods: list[str] = Field([])
    backbones: list[str] = Field([])
    release: str | None = None
    models: dict[str, Options] = Field({})

    @field_validator("seeds", "methods", "backbones")
    @classmethod
    def _refuse_repeats(cls, values: list[Any]) -> list[Any]:
        if len(set(values)) < len(values):
            raise ValueError("a value is listed twice. Remove one.")
        return values


class _AllKeys(StudyKeys, TrainSettings):
    """Lets a mistyped key at the top of the file be matched against both kinds."""


@dataclass(frozen=True)
class Study:
    path: Path
    title: str
    seeds: list[int]
    release: str | None
    models: dict[str, Options]  # a student's "teacher" is another key

    @property
    def folder(self) -> Path:
        """Where the files that it names are looked for."""
        return Path.cwd() if self.path.parent == SHIPPED else self.path.parent

    def teachers_first(self) -> list[str]:
        teachers = {name: [options["teacher"]] if "teacher" in options else [] for name, options in self.models.items()}
        try:
            return list(TopologicalSorter(teachers).static_order())
        except CycleError as error:
            circle = " teaches ".join(error.args[1])
            raise UserError(f"{self.path}: {circle}. One of them must train without a teacher.") from None

    def without(self, skipped: Sequence[str]) -> "Study":
        """A student goes with its teacher."""
        if unknown := [name for name in skipped if name not in self.models]:
            raise UserError(f"The study has no model '{unknown[0]}' to skip. Its models: {', '.join(self.models)}.")
        gone = set(skipped)
        for name in self.teachers_first():
            if self.models[name].get("teacher") in gone:
                gone.add(name)
        if gone == set(self.models):
            raise UserError("--skip leaves the study with no model.")
        return replace(self, models={name: options for name, options in self.models.items() if name not in gone})


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_study(path: Path, seeds: Sequence[int] = (), epochs: int | None = None, release: str | None = None) -> Study:
    """The arguments override the file. Every option is checked here; networks and weights are not."""
    try:
        contents = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"There is no study file {path}. These are built in: {', '.join(shipped_studies())}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from error
    if "seed" in contents and "seeds" not in contents:
        contents["seeds"] = [contents.pop("seed")]
    contents |= ({"seeds": list(seeds)} if seeds else {}) | ({"release": release} if release else {})
    own = {key: value for key, value in contents.items() if key in StudyKeys.model_fields}
    shared = {key: value for key, value in contents.items() if key not in own}
    validated(_AllKeys, own | {key: shared[key] for key in shared.keys() - TrainSettings.model_fields}, f"{path}: ")
    keys = StudyKeys(**own)
    for single in "method", "backbone":
        if single in shared and getattr(keys, f"{single}s"):
            raise UserError(f"{path} has both '{single}' and '{single}s'. Keep one.")
    count = max(1, len(keys.methods)) * max(1, len(keys.backbones)) if keys.methods or keys.backbones else 0
    if (count := (count + len(keys.models)) * len(keys.seeds)) > MOST_RUNS:
        raise UserError(f"{path} asks for {count:,} runs, and a study can have {MOST_RUNS:,}. Divide it.")
    grid = _grid(keys)
    if twice := grid.keys() & keys.models.keys():
        raise UserError(f"{path}: methods and backbones already give a model '{min(twice)}'. Rename it in [models].")
    overrides = {} if epochs is None else {"epochs": epochs}
    models = {name: shared | options | overrides for name, options in (grid | keys.models).items()}
    if not models:
        raise UserError(f'{path} names no model. Add methods = ["plain", "pln-dpm"], backbones = [...], or [models].')
    for name, options in models.items():
        _check_model(f"{path}, model {name}: ", options, list(models))
    study = Study(path, keys.title or path.stem, keys.seeds, keys.release, models)
    study.teachers_first()
    return study


def _grid(keys: StudyKeys) -> dict[str, Options]:
    """Every method on every backbone, named by whichever of the two vary."""
    axes = {key: values for key, values in (("method", keys.methods), ("backbone", keys.backbones)) if values}
    naming = [key for key, values in axes.items() if len(values) > 1] or list(axes)
    cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return {" ".join(cell[key] for key in naming): cell for cell in cells if cell}


def _check_model(where: str, options: Options, models: list[str]) -> None:
    for key, instead in ("seed", "seeds"), ("seeds", "seeds"), ("release", "release"):
        if key in options:
            raise UserError(f"{where}'{key}' must be the same for all models. Set '{instead}' at the top of the file.")
    if "teacher" in options and options["teacher"] not in models:
        raise UserError(f"{where}the teacher {options['teacher']!r} is none of the study's: {', '.join(models)}.")
    if any(isinstance(value, dict) for value in options.values()):
        raise UserError(f'{where}a name with a dot needs quotes, as in [models."resnet50.a1_in1k"].')
    for key in "backbone", "weights":
        if not isinstance(options.get(key, ""), str):
            raise UserError(f"{where}'{key}' takes one name in quotes. For several networks, use backbones = [...].")
    validated(TrainSettings, options, where)
