"""One person's review: carries clicks and edits to the catalog, and the outcome back to the App."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from pymongo import UpdateOne

from pipeline.reviewing.app.edits import Editor
from pipeline.reviewing.app.mirror import Item, Mirror
from pipeline.reviewing.decisions import deciding
from pipeline.reviewing.queue import Selection
from pipeline.reviewing.species import SpeciesNames, add_species
from pipeline.workspace import open_workspace
from taxonomy.errors import UserError


class Desk:
    """Safe to call from any of the server's threads."""

    current: ClassVar["Desk"]  # for the plugin, whose objects FiftyOne makes

    def __init__(self, root: Path, selection: Selection, reviewer: str, notify: Callable[[str], None]) -> None:
        self.root, self._reviewer, self._notify = root, reviewer, cache(notify)  # each notice once
        self._lock = threading.RLock()
        self._read_at: dict[Any, Any] = {}
        self._steps: list[int] = []
        with open_workspace(root, lock=False) as workspace:
            self.names = SpeciesNames(workspace.catalog)
            self.mirror = Mirror(workspace, selection)
        Desk.current = self

    def close(self) -> None:
        self.collect_edits()
        self.mirror.dataset.delete()

    def items(self, document_ids: Iterable[str]) -> list[Item]:
        return list({item.rank: item for key in document_ids if (item := self.mirror.item_of(key))}.values())

    def decide(self, said: Iterable[tuple[Item, dict[str, Any]]]) -> int:
        """Returns the number of rows that it added to the log."""
        with self._editing() as editor:
            for item, fields in said:
                editor.say(item, **fields)
        return editor.step.changed

    def add_species(self, name: str) -> None:
        with open_workspace(self.root, lock=False) as workspace:
            add_species(workspace, name)
            self.names = SpeciesNames(workspace.catalog)

    def undo_last(self) -> int:
        """Takes back this review's last step that still stands."""
        with self._lock:
            with self._editing() as editor:
                while self._steps and not editor.step.changed:
                    editor.step.undo_step(self._steps.pop())
            return editor.step.changed

    def collect_edits(self) -> None:
        """Saves the tags and boxes that have changed. A tag that has become a decision is taken off its crop."""
        documents = self.mirror.documents
        with self._lock:
            touched = documents.find({"last_modified_at": {"$gt": self.mirror.built_at}}, ["last_modified_at"])
            edited = [stub["_id"] for stub in touched if self._read_at.get(stub["_id"]) != stub["last_modified_at"]]
            if not edited:
                return
            spent, read_at = [], {}
            with self._editing() as editor:
                for document in documents.find({"_id": {"$in": edited}}):
                    read_at[document["_id"]] = document["last_modified_at"]
                    try:
                        if (item := self.mirror.item_of(document["_id"])) and (tags := editor.read(item, document)):
                            spent.append(UpdateOne({"_id": document["_id"]}, {"$pullAll": {"tags": tags}}))
                    except UserError as error:
                        self._notify(str(error))
            self._read_at |= read_at
            if spent:
                documents.bulk_write(spent)

    @contextmanager
    def _editing(self) -> Iterator[Editor]:
        with self._lock, open_workspace(self.root, lock=False) as workspace:
            with deciding(workspace, self._reviewer) as step:
                yield (editor := Editor(workspace, self.mirror, step, self._notify))
            if step.undoable:
                self._steps.append(step.number)
            self.mirror.refresh(workspace, step.photo_ids, editor.drawn)
