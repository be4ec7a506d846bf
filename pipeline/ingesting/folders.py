"""A folder as an input. If neither it nor the catalog has changed since it was last copied, it is only listed."""

from functools import cached_property
from pathlib import Path

from pipeline.ingesting.copying import copy_folder
from pipeline.settings.ingest import Description, IngestSettings
from pipeline.sources.folder import Folder, describe_folder, storable
from pipeline.sources.record import digest
from pipeline.sources.walking import walk
from pipeline.workspace import Workspace
from taxonomy.checklists import Entry
from taxonomy.lineage import Lineage


class FolderInput:
    def __init__(
        self, ws: Workspace, root: Path, description: Description, settings: IngestSettings, *, refresh: bool
    ) -> None:
        self._ws, self._root, self._description = ws, root, description
        self._settings, self._refresh = settings, refresh
        self._contents = walk(root)
        files = "\0".join([f"{file.relative}\0{file.stamp}" for file in self._contents.photos + self._contents.others])
        told = f"{description.model_dump_json()} {settings.max_bytes} {settings.max_pixels} {self._contents.raw}"
        self._key, self._listing = f"folder.{storable(str(root))}", digest(storable(files), told)
        self._last = {} if refresh else ws.catalog.recall(self._key, {})

    @cached_property
    def folder(self) -> Folder:
        return describe_folder(self._root, self._contents, self._description)

    def entries(self) -> list[Entry]:
        """Raises any mistake in the folder."""
        if not self._is_copied():
            return list(self.folder.entries.values())
        return [Entry(name, Lineage(*lineage), verbatim) for name, lineage, verbatim in self._last["entries"]]

    def copy(self) -> list[str]:
        """Returns notes for the user."""
        if self._is_copied():
            return list(self._last["notes"])
        notes, all_read = copy_folder(self._ws, self.folder, self._settings, refresh=self._refresh)
        notes = self.folder.notes + notes
        entries = [(entry.name, entry.lineage, entry.verbatim) for entry in self.folder.entries.values()]
        last = {"stamp": self._stamp(), "entries": entries, "notes": notes} if all_read else {}
        self._ws.catalog.remember(self._key, last)
        return notes

    def _is_copied(self) -> bool:
        return bool(self._last.get("stamp") == self._stamp())

    def _stamp(self) -> str:
        """Another input, or a repair, can change the records of this folder's files."""
        return self._ws.catalog.stamp(["records", "files"], self._listing)
