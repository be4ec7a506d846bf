"""What each argument of `ingest` is: a folder, an archive, a table of URLs, a dataset, a checklist or a name."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from manifests.catalog import Catalog
from pipeline.console import warn
from pipeline.settings import validated
from pipeline.settings.ingest import Description, IngestSettings
from pipeline.sources.archive import DESCRIPTOR
from pipeline.sources.facts import HEADINGS
from pipeline.sources.folder import storable
from pipeline.sources.published import is_published
from pipeline.sources.url_table import photo_columns, url_column
from pipeline.sources.walking import PHOTO_SUFFIXES
from pipeline.workspace import CATALOG_FILE, Workspace
from taxonomy.checklists import read_checklist
from taxonomy.errors import UserError
from taxonomy.genera import genus_lineage
from taxonomy.names import parse_name
from taxonomy.tables import read_table

DEFAULT_CHECKLIST = "species.txt"
HOW_TO_START = f"""Nothing to ingest yet. Start with one of these:
  pipeline ingest "Vanessa cardui" "Pieris rapae"   Latin names, from iNaturalist and GBIF
  pipeline ingest checklist.csv                     a list of names ({DEFAULT_CHECKLIST} is read unasked)
  pipeline ingest my-photos/                        a folder per species
  pipeline ingest urls.csv                          a table of URL and species, or a Darwin Core Archive"""


@dataclass(frozen=True)
class Input:
    kind: Literal["name", "checklist", "folder", "table", "archive", "published"]
    location: str  # an absolute path, or the name

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def key(self) -> str:
        return storable(self.location)

    @property
    def is_list_of_names(self) -> bool:
        return self.kind in ("name", "checklist")


@dataclass(frozen=True)
class Plan:
    """How one input is to be taken."""

    description: Description
    settings: IngestSettings
    options: str  # those that are remembered for this input alone, as JSON


def classify(argument: str | os.PathLike[str], workspace: Path) -> Input:
    text = os.fspath(argument)
    if not text.strip():
        raise UserError("An input is empty. Give a folder, a file or a Latin name.")
    if re.match(r"\w+://", text):
        raise UserError("An input cannot be a web address. Download the file and give its path.")
    path = Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111 (folds '..' but keeps links' names)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on too long a name)
        _refuse_workspace(path, workspace)
        return Input("archive" if (path / DESCRIPTOR).is_file() else "folder", str(path))
    if os.path.isfile(path):  # noqa: PTH113
        return Input(_kind_of_file(path), str(path))
    name, close = parse_name(text), _similar_path(path)
    is_path = not isinstance(argument, str) or re.search(r"[/\\]|\.[A-Za-z]\w{1,6}$", text)
    # A genus that is not in the table must be written as a genus is, unlike most folders' names.
    mistyped = close and not (name and text.startswith(name.binomial))
    if name and not is_path and (genus_lineage(name.genus) or not (name.doubtful or mistyped)):
        return Input("name", " ".join(text.split()))
    if close:
        raise UserError(f"There is no file or folder '{text}'. Did you mean '{Path(text).with_name(close)}'?")
    if is_path:
        raise UserError(f"There is no file or folder '{text}' (looked for {path}).")
    raise UserError(
        f"'{text}' is neither a file or folder here nor a species' Latin name. "
        'Write each name as genus and epithet, in quotes of its own: "Vanessa cardui" "Aglais io".'
    )


def earlier_inputs(catalog: Catalog, workspace: Path) -> list[Input]:
    """What a bare `ingest` works on."""
    inputs = []
    rows = catalog.mapping("SELECT location, is_name FROM inputs ORDER BY location")
    for location, is_name in rows.items():
        if is_name:
            inputs.append(Input("name", location))
        elif Path(location).exists():
            inputs.append(classify(Path(location), workspace))
        else:
            warn(f"{location} is no longer there. The photos that came from it stay.")
    return inputs if rows else [default_checklist(workspace)]


def names_asked_for(catalog: Catalog, workspace: Path) -> set[str] | None:
    """Those that the remembered names and checklists list today. None if an input cannot be read just now."""
    names = set()
    try:
        for location, is_name in catalog.mapping("SELECT location, is_name FROM inputs").items():
            if is_name:
                names.add(location)
            elif classify(Path(location), workspace).kind == "checklist":
                names.update(entry.name for entry in read_checklist(Path(location)))
    except (UserError, OSError):
        return None
    return names


def default_checklist(workspace: Path) -> Input:
    if not Path(DEFAULT_CHECKLIST).is_file():
        raise UserError(HOW_TO_START)
    return classify(DEFAULT_CHECKLIST, workspace)


def plan(ws: Workspace, source: Input, own: Mapping[str, Any], shared: Mapping[str, Any]) -> Plan:
    """Lays this command's options over those that the input was last given. `shared` hold for the whole workspace."""
    earlier = json.loads(ws.catalog.value("SELECT options FROM inputs WHERE location = ?", [source.key]) or "{}")
    merged = earlier | {key: value for key, value in own.items() if value is not None}
    merged = {key: value for key, value in merged.items() if value != ""}
    scope = {key: merged.pop(key) for key in list(merged) if key in IngestSettings.model_fields}
    description = validated(Description, {} if source.is_list_of_names else merged)
    settings = ws.settings.resolve(IngestSettings, **shared, **scope)
    options = description.model_dump(exclude_defaults=True) | settings.model_dump(include=set(scope))
    return Plan(description, settings, json.dumps(options, sort_keys=True))


def remember(catalog: Catalog, plans: Mapping[Input, Plan]) -> None:
    catalog.execute_many(
        """INSERT INTO inputs (location, is_name, options) VALUES (?, ?, ?)
           ON CONFLICT DO UPDATE SET options = excluded.options WHERE options != excluded.options""",
        [(source.key, source.kind == "name", plan.options) for source, plan in plans.items()],
    )


def _kind_of_file(path: Path) -> Literal["checklist", "table", "archive", "published"]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return "archive"
    if suffix[1:] in PHOTO_SUFFIXES:
        raise UserError(f"{path} is a single photo. Give the folder that holds the photos.")
    table = read_table(path, HEADINGS)
    if is_published(table):
        return "published"
    if url_column(table) is not None:
        return "table"
    if photo_columns(table):
        raise UserError(
            f"{path} lists photo files, not URLs. Save it as metadata{suffix} in the folder of those photos, "
            "and give that folder."
        )
    return "checklist"


def _refuse_workspace(folder: Path, workspace: Path) -> None:
    real, own = folder.resolve(), workspace.resolve()
    if (
        real == own
        or (folder / CATALOG_FILE).exists()
        or any(map(real.is_relative_to, (own / "photos", own / "crops")))
    ):
        raise UserError(
            f"{folder} is where a workspace keeps its own files, so it cannot be an input. "
            "Give the folder of your photos, and put the workspace elsewhere with -w DIR."
        )


def _similar_path(path: Path) -> str | None:
    try:
        names = {entry.name.lower(): entry.name for entry in path.parent.iterdir()}
    except OSError:
        return None
    return next((names[name] for name in get_close_matches(path.name.lower(), names, n=1, cutoff=0.72)), None)
