"""Reading and adding to the answers file, which several tabs and several servers may share."""

import codecs
import io
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock

from visualgebra.errors import DataError, VisualgebraError
from visualgebra.labels.readers import answers
from visualgebra.labels.readers.answers import HEADER, NEVER, Answer
from visualgebra.storage.atomic import write_atomically
from visualgebra.tables.delimited import table_from_lines
from visualgebra.tables.table import Table
from visualgebra.workspace.places import file_stamp

_TAIL = 1 << 16  # bytes at the file's end, in which a row that was cut short is looked for


class Conflict(VisualgebraError):
    """A change that was meant for a state which no longer holds."""


class AnswerLog:
    """The answers file at `path`, which is made at the first answer. Its writers take turns by the file `lock`."""

    def __init__(self, path: Path, lock: Path) -> None:
        self.path, self._writers, self._threads = path, FileLock(lock, timeout=10), threading.RLock()
        self._stamp: object = None
        self._bytes = b""
        self._table: Table | None = None  # as it was when the whole file was last read
        self._answers: list[Answer] = []
        self.answers()

    def stamp(self) -> object:
        """Return a value that changes with the file."""
        return file_stamp(self.path)

    def answers(self) -> list[Answer]:
        """Return every row, the earliest first. The file is read only if another program has changed it."""
        with self._threads:
            if (stamp := self.stamp()) != self._stamp:
                self._take(self.path.read_bytes() if self.path.is_file() else b"", stamp)
            return self._answers

    def _take(self, content: bytes, stamp: object) -> None:
        """Take in the `content` that the file had at a `stamp`. If it has only grown, only new rows are parsed."""
        if (added := self._added_in(content)) is not None:
            self._answers = self._answers + added
        else:
            table = self._read()
            self._answers, self._table = answers.answers_in(table) if table else [], table
        # A row that another server added meanwhile would else be taken for a new one, and be read twice.
        self._bytes, self._stamp = content if self.stamp() == stamp else b"", stamp

    @property
    def _newest(self) -> datetime:
        return self._answers[-1].time if self._answers else NEVER

    @property
    def _layout(self) -> tuple[Sequence[str], str]:
        return (self._table.names, self._table.separator or ",") if self._table else (HEADER, ",")

    @property
    def _is_utf8(self) -> bool:
        return self._table is None or self._table.encoding.lower() in ("utf-8", "utf-8-sig")

    def _added_in(self, content: bytes) -> list[Answer] | None:
        """Return the answers that a file's new `content` has at its end, or None if anything else has changed."""
        old = self._bytes
        if not (self._is_utf8 and old.endswith(b"\n") and content.startswith(old) and content.endswith(b"\n")):
            return None
        text = (answers.header_row(*self._layout) + content[len(old) :]).decode(errors="surrogateescape")
        try:
            table = table_from_lines(self.path, io.StringIO(text, newline=""), self._layout[1])
            table.lines = table.lines + old.count(b"\n") - 1
            added = answers.answers_in(table, self._newest)
        except DataError:  # reading the whole file names the line
            return None
        return added if added and added[0].time >= self._newest else None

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

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep every other writer away, so that what was read still holds when an answer is added."""
        with self._threads, self._writers:
            yield

    def add(self, new: Sequence[Answer]) -> list[Answer]:
        """Add some answers at the present time, and return them with their lines, once they are on the disk."""
        with self.writing():
            count = len(self.answers())
            if self._table and not answers.is_as_written(self.path):
                self._require_unicode(new)
            # A spreadsheet's own encoding may lack a new name's letters.
            if answers.lacks_column(self._layout[0], new) or not self._is_utf8:
                self._rewrite({})
            time = max(datetime.now(UTC), self._newest + timedelta(microseconds=1))  # even if a clock was set back
            rows = answers.answer_rows((each._replace(time=time) for each in new), *self._layout)
            self._append(rows)
            if (stamp := file_stamp(self.path)) and stamp[0] == len(self._bytes) + len(rows):
                self._take(self._bytes + rows, stamp)
            if len(saved := self.answers()[count:]) < len(new):
                raise DataError(f"the answer was added to {self.path}, but cannot be read back")
            return saved[len(saved) - len(new) :]

    def record_contents(self, content_of: Callable[[Answer], str]) -> None:
        """Give each row the content that `content_of` says it should have. A file that is right is not touched."""
        with self.writing():
            wanted = ((each, content_of(each)) for each in self.answers())
            if changes := {each.line: content for each, content in wanted if content != each.content}:
                self._rewrite(changes)

    def _require_unicode(self, new: Sequence[Answer]) -> None:
        for image in (each.image for each in new if re.search("[\udc80-\udcff]", each.image)):
            raise DataError(f"the name {image!r} is not Unicode, and cannot be added to {self.path}: rename the photo")

    def _rewrite(self, contents: dict[int, str]) -> None:
        assert self._table is not None
        old, is_ours = self.path.read_bytes(), answers.is_as_written(self.path)
        whole = answers.without_cut_row(old, self._table.names) if is_ours else old
        text = whole.decode(self._table.encoding, "surrogateescape")
        new = answers.upgraded(self.path, text.removeprefix("\ufeff"), self._table, contents)
        mark = b"" if is_ours else codecs.BOM_UTF8  # by which a spreadsheet knows the encoding
        write_atomically(self.path.resolve(), lambda file: file.write(mark + new))
        self._stamp = None
        self.answers()

    def _append(self, rows: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b", buffering=0) as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
            tail = file.read()
            if answers.is_as_written(self.path):
                tail = answers.without_cut_row(tail, self._layout[0])
                file.truncate(start + len(tail))
            lead = b"" if tail else answers.header_row()
            if tail and not tail.endswith(b"\n"):
                lead = b"\n"
            try:
                if file.write(lead + rows) < len(lead + rows):
                    raise OSError(f"there is no room left for {self.path}")
                os.fsync(file.fileno())
            except OSError:
                file.truncate(start + len(tail))
                raise
