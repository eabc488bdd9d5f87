"""The syntax tree. Nodes are immutable, and no operation on them recurses."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from numbers import Real
from operator import is_
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, TypeVar, get_args

from visualgebra.errors import LimitError, QueryError
from visualgebra.language.names import name_key, quote, word_key
from visualgebra.language.walk import walk
from visualgebra.language.word_groups import is_quoted, meaningful

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Definitions, Evidence

T = TypeVar("T")
Need = Literal["model", "embeddings", "facts"]
MAX_ATTRIBUTES = 4  # on one object among several: each shorter phrase is a variable too


class Expression:
    """A query. Combine with `&`, `|`, `^`, `~` and `>>`; `==` compares structure, `equivalent` meaning.

    `a >> b` is `a -> b`. Python binds it more tightly than `&` and groups it to the left, so give it brackets.

    It is a tree of `And`, `Or`, `Xor`, `Not` and `Count` nodes, each with its `operands`, over the atoms `Concept`
    and `Phrase`. `parse` makes one from text.

    >>> print(Phrase("leather", "boots") & ~(Concept("zipper") | Concept("lace up")))
    leather boots AND NOT (zipper OR "lace up")
    """

    __slots__ = ("_hash", "is_unread", "operands", "source")
    operands: tuple[Expression, ...]
    source: str | None  # the text that it was made from, if that has everyday words, which a label could overrule
    is_unread: bool  # the tree leaves those words unread, so it is the text that is compared and printed
    _hash: int | None
    is_thing: ClassVar[bool] = False  # true of a noun or a phrase, which can be counted and placed

    def _set(self, operands: tuple[Expression, ...] = (), **fields: object) -> None:
        put = object.__setattr__
        put(self, "operands", operands)
        put(self, "_hash", None)
        put(self, "source", None)
        put(self, "is_unread", False)
        for field, value in fields.items():
            put(self, field, value)

    def _arguments(self) -> tuple[Any, ...]:
        """Return what the constructor takes before the operands."""
        return ()

    def _label(self) -> object:
        return type(self), self._arguments()

    def _identity(self) -> object:
        return (self._label(), self.source) if self.is_unread else self._label()

    def _maker(self) -> Callable[..., Expression]:
        return type(self)

    def with_operands(self, operands: Sequence[Expression]) -> Expression:
        """Return a node of the same kind over other `operands`. An atom has none, and returns itself.

        >>> print(And("a", "b").with_operands([Concept("c"), Concept("d")]))
        c AND d
        """
        same = len(operands) == len(self.operands) and all(map(is_, operands, self.operands))
        return self if same or not operands else type(self)(*self._arguments(), *operands)

    def with_source(self, text: str, is_unread: bool = False) -> Expression:
        """Record the `text` that this newly made query came from, and return the query. Binding reads that text.

        `is_unread` says that the tree takes its everyday words for names.
        """
        if self is not TRUE and self is not FALSE:  # which all queries share
            object.__setattr__(self, "source", text)
            object.__setattr__(self, "is_unread", is_unread)
            object.__setattr__(self, "_hash", None)
        return self

    def thing(self, context: str) -> Thing:
        """Return this query as a noun or phrase. If it is neither, raise an error that starts with `context`."""
        if not (self.is_thing and isinstance(self, Thing)):
            from visualgebra.language.printing import shorten

            raise QueryError(f"{context} one noun or phrase, not {shorten(self, 80)}")
        return self

    def where(self, condition: Any) -> Expression:
        """Return this noun or phrase with a `condition` on one object, as square brackets give it.

        The condition is a text, an `Attribute`, or a query of attributes and of `Field`s such as "area".

        >>> print(Concept("person").where("area < 0.01 AND NOT overlaps helmet"))
        person[area < 0.01 AND NOT overlaps helmet]
        """
        from visualgebra.language.builders import where

        return where(self, condition)

    def fold(self, visit: Callable[[Expression, list[T]], T]) -> T:
        """Walk the tree: call `visit(node, the results for its operands)` from the atoms up.

        Return the root's result. Nothing recurses, and a node that is shared is visited once.

        >>> And("a", "b OR NOT c").fold(lambda node, depths: 1 + max(depths, default=0))
        4
        """
        return walk(self, visit)

    def atoms(self) -> list[Atom]:
        """Return the distinct atoms, in the order of their first appearance.

        >>> [atom.name for atom in And("red car", "bus OR NOT red car").atoms()]
        ['red car', 'bus']
        """
        return atoms(self)

    def substitute(self, mapping: Mapping[Any, Query | bool]) -> Expression:
        """Return the query with words replaced, all at once.

        `mapping` goes from an atom, or its name, to a query or a bool. It also reaches a plural, and a word inside a
        phrase, a count or a relation. A replacement that cannot stand there raises `QueryError`.

        >>> print(And("pet", "NOT wet").substitute({"pet": "cat OR dog", Concept("wet"): False}))
        (cat OR dog) AND NOT FALSE
        >>> print(And("red dog", "count(dogs) > 1").substitute({"dog": "cat"}))
        red cat AND count(cat) > 1
        """
        from visualgebra.english.substitution import substitute

        values = {
            key: as_expression(value)
            if isinstance(value, Expression | str)
            else Constant(_truth_value(value, repr(key)))
            for key, value in mapping.items()
        }
        known = _by_name(values)
        return substitute(self, values, lambda atom: next((known[key] for key in _keys(atom) if key in known), None))

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("an Expression is immutable")

    __delattr__ = __setattr__

    def __and__(self, other: Query) -> Expression:
        return And(self, as_expression(other))

    def __or__(self, other: Query) -> Expression:
        return Or(self, as_expression(other))

    def __xor__(self, other: Query) -> Expression:
        return Xor(self, as_expression(other))

    def __rshift__(self, other: Query) -> Expression:
        return Or(Not(self), as_expression(other))

    def __rrshift__(self, other: str) -> Expression:
        return _left_operand(other) >> self

    def __rand__(self, other: str) -> Expression:
        return _left_operand(other) & self

    def __ror__(self, other: str) -> Expression:
        return _left_operand(other) | self

    def __rxor__(self, other: str) -> Expression:
        return _left_operand(other) ^ self

    def __invert__(self) -> Expression:
        return Not(self)

    def __bool__(self) -> NoReturn:
        raise TruthValueError("a query has no truth value: write a & b, a | b and ~a, not 'and', 'or', 'not'")

    def __hash__(self) -> int:
        def visit(node: Expression, below: list[int]) -> int:
            value = hash((node._identity(), *below)) if node._hash is None else node._hash
            object.__setattr__(node, "_hash", value)
            return value

        if self._hash is not None or not self.operands:
            return visit(self, [])
        return walk(self, visit, children=lambda node: node.operands if node._hash is None else ())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expression):
            return NotImplemented
        pairs, seen = [(self, other)], set()
        while pairs:
            left, right = pairs.pop()
            if left is not right and (id(left), id(right)) not in seen:
                if left._identity() != right._identity() or len(left.operands) != len(right.operands):
                    return False
                seen.add((id(left), id(right)))
                pairs.extend(zip(left.operands, right.operands, strict=True))
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        steps: list[_Step] = []

        def visit(node: Expression, below: list[int]) -> int:
            maker = partial(_sourced, node._maker(), node.source, node.is_unread) if node.source else node._maker()
            steps.append((maker, node._arguments(), below))
            return len(steps) - 1

        walk(self, visit)
        return _rebuild, (steps,)

    def __str__(self) -> str:
        from visualgebra.language.printing import to_text

        return to_text(self)

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def _repr_latex_(self) -> str | None:
        from visualgebra.language.printing import to_latex

        return to_latex(self)

    def evaluate(self, values: Mapping[Any, bool]) -> bool:
        """Return whether the query is true. `values` gives the truth of each atom, by the atom or by its name.

        Each value is True, False, 1 or 0. A probability or a missing value raises `QueryError`.

        >>> And("red car", "NOT bus").evaluate({"red car": True, "bus": False})
        True
        """
        from visualgebra.language.semantics import interpret

        if hasattr(values, "columns"):
            raise QueryError("evaluate takes the values of one row. For the rows of a table, use query.filter(frame)")
        known = _by_name(values)

        def literal(atom: Atom, positive: bool) -> bool:
            for key in _keys(atom):
                if key in known:
                    return _truth_value(known[key], repr(atom.name)) == positive
            raise QueryError(f"no value is given for {atom.name!r}")

        return interpret(self, literal, all, any)

    def filter(self, frame: T, **options: Any) -> T:
        """Return the rows of a table of tags and facts that match. A missing cell is unknown, and so is no match.

        `frame` is of pandas, Polars, Arrow, DuckDB or Spark. The result has its type, so a lazy frame stays lazy.
        Its columns are read as by `Labels.from_frame`, with the same `options`.

        >>> import pandas
        >>> frame = pandas.DataFrame({"kind": ["hat", "sock", "hat"], "price": [20, 5, None]})
        >>> And("hat", "NOT price > 50").filter(frame).index.tolist()
        [0]
        """
        from visualgebra.labels.filters.frames import filter_frame

        return filter_frame(self, frame, options)

    def to_sql(self, dialect: str | None = None, frame: Any = None, **options: Any) -> str:
        """Return the condition of a WHERE clause, in one of SQLGlot's dialects. It needs the `sql` extra.

        With the `dialect` alone, each word is a yes/no column. With a `frame` of the table's rows, the columns are
        read as `filter` reads them, with the same `options`.

        >>> print(And("NOT wet", "price < 50").to_sql("postgres"))
        ("wet" = FALSE AND "price" < 50)
        """
        from visualgebra.labels.filters.sql import to_sql

        return to_sql(self, dialect, frame, options)

    def to_sympy(self) -> Any:
        """Return the query as a SymPy Boolean, with one `Symbol` for each atom. `from_sympy` goes back.

        >>> And("a", "NOT b").to_sympy()
        a & ~b
        """
        from visualgebra.logic.sympy_bridge import to_sympy

        return to_sympy(self)


def _truth_value(value: Any, owner: str) -> bool:
    """Return a value that equals 1 or 0 as a bool. `bool` itself would take NaN, 0.02 and "no" for True."""
    with suppress(TypeError, ValueError, RuntimeError):  # pandas' NA, arrays and tensors have no one truth
        if value in (False, True):
            return bool(value)
    shown = repr(value) if value is None or isinstance(value, str | Real) else type(value).__name__
    raise QueryError(f"{owner} takes True or False, not {shown}: threshold a probability, and fill in what is missing")


def _keys(atom: Atom) -> list[str]:
    """Return the names under which a mapping may hold an atom: as it was typed, and as it was bound."""
    return [name_key(atom.text), name_key(atom.as_typed().name), name_key(atom.name), atom.key]


def _by_name(mapping: Mapping[Any, T]) -> dict[str, T]:
    return {name_key(key.name if isinstance(key, Atom) else _checked(key)): value for key, value in mapping.items()}


class TruthValueError(QueryError, TypeError):
    """`bool(query)`, which is what Python's `and`, `or` and `not` ask for."""


