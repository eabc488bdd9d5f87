"""Reading a query: parsing it once, binding its words, and finding what else it may have meant.

Every function and command that takes a query goes through here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from visualgebra.english.parsing import Parsed, parse_english
from visualgebra.english.sentences import Choices
from visualgebra.english.slips import Library, Slip, find_slips
from visualgebra.english.tagging import tag
from visualgebra.errors import LimitError, QueryError, warn
from visualgebra.language.binding import Binder
from visualgebra.language.expression import Expression, Need, Query
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.names import name_key, normalize_name, quote
from visualgebra.language.parsing import FORMAL
from visualgebra.language.printing import shorten

MAX_ALTERNATIVES = 3
DID_YOU_MEAN = "did you mean: "
_LONGEST_DOUBTED = 1_000  # characters: a longer text was not typed by hand


class Given(Protocol):
    """`Labels`, or a fitted `Algebra`."""

    @property
    def vocabulary(self) -> Any: ...


@dataclass
class _Source:
    """A query as it was `written`, with its parses, which hold for every lexicon that has the same `names`."""

    written: Query
    names: object
    parses: dict[tuple[str | None, int | None], Parsed] = field(default_factory=dict)

    def parse(self, lexicon: Lexicon, *, mended: str | None = None, overruled: int | None = None) -> Parsed:
        """Return the parse of the query, or of a `mended` text, parsing it only the first time."""
        if (mended, overruled) not in self.parses:
            self.parses[mended, overruled] = parse_english(mended or self.written, lexicon, overruled)
        return self.parses[mended, overruled]


@dataclass(frozen=True)
class Reading:
    """How a text was understood. `read_query` returns one.

    `query` is what the text was taken to mean, `alternatives` are other likely meanings, and `notes` say what was
    guessed or looks like a slip. `Algebra.compile` and the logic take a reading in place of its text. They do not
    parse the text again, unless they have other labels or facts, whose names might change what it means.
    """

    query: Expression
    alternatives: list[Expression] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _source: _Source | None = field(default=None, repr=False, compare=False, kw_only=True)
    _slips: Sequence[Slip] = field(default=(), repr=False, compare=False, kw_only=True)

    @property
    def written(self) -> Query:
        """The text or the tree that was read."""
        return self.query if self._source is None else self._source.written

    @property
    def needs(self) -> frozenset[Need]:
        """Which of "facts", "embeddings" and "model" the query needs. A name that may be a label needs a model."""
        return frozenset(atom.needs for atom in self.query.atoms())

    @property
    def offers(self) -> list[str]:
        """A line for each alternative, as the commands print it."""
        return list(map(_offer, self.alternatives))


Readable = Query | Reading


def _offer(alternative: Expression) -> str:
    return DID_YOU_MEAN + shorten(alternative, 1000)


def read_query(text: Readable, given: Given | None = None, *, index: Any = None) -> Reading:
    """Return how a query's `text` is understood, as every function and command understands it.

    `given` is labels or a fitted algebra, whose names win over everyday words. With an `index`, a word that is the
    name of one of its files or folders, or a photo's camera or place, is pointed out.

    >>> reading = read_query("show me red or blue cars without peple")
    >>> print(reading.query)
    (red cars OR blue cars) AND NOT peple
    >>> print(reading.alternatives[0])
    (red cars OR blue cars) AND NOT people
    """
    return read(text, lexicon_of(given), index)


def lexicon_of(given: Given | None) -> Lexicon:
    """Return the names that a query is read against."""
    if given is not None and not hasattr(given, "vocabulary"):
        raise QueryError(f"given= takes Labels or a fitted Algebra, not {type(given).__name__}")
    return ANY_NAME if given is None else given.vocabulary


def read(query: Readable, lexicon: Lexicon, library: Library | None = None) -> Reading:
    """Return a query bound, with its notes and alternatives. A `library` adds its files' names and facts."""
    source, binder = _source_of(query, lexicon), Binder(lexicon)
    bound = _bound(source, binder, library)
    _, tokens, choices = source.parse(lexicon)
    notes = [*choices.notes, *binder.notes]
    if not isinstance(source.written, str) or len(source.written) > _LONGEST_DOUBTED:
        return Reading(bound, [], notes, _source=source)
    if isinstance(query, Reading) and query._source is source and not library:
        slips = query._slips  # which may name the folders of an index that is no longer at hand
    else:
        slips = list(find_slips(tokens or FORMAL.lex(source.written), lexicon, library))
    others = _other_readings(source, lexicon, slips, choices.count)
    alternatives = [each for each in dict.fromkeys(others) if each != bound][:MAX_ALTERNATIVES]
    notes = list(dict.fromkeys([*notes, *(slip.note for slip in slips)]))
    return Reading(bound, alternatives, notes, _source=source, _slips=slips)


