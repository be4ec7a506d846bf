"""Release: freezes the dataset under a name, and says what changed since another."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from manifests.changes import Changes, changes_between
from manifests.splitting.model import SPLITS
from pipeline import releases
from pipeline.console import counted, tallied, warn
from pipeline.releases import Release, read_release, release_dataset, release_names
from pipeline.stages.split import current_dataset
from pipeline.stages.split_result import listed
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError

UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class ReleaseResult(Release):
    folder: Path
    new: bool
    since: str | None
    changes: Changes | None

    def summary(self) -> str:
        lines = [f"release: {_described(self)}, {'is now' if self.new else 'was already'} in {self.folder}"]
        if changes := self.changes:
            counts = {
                "added": changes.added,
                "removed": changes.removed,
                **{f"moved from {way}": count for way, count in changes.moved.items()},
                "given another species": changes.relabelled,
                "given other higher ranks": changes.reclassified,
                "cut differently": changes.recropped,
                "given another licence or credit": changes.recredited,
            }
            changed = tallied({what: count for what, count in counts.items() if count})
            lines.append(f"Samples since {self.since}: {changed or 'no change'}.")
            species = {"New species": changes.new_species, "Species no longer there": changes.lost_species}
            lines += [f"{what}: {listed(names, 8)}." for what, names in species.items() if names]
        return "\n  ".join(lines)


@dataclass(frozen=True)
class ReleaseList:
    releases: list[Release]  # the oldest first

    def summary(self) -> str:
        lines = [f"{one.created[:10]}  {_described(one)}" for one in self.releases]
        return "\n  ".join([f"release: {counted(len(lines), 'release')}.", *lines])


def release(name: str, *, workspace: WorkspaceLike = None, since: str | None = None) -> ReleaseResult:
    """Brings the dataset up to date and freezes it. `since` is the release to compare with; by default, the last one.

    A release that exists never changes. With `since`, it is only compared.
    """
    if not releases.NAME.fullmatch(name):
        raise UserError(
            f"'{name}' cannot name a release. Use up to 60 letters and digits, with . _ + or - inside, as in v1.0."
        )
    with open_workspace(workspace) as ws:
        new = name not in release_names(ws.root)
        if not new and since is None and read_release(ws.root, name).sha256 != releases.file_hash(current_dataset(ws)):
            raise UserError(
                f"Release '{name}' exists, and the dataset has changed since. A release never changes: choose another "
                "name. To compare two releases, add --since."
            )
        since = _last_before(ws.root, name) if since is None else since
        earlier = None if since is None else release_dataset(ws.root, since)
        if new:
            _freeze(ws, name)
        dataset = release_dataset(ws.root, name)
        changes = changes_between(earlier, dataset) if earlier else None
        facts = vars(read_release(ws.root, name))
        return ws.report(ReleaseResult(**facts, folder=dataset.parent, new=new, since=since, changes=changes))


def list_releases(*, workspace: WorkspaceLike = None) -> ReleaseList:
    with open_workspace(workspace, lock=False) as ws:
        return ws.report(ReleaseList(_oldest_first(ws.root)))


def _oldest_first(root: Path) -> list[Release]:
    found = []
    for name in release_names(root):
        try:
            release_dataset(root, name)
            found.append(read_release(root, name))
        except UserError as error:  # which must not hold up the others
            warn(str(error))
    return sorted(found, key=lambda one: one.created)


def _last_before(root: Path, name: str) -> str | None:
    names = [*(one.name for one in _oldest_first(root)), name]
    return next(reversed(names[: names.index(name)]), None)


def _freeze(ws: Workspace, name: str) -> None:
    import pyarrow.parquet as pq

    folder, dataset = ws.root / releases.FOLDER / name, current_dataset(ws)
    if clash := [other for other in release_names(ws.root) if other.casefold() == name.casefold()]:
        raise UserError(
            f"Release '{clash[0]}' exists, and many disks cannot tell '{name}' from it. Choose another name."
        )
    unfinished = folder.with_name(UNFINISHED)  # a kill may have left it, with the same two files
    unfinished.mkdir(parents=True, exist_ok=True)
    frozen = shutil.copyfile(dataset, unfinished / releases.DATASET_FILE)
    table = pq.ParquetFile(frozen).read(["species", "split"])
    sizes = Counter(table["split"].to_pylist())
    created, splits = datetime.now(UTC).isoformat(), {split: sizes[split] for split in SPLITS}
    Release(name, releases.file_hash(frozen), created, len(table), len(table["species"].unique()), splits).write(
        unfinished
    )
    unfinished.rename(folder)


def _described(one: Release) -> str:
    size = f"{counted(one.samples, 'crop')} of {one.species:,} species ({tallied(one.splits)})"
    return f"{one.name} (SHA-256 {one.sha256[:12]}), {size}"
