"""Reading a query: parsing it once, binding its words, and finding what else it may have meant.

Every function and command that takes a query goes through here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import add
from typing import TYPE_CHECKING, Any, Protocol, Union

from lark import Token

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

if TYPE_CHECKING:
    from visualgebra.logic.rules import Rules

MAX_ALTERNATIVES = 3
DID_YOU_MEAN = "did you mean: "
_LONGEST_DOUBTED = 1_000  # characters: a longer text was not typed by hand


class HasVocabulary(Protocol):
    """`Labels`, or a fitted `Algebra`."""

    @property
    def vocabulary(self) -> Any: ...


Given = Union[HasVocabulary, "Rules", Sequence[Union[HasVocabulary, "Rules"]]]


@dataclass(frozen=True)
class InBook:
    """A `query` that may name the `rules` of a book, and that stands under its assumptions."""

    query: Query
    rules: Rules


@dataclass
class _Source:
    """A query as it was `written`, with its parses, which hold for every lexicon that has the same `names`."""

    written: Query
    names: object
    rules: Rules | None = None
    parses: dict[tuple[str | None, int | None], Parsed] = field(default_factory=dict)

    def parse(self, lexicon: Lexicon, *, mended: str | None = None, overruled: int | None = None) -> Parsed:
        """Return the parse of the query, or of a `mended` text, parsing it only the first time."""
        if (mended, overruled) not in self.parses:
            self.parses[mended, overruled] = parse_english(mended or self.written, self.naming(lexicon), overruled)
        found = self.parses[mended, overruled]
        return found if self.rules is None else found._replace(tree=self.rules.against(lexicon).written_out(found.tree))

    def naming(self, lexicon: Lexicon) -> Lexicon:
        """Return a lexicon in which the rules are names too."""
        return lexicon if self.rules is None else self.rules.against(lexicon).names.lexicon

    def slips(self, tokens: Sequence[Token], lexicon: Lexicon, library: Library | None) -> list[Slip]:
        """Return the likely slips in the text. A misspelt name of a rule comes before any other guess at a word."""
        names = [] if self.rules is None else self.rules.against(lexicon).slips(tokens)
        others = find_slips(tokens, self.naming(lexicon), library)
        return sorted([*names, *(s for s in others if not any(s.start < n.end and n.start < s.end for n in names))])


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
    def rules(self) -> Rules | None:
        """The rule book that it was read with, whose assumptions go with it."""
        return None if self._source is None else self._source.rules

    @property
    def needs(self) -> frozenset[Need]:
        """Which of "facts", "embeddings" and "model" the query needs. A name that may be a label needs a model."""
        return frozenset(atom.needs for atom in self.query.atoms())

    @property
    def offers(self) -> list[str]:
        """A line for each alternative, as the commands print it."""
        return list(map(_offer, self.alternatives))


Readable = Query | Reading | InBook


def _offer(alternative: Expression) -> str:
    return DID_YOU_MEAN + shorten(alternative, 1000)


def read_query(text: Readable, given: Given | None = None, *, index: Any = None) -> Reading:
    """Return how a query's `text` is understood, as every function and command understands it.

    `given` is labels, a fitted algebra, `Rules` or a list of them, whose names win over everyday words. With an
    `index`, a word that is the name of one of its files or folders, or a photo's camera or place, is pointed out.

    >>> reading = read_query("show me red or blue cars without peple")
    >>> print(reading.query)
    (red cars OR blue cars) AND NOT peple
    >>> print(reading.alternatives[0])
    (red cars OR blue cars) AND NOT people
    """
    return read(in_book(text, rules_of(given)), lexicon_of(given), index)


def _each(given: Given | None) -> list[Any]:
    every = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for each in every:
        if not hasattr(each, "against") and not hasattr(each, "vocabulary"):
            raise QueryError(
                f"given= takes Labels, a fitted Algebra, Rules or a list of them, not {type(each).__name__}"
            )
    return every


def names_given(given: Given | None) -> HasVocabulary | None:
    """Return the labels or the algebra among what is `given`."""
    found = [each for each in _each(given) if not hasattr(each, "against")]
    if len(found) > 1:
        raise QueryError("given= takes one Labels or one Algebra beside its Rules, and not several")
    return found[0] if found else None


def lexicon_of(given: Given | None) -> Lexicon:
    """Return the names that a query is read against."""
    return ANY_NAME if (names := names_given(given)) is None else names.vocabulary


def rules_of(given: Given | None, *queries: Readable) -> Rules | None:
    """Return the rule books that are `given` as one, or else the book that one of the `queries` came with."""
    if books := [each for each in _each(given) if hasattr(each, "against")]:
        return reduce(add, books)
    return next((each.rules for each in queries if isinstance(each, Reading | InBook) and each.rules is not None), None)


def in_book(query: Readable, rules: Rules | None) -> Readable:
    """Return a query that is read with some `rules`, if there are any."""
    if rules is None or rules is rules_of(None, query):
        return query
    return InBook(
        query.written if isinstance(query, Reading) else query.query if isinstance(query, InBook) else query, rules
    )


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
        slips = source.slips(tokens or FORMAL.lex(source.written), lexicon, library)
    others = _other_readings(source, lexicon, slips, choices.count)
    alternatives = [each for each in dict.fromkeys(others) if each != bound][:MAX_ALTERNATIVES]
    notes = list(dict.fromkeys([*notes, *(slip.note for slip in slips)]))
    return Reading(bound, alternatives, notes, _source=source, _slips=slips)


def bind(query: Readable, lexicon: Lexicon) -> Expression:
    """Return what `read` takes a query to mean, without the work of looking for alternatives."""
    return _bound(_source_of(query, lexicon), Binder(lexicon))


def parsed(query: Readable, lexicon: Lexicon) -> Expression:
    """Return a query with its everyday forms and its rules written out, and its words not yet bound."""
    return _source_of(query, lexicon).parse(lexicon).tree


def bind_each(queries: Sequence[Readable], lexicon: Lexicon) -> list[Expression]:
    """Return what `bind` does for several queries. A word that they share is bound once."""
    binder = Binder(lexicon)
    return [_bound(_source_of(query, lexicon), binder) for query in queries]


def _source_of(query: Readable, lexicon: Lexicon) -> _Source:
    if isinstance(query, InBook):
        book = query.rules.against(lexicon)
        text = book.names.quoted(query.query) if isinstance(query.query, str) else query.query
        return _Source(text, lexicon.names, query.rules)
    if not isinstance(query, Reading):
        return _Source(query, lexicon.names)
    if query._source is not None and query._source.names == lexicon.names:
        return query._source
    return _Source(query.written, lexicon.names, query.rules)


def _bound(source: _Source, binder: Binder, library: Library | None = None) -> Expression:
    lexicon, written = binder.lexicon, source.written
    hint = _quoting_hint(written, lexicon) if isinstance(written, str) else None
    try:
        bound = binder.bind(source.parse(lexicon).tree)
    except QueryError as error:
        if isinstance(written, str) and not isinstance(error, LimitError):
            _explain(error, source, lexicon, library, hint)
        raise
    if hint:
        warn(f"the query was read as {shorten(bound)}. {hint}")
    return bound


def _explain(error: QueryError, source: _Source, lexicon: Lexicon, library: Library | None, hint: str | None) -> None:
    """Add to an error where its unknown name stands, and what may have been meant."""
    text, lines = str(source.written), [hint] if hint else []
    if error.name:
        found = re.search(rf"(?<!\w){re.escape(error.name)}(?!\w)", text)
        error.span = found.span() if found else None
    if len(text) <= _LONGEST_DOUBTED:
        with suppress(QueryError):  # the same error, if the text cannot even be cut into words
            slips = source.slips(tag(text, source.naming(lexicon), Choices()), lexicon, library)
            slips = [] if all(slip.meant in str(error).partition("Nearest")[2] for slip in slips) else slips
            lines += map(_offer, islice(_other_readings(source, lexicon, slips, 0), 1))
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
