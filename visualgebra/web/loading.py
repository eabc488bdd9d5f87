"""Embedding and fitting in the background, with something to search from the first images on."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from visualgebra.errors import DataError, VisualgebraError, log, muted
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.workspace.workspace import Session

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra

_GROWTH, _PAUSE = 1.1, 2.0  # a part of the index is copied anew once it has grown so much, and so many seconds later
_LARGEST_PART = 30_000  # images: a part is held in memory


@dataclass(frozen=True, eq=False)
class Loaded:
    """An index, whole or in part, with the model and the labels from before any answer."""

    index: Index
    algebra: Algebra
    labels: Labels | None

    @cached_property
    def rows(self) -> dict[str, int]:
        return {image: row for row, image in enumerate(self.index.ids)}


class Progress(NamedTuple):
    phase: str  # "working", "ready" or "failed"
    message: str = ""
    done: int = 0
    total: int = 0


class _Stopped(Exception):
    pass


class Loader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.loaded: Loaded | None = None
        self.progress = Progress("working", "Looking through the folder")
        self._thread = threading.Thread()
        self._stopping = False
        self._fitted_on, self._copied_at = 0, 0.0
        session.on_progress = self._embedded

    def start(self) -> None:
        """Also starts again after a failure."""
        if not self._thread.is_alive() and self.progress.phase != "ready":
            self.progress = Progress("working", "Looking through the folder")
            self._thread = threading.Thread(target=self._load, name="visualgebra loader", daemon=True)
            self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether the work has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop(self) -> None:
        self._stopping = True

    def _load(self) -> None:
        session = self.session
        try:
            index = session.index
            self.progress = Progress("working", "Learning from the labels" if session.learns else "Loading the model")
            described = session.learns or session.options.model or index.fingerprint.reads_text
            algebra = session.algebra if described else self._draft(index, session.labels)
            self.loaded = Loaded(index, algebra, session.known)
            self.progress = Progress("ready")
        except _Stopped:
            return
        except (VisualgebraError, OSError) as error:
            log.error("error: %s", error)
            self.progress = Progress("failed", str(error))
        except Exception as error:
            self.progress = Progress("failed", f"{type(error).__name__}: {error}. The terminal has the details.")
            raise

    def _draft(self, index: Index, labels: Labels | None) -> Algebra:
        """Not cached. With no labels and no words it knows no concept, and all are taught on the page."""
        nothing = None if index.fingerprint.reads_text else Labels([], [])
        return self.session.unfitted(cached=False).fit(index, labels or nothing)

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
        """It fits again at each doubling, so that all these fits cost no more than one on the whole."""
        session, last = self.session, self.loaded
        if last is not None and len(index) < 2 * self._fitted_on:
            return Loaded(index, last.algebra, last.labels)
        self._fitted_on = len(index)
        quiet = muted.set(True)  # most labels have no image yet
        try:
            for labels in (session.labels, None):
                try:
                    if labels is not None:
                        labels.align(index.ids)
                    if session.options.model is not None:
                        return Loaded(index, session.algebra, labels)
                    return Loaded(index, self._draft(index, labels), labels)
                except DataError:
                    continue
        finally:
            muted.reset(quiet)
        return None