Query = Expression | str
_Step = tuple[Callable[..., Expression], tuple[Any, ...], list[int]]


def _rebuild(steps: list[_Step]) -> Expression:
    nodes: list[Expression] = []
    for kind, arguments, below in steps:
        nodes.append(kind(*arguments, *(nodes[position] for position in below)))
    return nodes[-1]


def _sourced(maker: Callable[..., Expression], text: str, is_unread: bool, *arguments: Any) -> Expression:
    return maker(*arguments).with_source(text, is_unread)


def _left_operand(value: str) -> Expression:
    """Python reads `Number("dog") >= 2 & cat` as `Number("dog") >= (2 & cat)`, so a number here lacks brackets."""
    if isinstance(value, int):
        raise QueryError(f'{value} is no query: put a comparison in brackets, as in (Number("dog") >= 2) & …')
    return as_expression(value)


def as_expression(query: Query) -> Expression:
    """Return a query as a tree. A text is read as `read_query` reads it, but its names are not yet bound."""
    if isinstance(query, Expression):
        return query
    from visualgebra.english.parsing import parse_operand

    return parse_operand(query)


def _checked(name: str) -> str:
    if not isinstance(name, str):
        raise QueryError(f"a name must be text, not {type(name).__name__}")
    if not name:
        raise QueryError("a name cannot be empty")
    return unicodedata.normalize("NFC", name)


