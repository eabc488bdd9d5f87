"""The syntax tree. Nodes are immutable, and no operation on them recurses."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, Literal, NoReturn

from visualgebra.errors import LimitError, QueryError
from visualgebra.language.fold import fold
from visualgebra.language.names import name_key, quote

MAX_PHRASES = 10_000


class Expression:
    """A query. Combine with `&`, `|`, `^` and `~`; `==` compares structure, `equivalent` meaning.

    >>> print(Attribute("leather")(Concept("boots")) & ~(Concept("zipper") | Concept("lace up")))
    leather boots AND NOT (zipper OR "lace up")
    """

    __slots__ = ("_hash", "operands")
    operands: tuple[Expression, ...]
    _hash: int | None

    def _set(self, operands: tuple[Expression, ...] = (), **fields: object) -> None:
        for field, value in {"operands": operands, "_hash": None, **fields}.items():
            object.__setattr__(self, field, value)

    def _arguments(self) -> tuple[Any, ...]:
        """What the constructor takes before the operands."""
        return ()

    def _label(self) -> object:
        return type(self), self._arguments()

    def with_operands(self, operands: Sequence[Expression]) -> Expression:
        return type(self)(*self._arguments(), *operands) if operands else self

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("an Expression is immutable")

    __delattr__ = __setattr__

    def __and__(self, other: Query) -> Expression:
        return And(self, as_expression(other))

    def __or__(self, other: Query) -> Expression:
        return Or(self, as_expression(other))

    def __xor__(self, other: Query) -> Expression:
        return Xor(self, as_expression(other))

    def __rand__(self, other: str) -> Expression:
        return as_expression(other) & self

    def __ror__(self, other: str) -> Expression:
        return as_expression(other) | self

    def __rxor__(self, other: str) -> Expression:
        return as_expression(other) ^ self

    def __invert__(self) -> Expression:
        return Not(self)

    def __bool__(self) -> NoReturn:
        raise TruthValueError("a query has no truth value: write a & b, a | b and ~a, not 'and', 'or', 'not'")

    def __hash__(self) -> int:
        def visit(node: Expression, below: list[int]) -> int:
            value = hash((node._label(), *below)) if node._hash is None else node._hash
            object.__setattr__(node, "_hash", value)
            return value

        if self._hash is not None:
            return self._hash
        return fold(self, visit, children=lambda node: node.operands if node._hash is None else ())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expression):
            return NotImplemented
        pairs, seen = [(self, other)], set()
        while pairs:
            left, right = pairs.pop()
            if left is not right and (id(left), id(right)) not in seen:
                if left._label() != right._label() or len(left.operands) != len(right.operands):
                    return False
                seen.add((id(left), id(right)))
                pairs.extend(zip(left.operands, right.operands, strict=True))
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        steps: list[_Step] = []

        def visit(node: Expression, below: list[int]) -> int:
            steps.append((type(node), node._arguments(), below))
            return len(steps) - 1

        fold(self, visit)
        return _rebuild, (steps,)

    def __str__(self) -> str:
        from visualgebra.language.printing import to_text

        return to_text(self)

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def evaluate(self, values: Mapping[str, bool]) -> bool:
        """The query's truth, given each name's. A phrase is keyed by its printed text."""
        from visualgebra.language.semantics import interpret

        known = {name_key(name): bool(value) for name, value in values.items()}

        def literal(atom: Atom, positive: bool) -> bool:
            if atom.key not in known:
                raise QueryError(f"no value is given for {atom.name!r}")
            return known[atom.key] == positive

        return interpret(self, literal, all, any)

    def to_sympy(self) -> Any:
        """The query as a SymPy Boolean, with one `Symbol` for each name."""
        from visualgebra.logic.sympy_bridge import to_sympy

        return to_sympy(self)


class TruthValueError(QueryError, TypeError):
    """`bool(query)`, which is what Python's `and`, `or` and `not` ask for."""


Query = Expression | str
_Step = tuple[type[Expression], tuple[Any, ...], list[int]]


def _rebuild(steps: list[_Step]) -> Expression:
    nodes: list[Expression] = []
    for kind, arguments, below in steps:
        nodes.append(kind(*arguments, *(nodes[position] for position in below)))
    return nodes[-1]


def as_expression(query: Query) -> Expression:
    from visualgebra.language.parsing import parse

    return parse(query)


def _checked(name: str) -> str:
    if not isinstance(name, str):
        raise QueryError(f"a name must be text, not {type(name).__name__}")
    if not name:
        raise QueryError("a name cannot be empty")
    return unicodedata.normalize("NFC", name)


class Atom(Expression):
    """What logic treats as one variable. Atoms with the same `key` are the same variable."""

    __slots__ = ("key", "name", "words")
    name: str
    key: str
    words: tuple[str, ...]

    def _arguments(self) -> tuple[Any, ...]:
        return self.words

    def _label(self) -> object:
        return tuple(map(name_key, self.words))


class Concept(Atom):
    """One name, whatever characters it holds."""

    __slots__ = ()

    def __init__(self, name: str) -> None:
        name = _checked(name)
        self._set(name=name, key=name_key(name), words=(name,))


