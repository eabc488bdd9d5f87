"""The saved queries: a file of `name: query` lines, as `tag` reads it. Its comments and order are kept."""

import threading
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError, QueryError
from visualgebra.language.expression import Expression, Query, as_expression
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.rules import expand, read_rules, split_rule
from visualgebra.storage.atomic import write_atomically
from visualgebra.workspace.places import file_stamp


class NamedQueries:
    """Each change reads the file anew and touches one line, so that two tabs keep each other's."""

    def __init__(self, path: Path, lock: Path) -> None:
        self.path, self._writers, self._threads = path, FileLock(lock, timeout=10), threading.Lock()
        self._lines()

    def stamp(self) -> object:
        return file_stamp(self.path)

    def _lines(self) -> list[str]:
        lines = read_lines(self.path) if self.path.exists() else []
        for number, line in lines:
            if not (line.startswith("#") or split_rule(line)[0]):
                raise DataError(f"{self.path}, line {number}: expected 'name: query'")
        return [line for _, line in lines]

    def queries(self) -> dict[str, str]:
        return _rules(self._lines())

    def expand(self, query: str, lexicon: Lexicon) -> Query:
        """The text itself where it names no saved query, so that an error can point into it."""
        named = _written_out(self.queries(), lexicon)
        expanded = expand(query, named, lexicon)
        return query if expanded == expand(query, {}, lexicon) else expanded

    def save(self, name: str, query: str, lexicon: Lexicon, check: Callable[[Query], object]) -> None:
        name, line = name.strip(), f"{name.strip()}: {' '.join(query.splitlines()).strip()}"
        if not name.isprintable() or name.startswith("#") or split_rule(line)[0] != name or not name:
            raise QueryError("A name cannot be empty, hold a colon or start with #.")
        if lexicon.is_name(name):
            raise QueryError(f"{name!r} is a concept already: choose another name.")
        with self._threads, self._writers:
            lines = self._lines()
            if normalize_name(name) in map(normalize_name, ["id", *_rules(lines)]):
                raise QueryError(f"The name {name!r} is taken: choose another, or delete that query first.")
            check(_written_out(_rules([*lines, line]), lexicon)[normalize_name(name)])
            self._write([*lines, line])

    def delete(self, name: str, lexicon: Lexicon) -> None:
        """Refused while another query uses the name, which would quietly become a plain word."""
        with self._threads, self._writers:
            lines = self._lines()
            rest = [line for line in lines if line.startswith("#") or split_rule(line)[0] != name]
            before, after = (_written_out(_rules(each), lexicon) for each in (lines, rest))
            if users := [other for other, query in after.items() if query != before[other]]:
                raise QueryError(f"{users[0]!r} uses {name!r}: delete that one first.")
            self._write(rest)

    def _write(self, lines: list[str]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(f"{line}\n" for line in lines)
        encoding = "utf-8" if text.isascii() else "utf-8-sig"  # its mark leaves no doubt, however short the file
        write_atomically(self.path.resolve(), lambda file: file.write(text.encode(encoding)))


def _rules(lines: list[str]) -> dict[str, str]:
    return dict(split_rule(line) for line in lines if not line.startswith("#"))


def _written_out(rules: dict[str, str], lexicon: Lexicon) -> dict[str, Expression]:
    found = read_rules(rules, as_expression, lexicon) if rules else {}
    return {normalize_name(name): rule.query for name, rule in found.items()}
