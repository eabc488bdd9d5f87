"""Embedding and fitting in the background, with something to search from the first images on.

The folder is then watched, so that new, moved and deleted photos are picked up.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from visualgebra.backbones.images import Listing
from visualgebra.errors import DataError, VisualgebraError, log, muted
from visualgebra.index.ignoring import list_photos
from visualgebra.index.index import Index
from visualgebra.workspace.audits import AuditStore
from visualgebra.workspace.snapshot import Snapshot
from visualgebra.workspace.workspace import Workspace

_GROWTH, _PAUSE = 1.1, 2.0  # a part of the index is copied anew once it has grown so much, and so many seconds later
_LARGEST_PART = 30_000  # images: a part is held in memory
_REST = 20  # after a look at the folder, the next one waits this many times as long as it took


class Progress(NamedTuple):
    """How far the loading is."""

    phase: str  # "working", "ready" or "failed"
    message: str = ""
    done: int = 0
    total: int = 0


class _Stopped(Exception):
    pass


class Loader:
    """Loads a workspace in a thread. `snapshot` is as much of it as can be searched, and `loads` counts its changes."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.snapshot: Snapshot | None = None
        self.loads = 0
        self.progress = Progress("working", "Looking through the folder")
        self._thread, self._starting = threading.Thread(), threading.Lock()
        self._stopping = False
        self._fitted_on, self._copied_at = 0, 0.0
        self._listing: Listing | None = None  # of the folder, when it was last loaded
        self._next_look = 0.0

    def start(self) -> None:
        """Start loading, or start again after a failure."""
        if self.progress.phase != "ready":
            self._run(self._load)

    def watch(self) -> None:
        """Look at the folder in the background, if that is due, and load it again if its photos have changed."""
        if self.progress.phase == "ready" and self._listing is not None and time.monotonic() > self._next_look:
            self._run(self._load_if_changed)

    def _run(self, work: Callable[[], None]) -> None:
        with self._starting:
            if not self._thread.is_alive() and not self._stopping:
                if self.progress.phase == "failed":
                    self.progress = Progress("working", "Looking through the folder")
                self._thread = threading.Thread(target=work, name="visualgebra loader", daemon=True)
                self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the work to end, and return whether it has."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop(self) -> None:
        """End the embedding after the present batch."""
        self._stopping = True

    def _look(self) -> Listing | None:
        """Return the folder's photos, or None if it holds embeddings or cannot be reached just now."""
        options, start, listing = self.workspace.options, time.monotonic(), None
        if self.workspace.source == "photos":
            with suppress(DataError):
                listing = list_photos(options.folder, options.ignore or ())
        self._next_look = time.monotonic() + _REST * (time.monotonic() - start)
        return listing

    def _load_if_changed(self) -> None:
        if (listing := self._look()) and self._listing and listing.files != self._listing.files:
            self.progress = Progress("working", "The folder has changed")
            self._load()

    def _publish(self, snapshot: Snapshot | None) -> None:
        self.snapshot = snapshot
        self.loads += 1

    def _load(self) -> None:
        workspace = self.workspace
        try:
            if self._listing is not None:
                workspace.reopen()
            self._listing = self._look()
            workspace.open_index(self._embedded)
            self.progress = Progress("working", "Learning from the labels" if workspace.learns else "Loading the model")
            snapshot = workspace.snapshot
            self._record_contents(snapshot)
            self._publish(snapshot)
            self.progress = Progress("ready")
        except _Stopped:
            return
        except (VisualgebraError, OSError) as error:
            log.error("error: %s", error)
            self.progress = Progress("failed", str(error))
        except Exception as error:
            self.progress = Progress("failed", f"{type(error).__name__}: {error}. The terminal has the details.")
            raise

    def _record_contents(self, snapshot: Snapshot) -> None:
        """Record the checksums by which the folder, its answers and its audits are found again after a move."""
        workspace, places = self.workspace, self.workspace.places
        assert places is not None
        try:
            places.claim(workspace.options.folder, snapshot.index)
            workspace.answers.record_contents(snapshot)
            AuditStore(places).record_contents(snapshot)
        except OSError as error:
            log.warning("note: answers and audits may not follow a photo that is moved: %s", error)

    def _embedded(self, done: int, total: int, partial: Callable[[], Index | None]) -> None:
        if self._stopping:
            raise _Stopped
        message = "Embedding" if done else "Loading the image model, which the first run must download"
        self.progress = Progress("working", message, done, total)
        if self.snapshot is not None and self.snapshot.is_whole:
            return  # the folder as it was serves until the new one is ready
        size = len(self.snapshot.index) if self.snapshot else 0
        due = _GROWTH * size < done < total and size < _LARGEST_PART and time.monotonic() > self._copied_at + _PAUSE
        if due and (index := partial()) is not None:
            self._publish(self._for_part(index))
            self._copied_at = time.monotonic()

    def _for_part(self, index: Index) -> Snapshot | None:
        """Return a part of the index with a model, which is fitted at each doubling. That adds up to one whole fit."""
        workspace, last = self.workspace, self.snapshot
        if last is not None and len(index) < 2 * self._fitted_on:
            return replace(last, index=index)
        self._fitted_on = len(index)
        quiet = muted.set(True)  # most labels have no image yet
        try:
            for labels in (workspace.file_labels, None):
                try:
                    if labels is not None:
                        labels.align(index.ids)
                    return workspace.snapshot_of_part(index, labels)
                except DataError:
                    continue
        finally:
            muted.reset(quiet)
        return None
