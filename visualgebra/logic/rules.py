"""`Rules`: a book of named queries that build on each other, with the assumptions that hold of every photo."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visualgebra.common.textfiles import read_lines
from visualgebra.english.reading import Given, lexicon_of
from visualgebra.errors import QueryError
from visualgebra.language.expression import Expression, Query
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.logic.book import ASSUME, Book, Line
from visualgebra.logic.changes import Change, changes

if TYPE_CHECKING:
    import pandas as pd

THRESHOLD = re.compile(r"#\s*threshold:\s*(0?\.[0-9]+|0|1|1\.0+)")  # a comment, just above its rule
_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*"|(?<!\w)'[^']*')|\s#(?:\s.*|$)""")  # `#beach` is a tag


def split_rule(line: str) -> tuple[str, str]:
    """Return a line's name, which is empty where it has none, and its query, without any comment."""
    parts = re.fullmatch(r"([^:]+):(?!:)\s*(.*)", line)
    return (parts[1].strip(), _COMMENT.sub(r"\1", parts[2]).rstrip()) if parts else ("", line)


class Rules(Mapping[str, Expression]):
    """A rule book: queries by name, in any order. Pass it as `given=` to the logic or to `compile`, or to `tag`.

    A rule may use the name of any other. Inside its own query, a rule's name is the plain word. `rules[name]` is its
    query with the others written out. A book with a circle, or one that contradicts itself, raises `QueryError`.

    Args:
        mapping: from each name to its query.
        assume: queries that hold of every photo, and statements such as "puppy IS A dog", which hold of every object.

    >>> rules = Rules({"lonely pets": "pets AND NOT person", "pets": "dog OR cat"}, assume=["puppy IS A dog"])
    >>> print(rules["lonely pets"])
    (dog OR cat) AND NOT person
    >>> from visualgebra import implies
    >>> implies("red puppy", "red pets", given=rules)
    True
    """

    lines: list[Line]

    def __init__(self, mapping: Mapping[str, Query] | None = None, assume: Query | Iterable[Query] = ()) -> None:
        self._start(_lines_of({} if mapping is None else mapping, assume))
        self.against(ANY_NAME).require_readable()

    def _start(self, lines: Iterable[Line]) -> Rules:
        self.lines, self._books = list(lines), list[tuple[object, Book]]()
        return self

    @classmethod
    def read(cls, path: str | Path) -> Rules:
        """Read the file `path`, of `name: query` and `assume: query` lines. A `#` starts a comment."""
        rules = cls.of(Path(path))
        rules.against(ANY_NAME).require_readable()
        return rules

    @classmethod
    def of(cls, source: RulesLike) -> Rules:
        """Return a `source`, which is a book, a mapping or a file, as a book. Its mistakes wait until it is used."""
        if isinstance(source, Rules):
            return source
        if isinstance(source, str | Path):
            return cls.from_lines((f"{source}, line {number}", line) for number, line in read_lines(Path(source)))
        return cls.__new__(cls)._start(_lines_of(source, ()))

    @classmethod
    def from_lines(cls, lines: Iterable[tuple[str, str]]) -> Rules:
        """Return the book of a file's `lines`, each with its place. A line that cannot be read stops only itself."""
        found, threshold = [], None
        for place, line in lines:
            if not line.startswith("#"):
                found.append(Line(place, line, *split_rule(line), threshold))
            threshold = float(comment[1]) if (comment := THRESHOLD.fullmatch(line)) else None
        return cls.__new__(cls)._start(found)

    def __add__(self, other: Rules) -> Rules:
        both = type(self).__new__(type(self))._start([*self.lines, *other.lines])
        both.against(ANY_NAME).require_readable()
        return both

    def __getitem__(self, name: str) -> Expression:
        book = self.against(ANY_NAME)
        if not isinstance(name, str) or normalize_name(name) not in book.rules:
            raise KeyError(name)
        return book.meaning(normalize_name(name))

    def __iter__(self) -> Iterator[str]:
        return (line.name for line in self.against(ANY_NAME).rules.values())

    def __len__(self) -> int:
        return len(self.against(ANY_NAME).rules)

    def __eq__(self, other: object) -> bool:
        def stated(rules: Rules) -> list[tuple[str, Query]]:
            return [(line.name, line.query) for line in rules.lines]

        return isinstance(other, Rules) and stated(self) == stated(other)

    def __repr__(self) -> str:
        assumed = [str(line.query) for line in self.lines if line.is_assumption]
        rules = {line.name: str(line.query) for line in self.lines if not line.is_assumption}
        return f"Rules({rules!r}, assume={assumed!r})" if assumed else f"Rules({rules!r})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_books": []}

    def lint(self, given: Given | None = None) -> pd.DataFrame:
        """Find the rules that are likely mistakes, and how the others relate.

        Args:
            given: labels or a fitted algebra, whose names and columns the logic then knows.

        Returns:
            Rows of `rule`, `finding`, `other` and `example`. A rule may match "never" or "always", be the "same as" an
            earlier one, or have an "unknown name": the word in `example`, which is close to the rule `other`. Where it
            "implies" another, the example is a photo that only the other matches. Where it "excludes" one, no photo
            matches both.

        >>> rules = Rules({"pets": "dog OR cat", "alone": "dog AND NOT person", "odd": "dog AND NOT animal"})
        >>> rules.lint().values.tolist()
        [['alone', 'implies', 'pets', 'cat AND NOT dog'], ['odd', 'never', None, None]]
        """
        import pandas as pd

        from visualgebra.logic.lint import Finding, findings

        return pd.DataFrame(findings(self._readable(given)), columns=Finding._fields, dtype=object)

    def diff(self, newer: RulesLike, given: Given | None = None) -> pd.DataFrame:
        """Find the rules whose meaning differs in a `newer` book. One that was only reworded has no row.

        Args:
            newer: the other book. The rules are compared under its assumptions.
            given: as for `lint`.

        Returns:
            Rows of `rule`, `change` and `example`. A rule is "added", "removed", "wider", "narrower" or "changed", and
            the example is a photo that only one of its two forms matches. A new or a lost assumption is the rule
            "assume", with its text as the example.

        >>> Rules({"pets": "dog OR cat"}).diff({"pets": "cats OR dogs OR bird"}).values.tolist()
        [['pets', 'wider', 'bird AND NOT dog AND NOT cat']]
        """
        import pandas as pd

        found = changes(self._readable(given), Rules.of(newer)._readable(given))
        return pd.DataFrame(found, columns=Change._fields, dtype=object)

    def _readable(self, given: Given | None) -> Book:
        return self.against(lexicon_of(given)).require_readable()

    def against(self, lexicon: Lexicon) -> Book:
        """Return the book as it is read with the labels and facts of a `lexicon`."""
        key = lexicon.names, lexicon.terms, lexicon.open_words, lexicon.regions, lexicon.takes_any_name
        if (book := next((book for known, book in self._books if known == key), None)) is None:
            book = Book(self, lexicon)
            self._books = [(key, book), *self._books[:5]]
        return book


RulesLike = Rules | str | Path | Mapping[str, Query]


def _lines_of(mapping: Mapping[str, Query], assume: Query | Iterable[Query]) -> list[Line]:
    if not isinstance(mapping, Mapping):
        raise QueryError(f"rules are a mapping from names to queries, not {type(mapping).__name__}: see Rules.read")
    lines = list(mapping.lines) if isinstance(mapping, Rules) else []
    for name, query in {} if isinstance(mapping, Rules) else mapping.items():
        lines.append(Line(f"the rule {name!r}", "", str(name).strip(), query))
    for number, query in enumerate([assume] if isinstance(assume, str | Expression) else assume, 1):
        lines.append(Line(f"assumption {number}", "", ASSUME, query))
    return lines
