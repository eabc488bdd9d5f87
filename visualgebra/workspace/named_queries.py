"""The saved queries: editing the file of a rule book. Its comments and order are kept."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from visualgebra.common.textfiles import read_lines
from visualgebra.english.parsing import parse_english
from visualgebra.english.reading import InBook, bind, parsed
from visualgebra.errors import DataError, QueryError
from visualgebra.language.expression import Query
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import known_noun
from visualgebra.language.spelling import is_word
from visualgebra.logic.book import ASSUME, Book, Line
from visualgebra.logic.rules import THRESHOLD, Rules, split_rule
from visualgebra.storage.atomic import write_atomically
from visualgebra.workspace.places import file_stamp


class NamedQueries:
    """The queries that are saved in the file `path`. Its writers take turns by the file `lock`.

    Each change reads the file anew and touches one query, so that two tabs keep each other's. A line that cannot be
    read stops only itself, and the queries that name it.
    """

    def __init__(self, path: Path, lock: Path | None = None) -> None:
        self.path, self._threads = path, threading.Lock()
        self._writers = FileLock(lock, timeout=10) if lock else nullcontext()
        self._lines()

    def stamp(self) -> object:
        """Return a value that changes with the file."""
        return file_stamp(self.path)

    def _lines(self) -> list[str]:
        return [line for _, line in read_lines(self.path)] if self.path.exists() else []

    def rules(self) -> Rules:
        """Return the rule book that the file holds now."""
        return _rules(tuple(self._lines()))

    def saved(self, lexicon: Lexicon) -> list[Line]:
        """Return the queries and the assumptions, in the order of the file. A `problem` is cut to one line."""
        lines = self.rules().against(lexicon).lines
        return [each._replace(problem=each.problem and each.problem.partition("\n")[0]) for each in lines]

    def bear_on(self, query: str, lexicon: Lexicon) -> bool:
        """Return whether a query may need the file: it names a saved one, or there are assumptions."""
        book = self.rules().against(lexicon)
        return bool(_names_in(query, book)) or any(each.is_assumption for each in book.lines)

    def save(
        self,
        name: str,
        query: str,
        lexicon: Lexicon,
        check: Callable[[Query], object],
        *,
        threshold: float | None = None,
        replaces: str | None = None,
    ) -> str | None:
        """Save a query that passes `check`, in place of the line `replaces` if that is given. Return any warning."""
        name, query = name.strip(), " ".join(query.splitlines()).strip()
        if not name or not name.isprintable() or name.startswith("#") or ":" in name:
            raise QueryError("A name cannot be empty, hold a colon or start with #.")
        if lexicon.is_name(name):
            raise QueryError(f"{name!r} is a concept or a fact already: choose another name.")
        with self._changing(lexicon) as lines:
            query = _with_own_name_written_out(query, replaces, _book(lines, lexicon))
            place = len(lines) if replaces is None else _take_out(lines, replaces)
            others = _book(lines, lexicon)
            if normalize_name(name) in ("id", ASSUME, *others.rules):
                raise QueryError(f"The name {name!r} is taken: choose another, or edit that query.")
            lines[place:place] = _with_threshold(f"{name}: {others.names.quoted(query)}", threshold)
            book = _book(lines, lexicon)
            if (saved := book.rules[normalize_name(name)]).written_out is None:
                raise QueryError(saved.problem)
            check(saved.written_out if saved.uses else saved.query)
            _require_as_typed(name, book)
        is_renamed = replaces is None or normalize_name(split_rule(replaces)[0]) != normalize_name(name)
        if is_renamed and _could_be_searched(name, lexicon):
            return f"From now on {name!r} means this query, so it can no longer be searched as ordinary words."
        return None

    def delete(self, line: str, lexicon: Lexicon) -> None:
        """Delete the query on a `line`."""
        with self._changing(lexicon) as lines:
            _take_out(lines, line)

    def restore(self, line: str, threshold: float | None, lexicon: Lexicon, replaces: str | None = None) -> None:
        """Put back a `line` that was deleted, or that was edited into the line `replaces`."""
        if not line.isprintable():
            raise QueryError("That is no line of a saved query.")
        with self._changing(lexicon) as lines:
            place = len(lines) if replaces is None else _take_out(lines, replaces)
            if normalize_name(name := split_rule(line)[0]) in _book(lines, lexicon).rules:
                raise QueryError(f"The name {name!r} has been taken since.")
            lines[place:place] = _with_threshold(line, threshold)

    @contextmanager
    def _changing(self, lexicon: Lexicon) -> Iterator[list[str]]:
        """Yield the lines, and then save them, unless a name that a query uses would quietly become a plain word."""
        with self._threads, self._writers:
            lines = self._lines()
            before = _names_used(_book(lines, lexicon))
            yield lines
            for each in _book(lines, lexicon).lines:
                line, user, now = each.line, each.name, set(each.uses)
                for name in sorted(before.get(line, now) - now):
                    raise QueryError(f"{user!r} uses {name!r}: edit or delete that one first.")
                for name in sorted(now - before.get(line, now)):
                    raise QueryError(f"{user!r} has the word {name!r} in it, and would change: choose another name.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            text = "".join(f"{line}\n" for line in lines)
            encoding = "utf-8" if text.isascii() else "utf-8-sig"  # its mark leaves no doubt, however short the file
            write_atomically(self.path.resolve(), lambda file: file.write(text.encode(encoding)))


def require_queries_file(path: Path) -> None:
    """Raise an error for a file that is mostly something else, so that no query is ever saved into it."""
    lines = [line for _, line in read_lines(path) if not line.startswith("#")] if path.exists() else []
    if 2 * sum(bool(re.match(r"\w[^:,]*:", line)) for line in lines) < len(lines):
        raise DataError(f"{path} is not a file of saved queries, whose lines are 'name: query'")


def _book(lines: Sequence[str], lexicon: Lexicon) -> Book:
    return _rules(tuple(lines)).against(lexicon)


@lru_cache(maxsize=4)
def _rules(lines: tuple[str, ...]) -> Rules:
    return Rules.from_lines((f"the saved line {line!r}", line) for line in lines)


def _with_threshold(line: str, threshold: float | None) -> list[str]:
    return [line] if threshold is None else [f"# threshold: {threshold:.3f}".rstrip("0").rstrip("."), line]


def _names_in(query: str, book: Book) -> list[str]:
    return book.names.used_in(parse_english(book.names.quoted(query), book.names.lexicon).tree)


def _with_own_name_written_out(query: str, replaces: str | None, book: Book) -> str:
    """Return an edited query with its old text in place of its own name, which in the file would be a plain word."""
    old = next((each for each in book.rules.values() if each.line == replaces and not each.problem), None)
    if old is None or old.key not in _names_in(query, book) or old.key in _names_in(str(old.query), book):
        return query
    words = r"[\s_]+".join(map(re.escape, old.name.split()))
    text = re.sub(rf'(?<![\w"=])(?:"{words}"|{words})(?![\w"=])', lambda _: f"({old.query})", query, flags=re.I)
    meant = parsed(InBook(query, book.source), book.lexicon)
    with suppress(QueryError):
        if old.key not in _names_in(text, book) and parsed(InBook(text, book.source), book.lexicon) == meant:
            return text
    raise QueryError(f"A query cannot use its own name here. In place of {old.name!r}, write out {old.query}")


def _names_used(book: Book) -> dict[str, set[str]]:
    """Return for each line that can be read the saved names that it uses."""
    return {each.line: set(each.uses) for each in book.lines if not each.problem}


def _require_as_typed(name: str, book: Book) -> None:
    """Raise an error unless a name, typed just as it is, means its query: alone and in a longer one."""
    meaning = book.meaning(normalize_name(name))
    try:
        typed = [parsed(InBook(text, book.source), book.lexicon) for text in (name, f"NOT {name}")]
    except QueryError:
        typed = []
    if typed != [meaning, ~meaning]:
        raise QueryError(f"{name!r} would be read as a query of its own, and not as a name: choose another.")


def _could_be_searched(name: str, lexicon: Lexicon) -> bool:
    """Return whether a name is a query too. One made-up word is not."""
    try:
        bind(name, lexicon)
    except QueryError:
        return False
    return not name.isalnum() or is_word(name.lower()) or bool(known_noun(name))


def _take_out(lines: list[str], line: str) -> int:
    """Remove the last such line, with its threshold, and return where it was."""
    if line not in lines:
        raise QueryError("That query has been changed or deleted since, perhaps in another tab.")
    end = len(lines) - lines[::-1].index(line)
    start = end - 2 if end > 1 and THRESHOLD.fullmatch(lines[end - 2]) else end - 1
    del lines[start:end]
    return start