class Phrase(Atom):
    """Attributes, then an object."""

    __slots__ = ()

    def __init__(self, *words: str) -> None:
        name = " ".join(map(quote, words))
        self._set(name=name, key=name_key(name), words=words)

    @property
    def inner(self) -> Atom:
        """What the first attribute is applied to."""
        return atom_of(self.words[1:])


def atom_of(words: Sequence[str]) -> Atom:
    return Concept(words[0]) if len(words) == 1 else Phrase(*words)


class Constant(Expression):
    __slots__ = ("value",)
    value: bool

    def __init__(self, value: bool) -> None:
        self._set(value=value)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.value,)


class Not(Expression):
    __slots__ = ()

    def __init__(self, operand: Expression) -> None:
        self._set((operand,))


class _Chain(Expression):
    """An associative operator: it flattens its own kind, and keeps order and repeats."""

    __slots__ = ()

    def __init__(self, *operands: Expression) -> None:
        flat: list[Expression] = []
        for operand in operands:
            flat += operand.operands if type(operand) is type(self) else (operand,)
        if len(flat) > 2_000_000:
            raise LimitError("the query passes the limit of 2,000,000 operands for one operator")
        self._set(tuple(flat))


class And(_Chain):
    __slots__ = ()


class Or(_Chain):
    __slots__ = ()


class Xor(_Chain):
    """True when an odd number of its operands are."""

    __slots__ = ()


Bound = Literal["AT LEAST", "AT MOST", "EXACTLY"]


class Count(Expression):
    __slots__ = ("bound", "number")
    bound: Bound
    number: int

    def __init__(self, bound: Bound, number: int, *operands: Expression) -> None:
        if not hasattr(number, "__index__") or number < 0:
            raise QueryError(f"{bound} takes a whole number from 0 up, not {number!r}")
        if not operands:
            raise QueryError(f"{bound} {number} OF needs at least one query to count")
        self._set(operands, bound=bound, number=int(number))

    def _arguments(self) -> tuple[Any, ...]:
        return self.bound, self.number

    @property
    def span(self) -> tuple[int, int]:
        """The fewest and the most operands that may hold."""
        return (
            0 if self.bound == "AT MOST" else self.number,
            len(self.operands) if self.bound == "AT LEAST" else self.number,
        )


TRUE, FALSE = Constant(True), Constant(False)


def all_of(operands: Sequence[Expression]) -> Expression:
    return And(*operands) if len(operands) > 1 else operands[0] if operands else TRUE


def any_of(operands: Sequence[Expression]) -> Expression:
    return Or(*operands) if len(operands) > 1 else operands[0] if operands else FALSE


def signed(expression: Expression, positive: bool) -> Expression:
    return expression if positive else Not(expression)


def atoms(*expressions: Expression) -> list[Atom]:
    """The distinct atoms, in the order of their first appearance."""
    found: dict[str, Atom] = {}
    for expression in expressions:
        fold(expression, lambda node, _: found.setdefault(node.key, node) if isinstance(node, Atom) else None)
    return list(found.values())


def phrase(parts: Sequence[Expression]) -> Expression:
    """Words side by side. An OR among them distributes: `(a OR b) c` is `a c OR b c`."""
    choices = []
    for part in parts:
        options = part.operands if isinstance(part, Or) else (part,)
        choices.append([option.words for option in options if isinstance(option, Atom)])
        if len(choices[-1]) < len(options):
            raise QueryError("only OR may stand inside a phrase")
    count = prod(map(len, choices))
    if count > MAX_PHRASES or count * sum(max(map(len, options)) for options in choices) > 20 * MAX_PHRASES:
        raise LimitError(f"the phrase expands past the limit of {MAX_PHRASES:,} phrases or {20 * MAX_PHRASES:,} words")
    return any_of([atom_of([word for words in chosen for word in words]) for chosen in product(*choices)])


class Attribute:
    """A word that modifies an object.

    >>> print(Attribute("old")(Attribute("wooden")("chair OR table")))
    old wooden chair OR old wooden table
    """

    def __init__(self, name: str) -> None:
        self.name = _checked(name)

    def __call__(self, target: Query) -> Expression:
        return phrase([Concept(self.name), as_expression(target)])

    def __repr__(self) -> str:
        return f"Attribute({self.name!r})"


def _count(bound: Bound, number: int, queries: Iterable[Query | Iterable[Query]]) -> Expression:
    groups = ([item] if isinstance(item, Expression | str) else item for item in queries)
    return Count(bound, number, *(as_expression(query) for group in groups for query in group))


def at_least(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """True when `n` or more of the queries are. They come one by one, or as a list.

    >>> print(at_least(2, "a", "b", "NOT c"))
    AT LEAST 2 OF (a, b, NOT c)
    """
    return _count("AT LEAST", n, queries)


def at_most(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """True when `n` or fewer of the queries are."""
    return _count("AT MOST", n, queries)


def exactly(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """True when just `n` of the queries are."""
    return _count("EXACTLY", n, queries)
