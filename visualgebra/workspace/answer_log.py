"""Adding to the answers file, which several tabs and several servers may share."""

import os
import threading
from pathlib import Path

from filelock import FileLock

from visualgebra.errors import DataError, VisualgebraError
from visualgebra.labels.readers.answers import HEADER, Answer, answer_row, is_answers_file, latest_answers
from visualgebra.language.names import normalize_name
from visualgebra.workspace.places import file_stamp

Answers = dict[tuple[str, str], Answer]


class Conflict(VisualgebraError):
    """A change that was meant for a state which no longer holds."""


class AnswerLog:
    """The file is made at the first answer. `lock` is the file that its writers take turns by."""

    def __init__(self, path: Path, lock: Path) -> None:
        if path.exists() and (path.is_dir() or path.stat().st_size) and not is_answers_file(path):
            raise DataError(
                f"{path} is not an answers file, whose first line is {','.join(HEADER)}: "
                "name a new file with --answers, and give this one with --labels"
            )
        self.path, self._writers, self._threads = path, FileLock(lock, timeout=10), threading.RLock()
        self._stamp: object = None
        self._latest: Answers = {}
        self.latest()

    def stamp(self) -> object:
        return file_stamp(self.path)

    def latest(self) -> Answers:
        """The last answer about each image and concept. It is the same object until the file changes."""
        with self._threads:
            if (stamp := self.stamp()) != self._stamp:
                self._latest, self._stamp = latest_answers(self.path) if stamp else {}, stamp
            return self._latest

    def add(
        self, image: str, concept: str, value: bool | None, asked: str, *, replaces: int | None = None
    ) -> tuple[Answer, Answer | None]:
        """The answer, once it is on disk, and the one before it. With `replaces`, that one must be on this line."""
        key = image, normalize_name(concept)
        with self._threads, self._writers:
            before = self.latest().get(key)
            if replaces is not None and (before is None or before.line != replaces):
                raise Conflict("That was answered again in another tab, and the later answer stands.")
            self._append(answer_row(image, concept, value, asked))
            return self.latest()[key], before

    def _append(self, row: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b", buffering=0) as file:
            file.seek(0)
            old = file.read()
            lead = b"" if old else ",".join(HEADER).encode() + b"\n"
            if old and not old.endswith(b"\n"):  # a row that was cut short must not run into this one
                lead = b'"\n' if old.count(b'"') % 2 else b"\n"
            try:
                if file.write(lead + row) < len(lead + row):
                    raise OSError(f"there is no room left for {self.path}")
                os.fsync(file.fileno())
            except OSError:
                file.truncate(len(old))
                raise