class Atom(Expression):
    """A part of a query with no operator in it. Atoms with the same `key` are the same variable to the logic.

    A subclass says, with no torch, how it prints, how it binds, what the logic knows of it and what makes it true in
    labels. Each of those has a default, and nothing lists the subclasses. Its scorer, in `scorers/`, scores images.
    """

    __slots__ = ("key", "name", "typed", "words", "written")
    name: str
    key: str
    words: tuple[str, ...]  # once bound, these are the names that a model looks up: `person` for `people`
    typed: tuple[str, ...]  # the same words as they are printed
    written: Atom | None  # the unbound atom, where binding had no labels and so only guessed where its names end
    # The least that it takes to answer this atom for an image: a fitted model, its embedding alone, or a lookup.
    needs: ClassVar[Need] = "model"

    def _set(self, operands: tuple[Expression, ...] = (), **fields: object) -> None:
        object.__setattr__(self, "typed", fields["words"])
        object.__setattr__(self, "written", None)
        Expression._set(self, operands, **fields)

    def _arguments(self) -> tuple[Any, ...]:
        return self.words

    def _label(self) -> object:
        return tuple(map(word_key, self.typed))

    @property
    def text(self) -> str:
        """The atom as it is typed in a query."""
        return self.name

    @property
    def title(self) -> str:
        """The atom as the heading of a column of results, with no more quotes than it needs there."""
        return self.text

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The smaller atoms that this one is made of. An explanation shows them below it."""
        return ()

    @property
    def concepts(self) -> list[Concept]:
        """The concepts that a model must know to answer this atom."""
        return list(dict.fromkeys(concept for part in self.parts for concept in part.concepts))

    def as_typed(self) -> Atom:
        """Return the same atom with the names that were typed, in place of those that binding chose."""
        return self

    def canonical(self) -> Atom:
        """Return this bound atom in the one spelling that does not depend on how it was typed."""
        return self

    def bind(self, binder: Binder) -> Expression:
        """Return what this atom means in the names that a `binder` has. By default it is itself."""
        return self

    def definition(self, definitions: Definitions) -> Expression:
        """Return this bound atom in terms of variables, by a theory's `definitions`. By default it is one itself."""
        return self

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return 1, 0 or NaN for each image, by the labels in `evidence`. By default they cannot say."""
        return evidence.unknown(self)


class Remainder(Atom):
    """The variable that says whether an `atom` holds, given that its parts do.

    `red car` is `red AND car AND` its remainder, which says that it is the car that is red.
    """

    __slots__ = ("atom",)
    atom: Atom

    def __init__(self, atom: Atom) -> None:
        self._set(name=atom.name, key=f"{atom.key}\0remainder", words=atom.words, atom=atom)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.atom,)

    def _label(self) -> object:
        return Remainder, self.atom._label()

    @property
    def concepts(self) -> list[Concept]:
        """The concepts of its atom."""
        return self.atom.concepts


class Thing(Atom):
    """An atom that says that an image shows some object of a kind. Such objects can be counted and placed."""

    __slots__ = ()
    is_thing = True

    def broader(self) -> list[Thing]:
        """Return this thing, and then the more general things that each such object is too."""
        raise NotImplementedError


class Concept(Thing):
    """An atom with one `name`, whatever characters it holds.

    Binding sets `typed` where the concept was typed in another form, such as a plural. That form is printed.

    >>> print(Concept("hook and loop"))
    "hook and loop"
    """

    __slots__ = ()
    __match_args__ = ("name",)

    def __init__(self, name: str, *, typed: str | None = None) -> None:
        name = _checked(name)
        self._set(name=name, key=name_key(name), words=(name,), typed=(name if typed is None else _checked(typed),))

    def _maker(self) -> Callable[..., Expression]:
        return type(self) if self.typed == self.words else partial(Concept, typed=self.typed[0])

    @property
    def text(self) -> str:
        """The name, in quotes where it needs them."""
        return quote(self.typed[0])

    @property
    def title(self) -> str:
        """The name as it was typed."""
        return self.typed[0]

    @property
    def concepts(self) -> list[Concept]:
        """Itself, under the name that a model knows."""
        is_plain = type(self) is Concept and self.typed == self.words and self.written is None
        return [self if is_plain else Concept(self.name)]

    def broader(self) -> list[Thing]:
        """Return this concept alone: it has no attributes to drop, as a phrase has."""
        return [Concept(self.name)]

    def as_typed(self) -> Atom:
        """Return the concept under the name that was typed."""
        if self.written is not None:
            return self.written
        return self if self.typed == self.words else Concept(self.typed[0])

    def canonical(self) -> Atom:
        """Return the concept under the name that a model knows."""
        return Concept(self.name) if self.is_thing else self

    def bind(self, binder: Binder) -> Expression:
        """Return the label, fact or word that `binder` takes the name for."""
        return binder.words(self)

    def definition(self, definitions: Definitions) -> Expression:
        """Return the concept in terms of variables, by a theory's `definitions`."""
        return definitions.concept(self)

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return the concept's labels in `evidence`."""
        return evidence.concept(self)