def bind(query: Readable, lexicon: Lexicon) -> Expression:
    """Return what `read` takes a query to mean, without the work of looking for alternatives."""
    return _bound(_source_of(query, lexicon), Binder(lexicon))


def bind_each(queries: Sequence[Readable], lexicon: Lexicon) -> list[Expression]:
    """Return what `bind` does for several queries. A word that they share is bound once."""
    binder = Binder(lexicon)
    return [_bound(_source_of(query, lexicon), binder) for query in queries]


def _source_of(query: Readable, lexicon: Lexicon) -> _Source:
    if not isinstance(query, Reading):
        return _Source(query, lexicon.names)
    if query._source is not None and query._source.names == lexicon.names:
        return query._source
    return _Source(query.written, lexicon.names)


def _bound(source: _Source, binder: Binder, library: Library | None = None) -> Expression:
    lexicon, written = binder.lexicon, source.written
    hint = _quoting_hint(written, lexicon) if isinstance(written, str) else None
    try:
        bound = binder.bind(source.parse(lexicon).tree)
    except QueryError as error:
        if isinstance(written, str) and not isinstance(error, LimitError):
            _explain(error, written, lexicon, library, hint)
        raise
    if hint:
        warn(f"the query was read as {shorten(bound)}. {hint}")
    return bound


def _explain(error: QueryError, text: str, lexicon: Lexicon, library: Library | None, hint: str | None) -> None:
    """Add to an error where its unknown name stands, and what may have been meant."""
    lines = [hint] if hint else []
    if error.name:
        found = re.search(rf"(?<!\w){re.escape(error.name)}(?!\w)", text)
        error.span = found.span() if found else None
    if len(text) <= _LONGEST_DOUBTED:
        with suppress(QueryError):  # the same error, if the text cannot even be cut into words
            slips = list(find_slips(tag(text, lexicon, Choices()), lexicon, library))
            slips = [] if all(slip.meant in str(error).partition("Nearest")[2] for slip in slips) else slips
            lines += map(_offer, islice(_other_readings(_source_of(text, lexicon), lexicon, slips, 0), 1))
    error.args = ("\n".join([str(error), *lines]),)


def _other_readings(source: _Source, lexicon: Lexicon, slips: Sequence[Slip], choices: int) -> Iterator[Expression]:
    """Yield the text with its slips mended, and then with each choice made the other way, wherever that binds."""
    typos = [slip for slip in slips if slip.is_typo]
    mendings = [[slip] for slip in slips if not slip.is_typo]
    if typos:
        mendings.insert(0, typos)
    for each in mendings[: 2 * MAX_ALTERNATIVES]:
        with suppress(QueryError):
            yield Binder(lexicon).bind(source.parse(lexicon, mended=_mended(str(source.written), each)).tree)
    for overruled in range(min(choices, 2 * MAX_ALTERNATIVES)):
        with suppress(QueryError):
            yield Binder(lexicon).bind(source.parse(lexicon, overruled=overruled).tree)


def _mended(text: str, slips: Sequence[Slip]) -> str:
    for slip in reversed(slips):
        text = text[: slip.start] + slip.meant + text[slip.end :]
    return text


def _quoting_hint(text: str, lexicon: Lexicon) -> str | None:
    """Return how to write a label that has an operator in its name, if the text spells one. Operators always win."""
    if not lexicon.needing_quotes:
        return None
    unquoted = re.sub(r"""["“„].*?["”“]|(?<!\w)['‘].*?['’](?!\w)""", '""', name_key(text))
    for term in lexicon.needing_quotes:
        pattern = r"[\s_.-]+".join(map(re.escape, normalize_name(term.words).split()))
        found = re.search(rf"(?<![^\s(=]){pattern}(?![^\s),])", unquoted)
        if found and quote(found[0]) != found[0]:  # hook_and_loop is one word already
            return f"For the concept {term.words}, quote its name: {quote(term.name)}"
    return None
