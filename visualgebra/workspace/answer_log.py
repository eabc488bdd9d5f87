"""Adding to the answers file, which several tabs and several servers may share."""

import os
import re
import threading
from pathlib import Path

from filelock import FileLock

from visualgebra.errors import DataError, VisualgebraError
from visualgebra.labels.readers import answers
from visualgebra.labels.readers.answers import HEADER, Answer, Answers
from visualgebra.language.names import normalize_name
from visualgebra.storage.atomic import write_atomically
from visualgebra.tables.table import Table
from visualgebra.workspace.places import file_stamp


class Conflict(VisualgebraError):
    """A change that was meant for a state which no longer holds."""


class AnswerLog:
    """The file is made at the first answer. `lock` is the file that its writers take turns by."""

    def __init__(self, path: Path, lock: Path) -> None:
        self.path, self._writers, self._threads = path, FileLock(lock, timeout=10), threading.RLock()
        self._stamp: object = None
        self._rows: Table | None = None
        self._latest: Answers = {}
        self.latest()

    def stamp(self) -> object:
        return file_stamp(self.path)

    def latest(self) -> Answers:
        """Return the latest answer about each image and concept. It is the same object until the file changes."""
        with self._threads:
            if (stamp := self.stamp()) != self._stamp:
                rows = self._read()
                self._latest, self._rows, self._stamp = answers.latest_in(rows) if rows else {}, rows, stamp
            return self._latest

    def _read(self) -> Table | None:
        if not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size):
            return None
        rows = answers.read_rows(self.path) if self.path.is_file() else None
        if rows is None or not answers.matches(rows) or rows.separator in (None, " "):
            raise DataError(
                f"{self.path} is not an answers file, which is CSV with the columns {', '.join(HEADER)}: "
                "name a new file with --answers, and give this one with --labels"
            )
        return rows

    def add(
        self, image: str, concept: str, value: bool | None, asked: str, *, replaces: int | None = None
    ) -> tuple[Answer, Answer | None]:
        """The answer, once it is on disk, and the one before it. With `replaces`, that one must be on this line."""
        key = image, normalize_name(concept)
        with self._threads, self._writers:
            before = self.latest().get(key)
            if replaces is not None and (before is None or before.line != replaces):
                raise Conflict("That was answered again in another tab, and the later answer stands.")
            if self._rows and not answers.is_as_written(self.path):
                self._prepare_saved_again(self._rows.encoding, image)
            self._append(answers.answer_row(image, concept, value, asked, after=self._rows))
            if (saved := self.latest().get(key)) is None:
                raise DataError(f"the answer about {image!r} was added to {self.path}, but cannot be read back")
            return saved, before

    def _prepare_saved_again(self, encoding: str, image: str) -> None:
        """Turn a file that a spreadsheet saved into UTF-8, since its own encoding may lack a new name's letters."""
        if re.search("[\udc80-\udcff]", image):
            raise DataError(f"the name {image!r} is not Unicode, and cannot be added to {self.path}: rename the photo")
        if encoding.lower() not in ("utf-8", "utf-8-sig"):
            text = self.path.read_bytes().decode(encoding).removeprefix("\ufeff")
            write_atomically(self.path.resolve(), lambda file: file.write(text.encode("utf-8-sig")))

    def _append(self, row: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b", buffering=0) as file:
            file.seek(0)
            old = file.read()
            if answers.is_as_written(self.path):
                old = answers.without_cut_row(old)
                file.truncate(len(old))
            lead = b"" if old else ",".join(HEADER).encode() + b"\n"
            if old and not old.endswith(b"\n"):
                lead = b"\n"
            try:
                if file.write(lead + row) < len(lead + row):
                    raise OSError(f"there is no room left for {self.path}")
                os.fsync(file.fileno())
            except OSError:
                file.truncate(len(old))
                raise
