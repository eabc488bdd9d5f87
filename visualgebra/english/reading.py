"""Reading a query as people type it. Every function and command that takes a query's text goes through here.

text ─tag→ tokens ─grammar→ sentence ─passes→ query ─bind→ query in the lexicon's names
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from visualgebra.english.clauses import to_query
from visualgebra.english.sentences import Choices
from visualgebra.english.slips import Slip, find_slips
from visualgebra.english.tagging import tag
from visualgebra.errors import LimitError, QueryError, warn
from visualgebra.language.binding import Binder
from visualgebra.language.builders import Word, words_of
from visualgebra.language.expression import Atom, Expression, Query
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.names import is_everyday_word, name_key, normalize_name, quote
from visualgebra.language.parsing import parse, parse_tokens
from visualgebra.language.phrases import MAX_PHRASE_WORDS
from visualgebra.language.printing import shorten
from visualgebra.language.walk import walk

MAX_ALTERNATIVES = 3
DID_YOU_MEAN = "did you mean: "
_PLAIN_NAMES = re.compile(r"(?:NOT )?\w+(?: (?:AND|OR|XOR)(?: NOT)? \w+)*")
_LONGEST_DOUBTED = 1_000  # characters: a longer text was not typed by hand


class Given(Protocol):
    """`Labels`, or a fitted `Algebra`."""

    @property
    def vocabulary(self) -> Any: ...


@dataclass(frozen=True)
class Reading:
    """How a text was understood. `read_query` returns one.

    `query` is what the text was taken to mean, `alternatives` are other likely meanings, and `notes` say what was
    guessed or looks like a slip.
    """

    query: Expression
    alternatives: list[Expression] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def offers(self) -> list[str]:
        """A line for each alternative, as the commands print it."""
        return list(map(_offer, self.alternatives))


def _offer(alternative: Expression) -> str:
    return DID_YOU_MEAN + shorten(alternative, 1000)


def read_query(text: Query, given: Given | None = None, *, index: Any = None) -> Reading:
    """Return how a query's `text` is understood, as every function and command understands it.

    `given` is labels or a fitted algebra, whose names win over everyday words. With an `index`, a word that is the
    name of one of its files or folders is pointed out.

    >>> reading = read_query("show me red or blue cars without peple")
    >>> print(reading.query)
    (red cars OR blue cars) AND NOT peple
    >>> print(reading.alternatives[0])
    (red cars OR blue cars) AND NOT people
    """
    return read(text, lexicon_of(given), () if index is None else index.ids)


def lexicon_of(given: Given | None) -> Lexicon:
    """Return the names that a query is read against."""
    if given is not None and not hasattr(given, "vocabulary"):
        raise QueryError(f"given= takes Labels or a fitted Algebra, not {type(given).__name__}")
    return ANY_NAME if given is None else given.vocabulary


def read(query: Query, lexicon: Lexicon, ids: Sequence[str] = ()) -> Reading:
    """Return the reading of a query, with its notes and its alternatives."""
    choices, binder = Choices(), Binder(lexicon)
    bound = _bound(query, binder, choices, ids)
    notes = [*choices.notes, *binder.notes]
    if not isinstance(query, str) or len(query) > _LONGEST_DOUBTED:
        return Reading(bound, [], notes)
    slips = list(find_slips(tag(query, lexicon, Choices()), lexicon, ids))
    others = _other_readings(query, lexicon, slips, choices.count)
    alternatives = [each for each in dict.fromkeys(others) if each != bound][:MAX_ALTERNATIVES]
    return Reading(bound, alternatives, list(dict.fromkeys([*notes, *(slip.note for slip in slips)])))


def bind(query: Query, lexicon: Lexicon) -> Expression:
    """Return what `read` takes a query to mean, without the work of looking for alternatives."""
    return _bound(query, Binder(lexicon), Choices())


def unbound(query: Query, lexicon: Lexicon, choices: Choices | None = None) -> Expression:
    """Return a query with its everyday forms written as operators, facts and counts. Its words are not yet bound."""
    choices = choices or Choices()
    if not isinstance(query, Expression):
        return _from_text(query, lexicon, choices)

    def visit(node: Expression, below: list[Expression]) -> Expression:
        if node.source is not None:
            return _from_text(node.source, lexicon, choices)
        words = words_of(node) if isinstance(node, Atom) else []
        if 1 < len(words) <= MAX_PHRASE_WORDS and not all(word.apart for word in words):
            return _from_text(" ".join(map(_spelled, words)), lexicon, choices)  # as `parse` leaves `two dogs`
        return node.with_operands(below)

    return walk(query, visit, children=lambda node: node.operands if node.source is None else ())


def read_unbound(text: str) -> Expression:
    """Return a text as a part of a larger query. It keeps the text, since a label may yet overrule the reading."""
    try:
        formal = parse(text)
    except QueryError:
        return _from_text(text, ANY_NAME, Choices()).with_source(text)
    if _PLAIN_NAMES.fullmatch(text) and not any(map(is_everyday_word, text.split())):
        return formal
    with suppress(QueryError):  # a label named `with` would mend it
        if (query := _from_text(text, ANY_NAME, Choices())) != formal:
            return query.with_source(text)
    return formal


def _from_text(text: str, lexicon: Lexicon, choices: Choices) -> Expression:
    sentence = parse_tokens(tag(text, lexicon, choices), text, "sentence")
    try:
        return to_query(sentence, lexicon, choices)
    except QueryError as error:
        try:
            parse(text)
        except QueryError as formal:  # which can point at a phrase that cannot be built
            if str(formal).startswith(str(error)):
                raise formal from None
        raise


def _spelled(word: Word) -> str:
    """Return a word of a phrase as it would be typed."""
    if word.negated:
        return f"(NOT {quote(word.text)})"
    return f"({quote(word.text)})" if word.apart else word.text


def _bound(query: Query, binder: Binder, choices: Choices, ids: Sequence[str] = ()) -> Expression:
    lexicon = binder.lexicon
    hint = _quoting_hint(query, lexicon) if isinstance(query, str) else None
    try:
        bound = binder.bind(unbound(query, lexicon, choices))
    except QueryError as error:
        if isinstance(query, str) and not isinstance(error, LimitError):
            _explain(error, query, lexicon, ids, hint)
        raise
    if hint:
        warn(f"the query was read as {shorten(bound)}. {hint}")
    return bound


def _explain(error: QueryError, text: str, lexicon: Lexicon, ids: Sequence[str], hint: str | None) -> None:
    """Add to an error where its unknown name stands, and what may have been meant."""
    lines = [hint] if hint else []
    if error.name:
        found = re.search(rf"(?<!\w){re.escape(error.name)}(?!\w)", text)
        error.span = found.span() if found else None
    if len(text) <= _LONGEST_DOUBTED:
        with suppress(QueryError):  # the same error, if the text cannot even be cut into words
            slips = list(find_slips(tag(text, lexicon, Choices()), lexicon, ids))
            slips = [] if all(slip.meant in str(error).partition("Nearest")[2] for slip in slips) else slips
            lines += map(_offer, islice(_other_readings(text, lexicon, slips, 0), 1))
    error.args = ("\n".join([str(error), *lines]),)


def _other_readings(text: str, lexicon: Lexicon, slips: Sequence[Slip], choices: int) -> Iterator[Expression]:
    """Yield the text with its slips mended, and then with each choice made the other way, wherever that binds."""
    typos = [slip for slip in slips if slip.is_typo]
    mendings = [[slip] for slip in slips if not slip.is_typo]
    if typos:
        mendings.insert(0, typos)
    trials = [(_mended(text, each), Choices()) for each in mendings[: 2 * MAX_ALTERNATIVES]]
    trials += [(text, Choices(overruled)) for overruled in range(min(choices, 2 * MAX_ALTERNATIVES))]
    for other, overruling in trials:
        with suppress(QueryError):
            yield Binder(lexicon).bind(_from_text(other, lexicon, overruling))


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