class Phrase(Thing):
    """An atom about one object. Its `words` are the attributes, and last the object.

    `negated` holds the positions of the attributes that the object lacks. `apart` holds those of the words that
    are set apart, as by brackets or quotes; by default, all are, and `bracketed` adds to them. Brackets that change
    nothing are dropped, and the others are printed and compared. Binding sets `typed`, the words as they are printed.

    >>> print(Phrase("red", "old", "car", negated=[1]))
    red (NOT old) car
    >>> print(Phrase("sleeping", "cat"))
    (sleeping) cat
    """

    __slots__ = ("apart", "negated")
    __match_args__ = ("words", "negated")
    negated: frozenset[int]
    apart: frozenset[int]

    def __init__(
        self,
        *words: str,
        negated: Iterable[int] = (),
        apart: Iterable[int] | None = None,
        typed: Sequence[str] | None = None,
        bracketed: Iterable[int] = (),
    ) -> None:
        words, negated = tuple(map(_checked, words)), frozenset(negated)
        if len(words) < 2 or not negated.issubset(range(len(words) - 1)):
            raise QueryError("a Phrase takes attributes and then an object, and negated= lists attributes by position")
        name = " ".join(f"(NOT {quote(word)})" if at in negated else quote(word) for at, word in enumerate(words))
        typed = words if typed is None else tuple(map(_checked, typed))
        apart = meaningful(typed, frozenset(range(len(words)) if apart is None else [*apart, *bracketed]), negated)
        self._set(name=name, key=name_key(name), words=words, typed=typed, negated=negated, apart=apart)

    def _label(self) -> Any:
        return super()._label(), self.negated, self.apart

    def _maker(self) -> Callable[..., Expression]:
        return partial(type(self), negated=self.negated, apart=self.apart, typed=self.typed)

    @property
    def attributes(self) -> tuple[tuple[str, bool], ...]:
        """Each attribute's name, and whether the object has it."""
        return tuple((word, at not in self.negated) for at, word in enumerate(self.words[:-1]))

    @property
    def object(self) -> Concept:
        return Concept(self.words[-1], typed=self.typed[-1])

    @property
    def inner(self) -> Atom:
        """The phrase without its first attribute."""
        if len(self.words) == 2:
            return self.object
        negated, apart = ([at - 1 for at in positions if at] for positions in (self.negated, self.apart))
        return Phrase(*self.words[1:], negated=negated, typed=self.typed[1:], apart=apart)

    @property
    def text(self) -> str:
        """The words as they were typed, with the quotes and brackets that they need."""
        return " ".join(_spelled(word, at in self.negated, at in self.apart) for at, word in enumerate(self.typed))

    @property
    def title(self) -> str:
        """The words, with no quotes unless one is negated."""
        return self.text if self.negated else " ".join(self.typed)

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The phrase without its first attribute."""
        return (self.inner,)

    @property
    def concepts(self) -> list[Concept]:
        """The attributes, and last the object."""
        return list(map(Concept, self.words))

    def broader(self) -> list[Thing]:
        """Return this phrase, then each phrase with fewer of its attributes, and last its object.

        Their attributes are sorted, so `old red car` and `red old car` give the same list.
        """
        attributes = sorted({(name_key(name), not has): name for name, has in self.attributes}.items())
        if len(attributes) > MAX_ATTRIBUTES:
            raise LimitError(f"{self} passes the limit of {MAX_ATTRIBUTES} attributes on one object")
        things: list[Thing] = []
        for size in range(len(attributes), 0, -1):
            for some in combinations(attributes, size):
                negated = [at for at, ((_, lacks), _) in enumerate(some) if lacks]
                things.append(Phrase(*(name for _, name in some), self.words[-1], negated=negated))
        return [*things, Concept(self.words[-1])]

    def as_typed(self) -> Atom:
        """Return the phrase under the names that were typed."""
        if self.written is not None:
            return self.written
        if self.typed == self.words:
            return self
        return Phrase(*self.typed, negated=self.negated, apart=self.apart)

    def canonical(self) -> Atom:
        """Return the phrase with its attributes sorted. One has brackets if it might be read as a part of a name."""
        attributes = sorted(self.attributes, key=lambda each: name_key(each[0]))
        words = [*(name for name, _ in attributes), self.words[-1]]
        negated = [at for at, (_, has) in enumerate(attributes) if not has]
        return Phrase(*words, negated=negated)

    def bind(self, binder: Binder) -> Expression:
        """Return the attributes and the object that `binder` finds among the words."""
        return binder.words(self)

    def definition(self, definitions: Definitions) -> Expression:
        """Return the phrase in terms of its words and a remainder, by a theory's `definitions`."""
        return definitions.phrase(self)

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return whether one object is all that the phrase says, according to `evidence`."""
        return evidence.phrase(self)


def _spelled(word: str, negated: bool, apart: bool) -> str:
    if negated:
        return f"(NOT {quote(word)})"
    return word if not apart else quote(word) if is_quoted(word) else f"({word})"


class Constant(Expression):
    """TRUE or FALSE, as its `value` says."""

    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: bool

    def __init__(self, value: bool) -> None:
        self._set(value=_truth_value(value, "a Constant"))

    def _arguments(self) -> tuple[Any, ...]:
        return (self.value,)


class Not(Expression):
    """True when its `operand`, a query, is false.

    >>> print(Not("a OR b"))
    NOT (a OR b)
    """

    __slots__ = ()
    __match_args__ = ("operand",)

    def __init__(self, operand: Query) -> None:
        self._set((as_expression(operand),))

    @property
    def operand(self) -> Expression:
        return self.operands[0]


class _Chain(Expression):
    """An associative operator: it flattens its own kind, and keeps order and repeats."""

    __slots__ = ()
    __match_args__ = ("operands",)

    def __init__(self, *operands: Query) -> None:
        flat: list[Expression] = []
        for operand in map(as_expression, operands):
            flat += operand.operands if type(operand) is type(self) and not operand.source else (operand,)
        if not flat:
            raise QueryError(f"{type(self).__name__} needs at least one query")
        if len(flat) > 2_000_000:
            raise LimitError("the query passes the limit of 2,000,000 operands for one operator")
        self._set(tuple(flat))


class And(_Chain):
    """True when all of its `operands`, which are queries, are. An `And` among them is flattened.

    >>> print(And("a", "b AND c", "d OR e"))
    a AND b AND c AND (d OR e)
    """

    __slots__ = ()


class Or(_Chain):
    """True when any of its `operands`, which are queries, is. An `Or` among them is flattened."""

    __slots__ = ()


class Xor(_Chain):
    """True when an odd number of its `operands`, which are queries, are.

    >>> Xor("a", "b", "c").evaluate({"a": True, "b": True, "c": True})
    True
    """

    __slots__ = ()


Bound = Literal["AT LEAST", "AT MOST", "EXACTLY"]


class Count(Expression):
    """True when `bound` ("AT LEAST", "AT MOST" or "EXACTLY") `number` of its `operands`, which are queries, are.

    >>> print(Count("AT MOST", 1, "a", "b"))
    AT MOST 1 OF (a, b)
    """

    __slots__ = ("bound", "number")
    __match_args__ = ("bound", "number", "operands")
    bound: Bound
    number: int

    def __init__(self, bound: Bound, number: int, *operands: Query) -> None:
        if bound not in get_args(Bound):
            raise QueryError(f"a Count's bound is 'AT LEAST', 'AT MOST' or 'EXACTLY', not {bound!r}")
        if not hasattr(number, "__index__") or number < 0:
            raise QueryError(f"{bound} takes a whole number from 0 up, not {number!r}")
        if not operands:
            raise QueryError(f"{bound} {number} OF needs at least one query to count")
        self._set(tuple(map(as_expression, operands)), bound=bound, number=int(number))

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
    """Return the AND of any number of queries: TRUE for none, and the query itself for one."""
    return And(*operands) if len(operands) > 1 else operands[0] if operands else TRUE


def any_of(operands: Sequence[Expression]) -> Expression:
    """Return the OR of any number of queries: FALSE for none, and the query itself for one."""
    return Or(*operands) if len(operands) > 1 else operands[0] if operands else FALSE


def signed(expression: Expression, positive: bool) -> Expression:
    """Return a query if `positive`, and else its negation."""
    return expression if positive else Not(expression)


def atoms(*expressions: Expression) -> list[Atom]:
    """Return the distinct atoms, in the order of their first appearance."""
    found: dict[str, Atom] = {}
    waiting, seen = list(expressions[::-1]), set()
    while waiting:  # no `walk`, as nothing is handed up, and this is three times as quick
        if isinstance(node := waiting.pop(), Atom):
            found.setdefault(node.key, node)
        elif id(node) not in seen:
            seen.add(id(node))
            waiting += node.operands[::-1]
    return list(found.values())


def replace_atoms(expression: Expression, replacement: Callable[[Atom], Expression]) -> Expression:
    """Return a query with each atom replaced. A part in which nothing changes stays the same object."""
    return walk(
        expression, lambda node, below: replacement(node) if isinstance(node, Atom) else node.with_operands(below)
    )
