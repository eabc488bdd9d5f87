"""The server's state: a workspace that loads in the background, and the rankings that pages are scrolling."""

from __future__ import annotations

import secrets
from contextlib import AbstractContextManager

from visualgebra.errors import VisualgebraError
from visualgebra.web.rankings import Rankings
from visualgebra.workspace.loading import Loader
from visualgebra.workspace.refitting import Loaded, Taught
from visualgebra.workspace.workspace import Workspace


class Workbench:
    """Serves a `workspace`, which must have places for answers and named queries."""

    def __init__(self, workspace: Workspace) -> None:
        assert workspace.places is not None
        assert workspace.answers is not None
        assert workspace.named is not None
        self.workspace, self.places, self.log, self.named = (
            workspace,
            workspace.places,
            workspace.answers,
            workspace.named,
        )
        self.run = secrets.token_hex(4)
        self.loader = Loader(workspace)
        self.rankings = Rankings()

    @property
    def loaded(self) -> Loaded:
        """As much of the index as is embedded, with its model."""
        if (loaded := self.loader.loaded) is None:
            raise VisualgebraError("No image is ready yet.")
        return loaded

    @property
    def version(self) -> str:
        """A text that changes whenever a search could give something else."""
        loaded = self.loader.loaded
        return str((self.run, loaded and (len(loaded.index), id(loaded.algebra)), self.log.stamp(), self.named.stamp()))

    def taught(self) -> AbstractContextManager[Taught]:
        """Hold the model with every answer, for one request at a time."""
        return self.workspace.taught(self.loaded)
