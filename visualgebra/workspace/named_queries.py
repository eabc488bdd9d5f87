"""The saved queries: a file of `name: query` lines, as `tag` reads it. Its comments and order are kept."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError, QueryError
from visualgebra.language.expression import TRUE, Expression, Query
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import normalize_name, quote
from visualgebra.language.nouns import known_noun
from visualgebra.language.spelling import is_word
from visualgebra.logic.rules import expand, split_rule
from visualgebra.storage.atomic import write_atomically
from visualgebra.workspace.places import file_stamp

_THRESHOLD = re.compile(r"#\s*threshold:\s*(0?\.[0-9]+|0|1|1\.0+)")  # a comment, just above its query
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BEFORE_NAME = r"((?:^|[(,&|~^!]|\b(?:and|or|xor|not|with|without|but)\s)\s*)"
_AFTER_NAME = r"(?=\s*(?:$|[),&|^])|\s+(?:and|or|xor|not|with|without|but)\b)"


class Saved(NamedTuple):
    """One `line` of the file. It has a query `written_out`, with no saved name left in it, or else a `problem`."""

    line: str
    name: str
    query: str
    threshold: float | None
    written_out: Expression | None
    problem: str | None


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

    def saved(self, lexicon: Lexicon) -> list[Saved]:
        """Return the queries, in the order of the file."""
        return _read(self._lines(), lexicon)

    def expand(self, query: str, lexicon: Lexicon) -> Query:
        """Return a query with the saved ones written out, or the text itself if it names none."""
        saved = self.saved(lexicon)
        if not saved or (expanded := _written_out(_with_quotes(query, saved), saved, lexicon)) is None:
            return query
        return expanded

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
            place = len(lines) if replaces is None else _take_out(lines, replaces)
            others = _read(lines, lexicon)
            if normalize_name(name) in map(normalize_name, ["id", *(each.name for each in others)]):
                raise QueryError(f"The name {name!r} is taken: choose another, or edit that query.")
            query, above = _with_quotes(query, others), _read(lines[:place], lexicon)
            if (written := _written_out(query, others, lexicon)) != _written_out(query, above, lexicon):
                place = len(lines)  # a query can name only those above it
            check(query if written is None else written)
            comment = [] if threshold is None else [f"# threshold: {threshold:.3f}".rstrip("0").rstrip(".")]
            lines[place:place] = [*comment, f"{name}: {query}"]
            _require_as_typed(name, _read(lines, lexicon), lexicon)
        is_renamed = replaces is None or normalize_name(split_rule(replaces)[0]) != normalize_name(name)
        if is_renamed and _could_be_searched(name, check):
            return f"From now on {name!r} means this query, so it can no longer be searched as ordinary words."
        return None

    def delete(self, line: str, lexicon: Lexicon) -> None:
        """Delete the query on a `line`."""
        with self._changing(lexicon) as lines:
            _take_out(lines, line)

    @contextmanager
    def _changing(self, lexicon: Lexicon) -> Iterator[list[str]]:
        """Yield the lines, and then save them, unless a name that a query uses would quietly become a plain word."""
        with self._threads, self._writers:
            lines = self._lines()
            before = _names_used(_read(lines, lexicon), lexicon)
            yield lines
            for line, now in _names_used(_read(lines, lexicon), lexicon).items():
                user = split_rule(line)[0]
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


def _read(lines: Sequence[str], lexicon: Lexicon) -> list[Saved]:
    saved: list[Saved] = []
    for above, line in zip(["", *lines], lines, strict=False):
        if line.startswith("#"):
            continue
        (name, query), found = split_rule(line), _THRESHOLD.fullmatch(above)
        written = problem = None
        try:
            if not name:
                raise QueryError("a line must be 'name: query'")
            if normalize_name(name) in (normalize_name(each.name) for each in saved):
                raise QueryError(f"the name {name!r} is taken by an earlier line")
            written = _written_out(query, saved, lexicon)
            written = expand(query, {}, lexicon) if written is None else written
        except QueryError as error:
            problem = str(error).partition("\n")[0]
        saved.append(Saved(line, name, query, float(found[1]) if found else None, written, problem))
    return saved


def _by_name(saved: Sequence[Saved]) -> dict[str, Saved]:
    return {normalize_name(each.name): each for each in reversed(saved) if each.name}


def _meanings(saved: Sequence[Saved]) -> dict[str, Expression]:
    return {name: TRUE if each.written_out is None else each.written_out for name, each in _by_name(saved).items()}


def _uses(query: str, name: str, meanings: Mapping[str, Expression], lexicon: Lexicon) -> bool:
    """Return whether a query names a saved one, which it does if it changes with that one's meaning."""
    if name.split()[0] not in normalize_name(query):
        return False
    return expand(query, meanings, lexicon) != expand(query, {**meanings, name: ~meanings[name]}, lexicon)


def _written_out(query: str, saved: Sequence[Saved], lexicon: Lexicon) -> Expression | None:
    """Return a query with the `saved` ones that it names written out, or None if it names none."""
    meanings = _meanings(saved)
    used = [each for name, each in _by_name(saved).items() if _uses(query, name, meanings, lexicon)]
    for each in (each for each in used if each.problem):
        raise QueryError(f"the saved query {each.name!r} cannot run: {each.problem}")
    return expand(query, meanings, lexicon) if used else None


def _names_used(saved: Sequence[Saved], lexicon: Lexicon) -> dict[str, set[str]]:
    """Return for each line that can be read the saved names that it uses."""
    used = {}
    for at, each in enumerate(saved):
        meanings = _meanings(saved[:at])
        if not each.problem:
            used[each.line] = {name for name in meanings if _uses(each.query, name, meanings, lexicon)}
    return used


def _with_quotes(query: str, saved: Sequence[Saved]) -> str:
    """Put quotes round each saved name that stands alone and has an operator or a mark in it: `horses and riders`."""
    names = sorted((each.name for each in saved), key=len, reverse=True)
    marked = [" +".join(map(re.escape, name.split())) for name in names if any(quote(w) != w for w in name.split())]
    if not marked:
        return query
    pattern = f"{_BEFORE_NAME}({'|'.join(marked)}){_AFTER_NAME}|{_QUOTED}"
    return re.sub(pattern, lambda found: found[1] + quote(found[2]) if found[2] else found[0], query, flags=re.I)


def _require_as_typed(name: str, saved: Sequence[Saved], lexicon: Lexicon) -> None:
    """Raise an error unless a name, typed just as it is, means its query: alone and in a longer one."""
    meaning = _meanings(saved)[normalize_name(name)]
    try:
        typed = [_written_out(_with_quotes(text, saved), saved, lexicon) for text in (name, f"NOT {name}")]
    except QueryError:
        typed = []
    if typed != [meaning, ~meaning]:
        raise QueryError(f"{name!r} would be read as a query of its own, and not as a name: choose another.")


def _could_be_searched(name: str, check: Callable[[Query], object]) -> bool:
    """Return whether a name is a query too, which passes `check`. One made-up word is not."""
    try:
        check(name)
    except QueryError:
        return False
    return not name.isalnum() or is_word(name.lower()) or bool(known_noun(name))


def _take_out(lines: list[str], line: str) -> int:
    """Remove the last such line, with its threshold, and return where it was."""
    if line not in lines:
        raise QueryError("That query has been changed or deleted since, perhaps in another tab.")
    end = len(lines) - lines[::-1].index(line)
    start = end - 2 if end > 1 and _THRESHOLD.fullmatch(lines[end - 2]) else end - 1
    del lines[start:end]
    return start
