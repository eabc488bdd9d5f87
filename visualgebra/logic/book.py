"""A rule book as it is read with some labels: each line written out, or its problem, and what it assumes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from lark import Token

from visualgebra.english.parsing import Parsed, parse_english
from visualgebra.english.reading import InBook, read
from visualgebra.english.slips import Slip
from visualgebra.errors import QueryError
from visualgebra.language.binding import Binder
from visualgebra.language.expression import TRUE, Atom, Concept, Expression, Or, Phrase, Query, Thing
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.language.parsing import FORMAL
from visualgebra.language.printing import shorten
from visualgebra.language.walk import walk_all
from visualgebra.logic.assumptions import Assumptions
from visualgebra.logic.rule_names import RuleNames
from visualgebra.logic.sat import can_hold
from visualgebra.logic.theory import theory_of

if TYPE_CHECKING:
    from visualgebra.logic.rules import Rules

T = TypeVar("T")

ASSUME = "assume"
_IS_A = re.compile(
    r"""((?:[^"]|"[^"]*")*?)(?<!\bthere)(?<!\bthat)(?<!\bwhich)(?<!\bwho)"""
    r"\s(?:is[\s_-]*an?|are)(?:\s+(?:kind|type|sort)s?\s+of)?(\s.*|)",
    re.IGNORECASE,
)


class Line(NamedTuple):
    """One `line` of a book, at its `place`. Once it is read, it has a query `written_out`, or else a `problem`."""

    place: str
    line: str
    name: str  # empty where the line has none
    query: Query
    threshold: float | None = None
    written_out: Expression | None = None  # with no rule's name left in it
    problem: str | None = None
    uses: tuple[str, ...] = ()  # the normalised names of the rules that it names
    broad: Expression | None = None  # what follows IS A. What is `written_out` then stands before it

    @property
    def key(self) -> str:
        """The name, as names are compared."""
        return normalize_name(self.name)

    @property
    def is_assumption(self) -> bool:
        return self.key == ASSUME


class Rule(NamedTuple, Generic[T]):
    """A rule that has passed a check. `named` stands for it in any function that takes a query."""

    place: str
    query: Expression  # with the rules that it names written out
    named: InBook
    checked: T
    notes: list[str]  # on its text, beside those that `checked` has


class Book:
    """Some `Rules`, read against one `lexicon`. `lines` has them all in order, and `rules` the named ones by key."""

    def __init__(self, source: Rules, lexicon: Lexicon) -> None:
        self.source, self.lexicon, self.lines = source, lexicon, list(source.lines)
        self._places: dict[str, int] = {}
        for at, line in enumerate(self.lines):
            if not line.name:
                self.lines[at] = line._replace(problem="expected 'name: query'")
            elif not line.is_assumption and self._places.setdefault(line.key, at) != at:
                self.lines[at] = line._replace(problem=f"the name {line.name!r} is already taken")
        self.names = RuleNames((self.lines[at].name for at in self._places.values()), lexicon)
        self._parses: dict[int, list[Parsed]] = {}
        self._blameless: set[int] = set()  # the lines that only build on one which has a problem
        for step, order in ((self._parse, lambda: range(len(self.lines))), (self._write_out, self._order)):
            for at in order():
                try:
                    self.lines[at] = self.lines[at] if self.lines[at].problem else step(at, self.lines[at])
                except QueryError as error:
                    self.lines[at] = self.lines[at]._replace(problem=str(error))
        self.rules = {key: self.lines[at] for key, at in self._places.items()}

    def _parse(self, at: int, line: Line) -> Line:
        lexicon = self.names.lexicon
        if not isinstance(line.query, str) or line.key in normalize_name(line.query):
            lexicon = self.lexicon.with_query_names(lexicon.query_names - {line.key})
        text = " ".join(line.query.split()) if isinstance(line.query, str) else ""
        is_a = _IS_A.fullmatch(text) if line.is_assumption or " IS A " in text else None
        if is_a and not line.is_assumption:
            raise QueryError(f"IS A stands only in an assumption: write '{ASSUME}: {shorten(text, 80)}'")
        self._parses[at] = [parse_english(each, lexicon) for each in (is_a.groups() if is_a else [line.query])]
        uses = (name for each in self._parses[at] for name in self.names.used_in(each.tree, line.key))
        return line._replace(uses=tuple(uses))

    def _order(self) -> list[int]:
        """Return the lines with each after the rules that it names. Those in a circle get that as their problem."""
        needs = {at: [self._places[name] for name in line.uses] for at, line in enumerate(self.lines)}
        while True:
            try:
                return list(TopologicalSorter(needs).static_order())
            except CycleError as error:
                circle = error.args[1][::-1]
                shown = shorten(" uses ".join(repr(self.lines[at].name) for at in circle), 300)
                for at in circle:
                    self.lines[at], needs[at] = self.lines[at]._replace(problem=f"a circle: {shown}"), []

    def _write_out(self, at: int, line: Line) -> Line:
        for name in (name for name in line.uses if self.lines[self._places[name]].problem):
            self._blameless.add(at)
            self.meaning(name)  # which raises
        query, *broad = (self.names.written_out(each.tree, self.meaning, line.key) for each in self._parses[at])
        line = line._replace(written_out=query, broad=broad[0] if broad else None)
        if broad:
            self._kinds(line)
        return line

    def meaning(self, name: str) -> Expression:
        """Return the query of a rule, by its key."""
        line = self.lines[at := self._places[name]]
        if line.written_out is None:
            cause = str(line.problem).partition("\n")[0]
            raise QueryError(cause if at in self._blameless else f"the rule {line.name!r} cannot run: {cause}")
        return line.written_out

    def written_out(self, tree: Expression) -> Expression:
        """Return a parsed query with the rules that it names written out."""
        return self.names.written_out(tree, self.meaning)

    def slips(self, tokens: Sequence[Token]) -> list[Slip]:
        """Return the words of a text that look like misspelt names of rules."""
        return [slip for slip, _ in self.names.misspelt(tokens)]

    def misspelt(self, name: str) -> list[tuple[str, Slip, str]]:
        """Return the words in a rule that are almost another's name, each with its slip and that name."""
        line = self.lines[at := self._places[name]]
        text = line.query if isinstance(line.query, str) else shorten(line.query, 10_000).removesuffix("…")
        with suppress(QueryError):
            found = self.names.misspelt(self._parses[at][0].tokens or FORMAL.lex(text), line.key)
            return [(text[slip.start : slip.end], slip, name) for slip, name in found]
        return []

    def _faults(self) -> dict[int, str]:
        """Return the lines' own problems. A line is not blamed for that of a rule which it builds on."""
        return {at: line.problem for at, line in enumerate(self.lines) if line.problem and at not in self._blameless}

    def _refuse(self, faults: Mapping[int, str]) -> None:
        if faults:
            shown = "\n".join(f"{self.lines[at].place}: {faults[at]}" for at in sorted(faults))
            raise QueryError(f"{len(faults)} of the {len(self.lines)} queries cannot run:\n{shown}")

    def require_readable(self) -> Book:
        """Return the book. One error lists every line that cannot be read, or else the assumptions that clash."""
        self._refuse(self._faults())
        _ = self.assumptions
        return self

    def checked(self, check: Callable[[Query], T]) -> dict[str, Rule[T]]:
        """Return the rules by name, in order. One error lists every line that fails, with its place.

        `check` gets each rule's own part, with TRUE for the rules that it builds on, so a long chain is checked once.
        """
        faults, found = self._faults(), {}
        for at in self._places.values():
            line = self.lines[at]
            try:
                if line.key == "id":
                    raise QueryError(f"the name {line.name!r} is already taken")
                if line.written_out is not None:
                    own = self.names.written_out(self._parses[at][0].tree, self.meaning, line.key, alone=TRUE)
                    named, checked = InBook(Concept(line.name), self.source), check(own if line.uses else line.query)
                    found[line.name] = Rule(line.place, line.written_out, named, checked, self._notes(at))
            except QueryError as error:
                faults[at] = str(error)
        self._refuse(faults)
        if not found:
            raise QueryError("there are no queries to tag")
        _ = self.assumptions
        return found

    def _notes(self, at: int) -> list[str]:
        """Return the notes on a rule's text that its own part would not get, with names left as they were typed."""
        notes = [slip.note for _, slip, _ in self.misspelt(self.lines[at].key)]
        if self.lines[at].uses:
            with suppress(QueryError):  # as where a rule has the name of a label that is too rare to use
                reading = read(self.lines[at].query, self.names.lexicon.with_any_name())
                notes += [*reading.notes, *reading.offers]
        return notes

    @cached_property
    def _binders(self) -> tuple[Binder, Binder]:
        return Binder(self.lexicon), Binder(ANY_NAME)

    def _either_way(self, bind: Callable[[Binder], Expression]) -> Expression:
        try:
            return bind(self._binders[0])
        except QueryError:
            return bind(self._binders[1])

    def bound(self, queries: Sequence[Expression]) -> list[Expression]:
        """Return some written-out queries bound. A word that the lexicon lacks is a name of its own, and no error."""

        def visit(node: Expression, below: list[Expression]) -> Expression:
            return self._either_way(node.bind) if isinstance(node, Atom) else node.with_operands(below)

        return walk_all(queries, visit)

    def _kinds(self, line: Line) -> tuple[str, list[Thing]]:
        """Return the key of the broad word of an `IS A`, and its kinds."""
        assert line.written_out is not None
        assert line.broad is not None
        sides = line.written_out.operands if isinstance(line.written_out, Or) else [line.written_out]
        things = [side.thing("each side of IS A is") for side in (line.broad, *sides)]
        broad, *kinds = (self._either_way(lambda binder, thing=thing: binder.thing(thing)) for thing in things)  # type: ignore[misc]
        if type(broad) is not Concept:
            raise QueryError(f"one noun or attribute must follow IS A, not {shorten(broad, 80)}")
        for kind in (kind for kind in kinds if not isinstance(kind, Concept | Phrase)):
            raise QueryError(f"a noun or a phrase must stand before IS A, not {shorten(kind, 80)}")
        return broad.key, [kind.thing("each side of IS A is") for kind in kinds]

    def assuming(self, lines: Sequence[Line]) -> Assumptions:
        """Return what some of the assumptions say."""
        kinds: dict[str, list[Thing]] = {}
        for key, things in (self._kinds(line) for line in lines if line.broad is not None):
            kinds.setdefault(key, []).extend(things)
        holding = self.bound(
            [line.written_out for line in lines if line.written_out is not None and line.broad is None]
        )
        return Assumptions(self.lexicon, holding, kinds, self._words)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(map(concept_key, self.rules))

    @cached_property
    def assumptions(self) -> Assumptions:
        """What the book assumes. It is an error if that cannot be read, or cannot all be true."""
        self._refuse({at: line.problem for at, line in enumerate(self.lines) if line.is_assumption and line.problem})
        lines = [line for line in self.lines if line.is_assumption]
        if not self._clash(lines):
            return self.assuming(lines)
        size = len(lines)
        while size > 1:  # drop what has no part in it, by ever smaller runs
            size = (size + 1) // 2
            for start in reversed(range(0, len(lines), size)):
                lines = fewer if self._clash(fewer := lines[:start] + lines[start + size :]) else lines
        shown = "\n".join(f"{line.place}: {shorten(line.query)}" for line in lines)
        raise QueryError(f"the rules contradict themselves, as no photo can satisfy these assumptions:\n{shown}")

    def _clash(self, lines: Sequence[Line]) -> bool:
        assumptions = self.assuming(lines)
        if not assumptions.holding:
            return False
        return not can_hold(TRUE, theory_of(self.lexicon).under(assumptions, assumptions.holding))
