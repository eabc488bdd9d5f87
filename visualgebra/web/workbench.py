"""The server's state: a workspace that loads in the background, and the rankings that pages are scrolling."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from visualgebra.errors import VisualgebraError
from visualgebra.web.rankings import Rankings
from visualgebra.workspace.audits import AuditStore
from visualgebra.workspace.current_answers import CurrentAnswers
from visualgebra.workspace.current_model import CurrentModel
from visualgebra.workspace.loading import Loader
from visualgebra.workspace.snapshot import Snapshot
from visualgebra.workspace.workspace import Workspace

if TYPE_CHECKING:
    from visualgebra.english.reading import Reading
    from visualgebra.search.known import Known
    from visualgebra.search.label_errors import Suspect


class Workbench:
    """Serves a `workspace`, which must have places for answers and named queries.

    `arguments` are those by which a command opens the same folder, labels and model.
    """

    def __init__(self, workspace: Workspace, arguments: Sequence[str] = ()) -> None:
        assert workspace.places is not None
        assert workspace.answers.log is not None
        assert workspace.named is not None
        self.workspace, self.places, self.named = workspace, workspace.places, workspace.named
        self.answers, self.log, self.audits = workspace.answers, workspace.answers.log, AuditStore(workspace.places)
        self.arguments = list(arguments) or [str(workspace.options.folder.absolute())]
        self.run = secrets.token_hex(4)
        self.loader = Loader(workspace)
        self.rankings = Rankings()
        self._checked: tuple[Snapshot, list[Suspect]] | None = None
        self._checking = threading.Lock()

    @property
    def snapshot(self) -> Snapshot:
        """As much of the index as is embedded, with its model."""
        if (snapshot := self.loader.snapshot) is None:
            raise VisualgebraError("No picture is ready yet.")
        return snapshot

    @property
    def version(self) -> str:
        """A text that changes whenever a search could give something else."""
        return str((self.run, self.loader.loads, self.log.stamp(), self.named.stamp()))

    @property
    def folder(self) -> int:
        """A number that changes each time that the whole folder has been loaded. Until then it is 0."""
        return self.loader.loads if self.loader.snapshot and self.loader.snapshot.is_whole else 0

    @property
    def current_answers(self) -> CurrentAnswers:
        """The answers that count now. Unlike `current_model`, this never waits for a refit."""
        return self.answers.current(self.snapshot)

    def current_model(self) -> AbstractContextManager[CurrentModel]:
        """Hold the model with every answer, for one request at a time."""
        return self.workspace.current_model(self.snapshot)

    def known(self, model: CurrentModel) -> Known:
        """Return what reads a query as a model's `compile` does."""
        from visualgebra.search.known import Known

        return Known.of(model.algebra.model_, model.labels, self.workspace.detections)

    def read(self, query: str, model: CurrentModel) -> Reading:
        """Return how a query is read, with the saved ones written out. No image is scored and no word embedded."""
        return self.known(model).read(self.workspace.in_book(query), model.index)

    def suspects(self) -> tuple[Snapshot, list[Suspect]]:
        """Return the whole index, and the labels of the label files that a model contradicts. They are found once."""
        from visualgebra.search.label_errors import find_suspects

        if self.workspace.file_labels is None:
            raise VisualgebraError("There are no labels to check, as the app was started with no label file.")
        with self._checking:
            if not (snapshot := self.snapshot).is_whole:
                raise VisualgebraError("The labels are checked once every picture is embedded.")
            if self._checked is None or self._checked[0] is not snapshot:
                labels = self.workspace.file_labels
                self._checked = snapshot, find_suspects(snapshot.base, snapshot.index, labels, None, boxes=True)
            return self._checked
