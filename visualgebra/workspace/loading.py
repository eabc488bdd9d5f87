"""Embedding and fitting in the background, with something to search from the first images on."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from visualgebra.errors import DataError, VisualgebraError, log, muted
from visualgebra.index.index import Index
from visualgebra.workspace.refitting import Loaded
from visualgebra.workspace.workspace import Workspace

_GROWTH, _PAUSE = 1.1, 2.0  # a part of the index is copied anew once it has grown so much, and so many seconds later
_LARGEST_PART = 30_000  # images: a part is held in memory


class Progress(NamedTuple):
    """How far the loading is."""

    phase: str  # "working", "ready" or "failed"
    message: str = ""
    done: int = 0
    total: int = 0


class _Stopped(Exception):
    pass


class Loader:
    """Loads a workspace in a thread. `loaded` is as much of it as can be searched so far."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.loaded: Loaded | None = None
        self.progress = Progress("working", "Looking through the folder")
        self._thread = threading.Thread()
        self._stopping = False
        self._fitted_on, self._copied_at = 0, 0.0

    def start(self) -> None:
        """Start loading, or start again after a failure."""
        if not self._thread.is_alive() and self.progress.phase != "ready":
            self.progress = Progress("working", "Looking through the folder")
            self._thread = threading.Thread(target=self._load, name="visualgebra loader", daemon=True)
            self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the work to end, and return whether it has."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop(self) -> None:
        """End the embedding after the present batch."""
        self._stopping = True

    def _load(self) -> None:
        workspace = self.workspace
        try:
            workspace.open_index(self._embedded)
            self.progress = Progress("working", "Learning from the labels" if workspace.learns else "Loading the model")
            self.loaded = workspace.loaded
            self.progress = Progress("ready")
        except _Stopped:
            return
        except (VisualgebraError, OSError) as error:
            log.error("error: %s", error)
            self.progress = Progress("failed", str(error))
        except Exception as error:
            self.progress = Progress("failed", f"{type(error).__name__}: {error}. The terminal has the details.")
            raise

    def _embedded(self, done: int, total: int, partial: Callable[[], Index | None]) -> None:
        if self._stopping:
            raise _Stopped
        message = "Embedding" if done else "Loading the backbone, which the first run must download"
        self.progress = Progress("working", message, done, total)
        size = len(self.loaded.index) if self.loaded else 0
        due = _GROWTH * size < done < total and size < _LARGEST_PART and time.monotonic() > self._copied_at + _PAUSE
        if due and (index := partial()) is not None:
            self.loaded = self._for_part(index)
            self._copied_at = time.monotonic()

    def _for_part(self, index: Index) -> Loaded | None:
        """Return a part of the index with a model, which is fitted at each doubling. That adds up to one whole fit."""
        workspace, last = self.workspace, self.loaded
        if last is not None and len(index) < 2 * self._fitted_on:
            return replace(last, index=index)
        self._fitted_on = len(index)
        quiet = muted.set(True)  # most labels have no image yet
        try:
            for labels in (workspace.labels, None):
                try:
                    if labels is not None:
                        labels.align(index.ids)
                    if workspace.options.model is not None:
                        return Loaded(index, workspace.algebra, labels, is_saved=True)
                    return Loaded(index, workspace.draft(index, labels), labels)
                except DataError:
                    continue
        finally:
            muted.reset(quiet)
        return None
