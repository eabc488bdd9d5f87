"""The tree of an everyday text, before the passes that make a query of it, and the choices that those passes make."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token, v_args

from visualgebra.language.expression import Bound, Expression
from visualgebra.language.operators import BINARY
from visualgebra.language.parsing import Parser, TreeBuilder, bound_and_number

Piece = str | Expression  # a bare word, or what quotes or brackets set apart
_JOINERS = {kind: name.lower() for kind, name in BINARY.items()} | {"PAUSE": ","}
_NEGATING = {"_NOT", "MINUS", "WITHOUT", "NO", "NOR"}


class Sentence(NamedTuple):
    """Runs of words, each with the link before it: the operators and connectives that join it to the rest."""

    links: list[tuple[Token, ...]]  # the first may be empty
    runs: list[list[Any]]  # words, leaves, the tokens NUMBER, FACT and NOT_BOTH, and what stands in brackets


class Tally(NamedTuple):
    """`AT LEAST 2 OF (a, b, c)`, while its operands are still sentences."""

    bound: Bound
    number: int
    sentences: Sequence[Sentence]


@v_args(inline=True)
class _SentenceBuilder(TreeBuilder):
    def sentence(self, *links_and_runs: Any) -> Sentence:
        steps: list[Any] = [(), *links_and_runs] if len(links_and_runs) % 2 else list(links_and_runs)
        return Sentence(steps[::2], steps[1::2])

    def link(self, *tokens: Token) -> tuple[Token, ...]:
        return tokens

    lead = link

    def run(self, *pieces: Any) -> list[Any]:
        return list(pieces)

    def tally(self, token: Token, *sentences: Sentence) -> Tally:
        return Tally(*bound_and_number(token), sentences)


SENTENCES = Parser("sentence", _SentenceBuilder())


@dataclass
class Item:
    """One member of a sentence's list: a run of `pieces`, and what links it to the member before."""

    pieces: list[Piece]
    joiner: str = ""  # an operator in lower case, a comma, or nothing
    is_strict: bool = False  # its link is an operator in upper case, or a symbol
    connectives: frozenset[str] = frozenset()  # the types of its link's everyday words
    negations: int = 0
    number: Token | None = None  # as in `at least two dogs`
    is_fact: bool = False
    not_both: Token | None = None
    alternatives: list[list[Piece]] = field(default_factory=list)  # other runs, of which any will do: `red or blue car`

    @classmethod
    def after(cls, link: Sequence[Token]) -> Item:
        """Return an item with no pieces yet, that follows a `link`."""
        joiners = [token for token in link if token.type in _JOINERS]
        first = joiners[-1] if joiners else link[0] if link else None
        is_operator = first is not None and first.type in (*BINARY, "_NOT")
        return cls(
            [],
            joiner=_JOINERS[joiners[-1].type] if joiners else "",
            is_strict=is_operator and first == first.upper(),  # type: ignore[union-attr]
            connectives=frozenset(token.type for token in link if token.type not in (*_JOINERS, "_NOT")),
            negations=sum(token.type in _NEGATING for token in link),
        )

    @property
    def is_listed(self) -> bool:
        """Whether nothing but a lower-case `and` or `or`, or a comma, stands before it."""
        return self.joiner in ("and", "or", ",") and not (self.is_strict or self.connectives or self.negations)


class Choices:
    """Counts the ambiguities of a text. Parsing it again with one of them `overruled` gives the other meaning."""

    def __init__(self, overruled: int | None = None) -> None:
        self.overruled = overruled
        self.count = 0
        self.notes: dict[str, None] = {}

    def choose(self, likely: bool) -> bool:
        """Return the `likely` answer to a question of meaning, unless this is the choice that is overruled."""
        self.count += 1
        return likely != (self.count - 1 == self.overruled)

    def note(self, text: str) -> None:
        """Record what was guessed."""
        self.notes[text] = None
