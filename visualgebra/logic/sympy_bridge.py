"""The bridge to SymPy. Names become `Symbol`s directly, and never pass through `sympify`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter, eq, ge, gt, le, lt, ne
from typing import Any

from visualgebra.errors import LimitError, QueryError
from visualgebra.language import expression as ast
from visualgebra.language.builders import Field
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.language.parsing import parse
from visualgebra.language.printing import shorten
from visualgebra.language.semantics import interpret, threshold
from visualgebra.language.walk import itself, walk

MAX_NODES = 200_000  # written out as a tree, which is how SymPy walks it: about half a second

Cube = tuple[tuple[int, bool], ...]  # an AND of variables, by position, each with its polarity

_FROM_SYMPY: dict[str, Callable[..., Expression]] = {
    "BooleanTrue": lambda: ast.TRUE,
    "BooleanFalse": lambda: ast.FALSE,
    "Not": ast.Not,
    "And": ast.And,
    "Or": ast.Or,
    "Xor": ast.Xor,
    "Nand": lambda *parts: ~ast.And(*parts),
    "Nor": lambda *parts: ~ast.Or(*parts),
    "Xnor": lambda *parts: ~ast.Xor(*parts),
    "Implies": lambda condition, consequence: ~condition | consequence,
    "Equivalent": lambda *parts: ast.And(*parts) | ast.And(*map(ast.Not, parts)),
    "ITE": lambda condition, yes, no: condition & yes | ~condition & no,
}


def _name(atom: Atom) -> str:
    """Return a symbol's name. That of a phrase has its brackets, as `(sleeping) cat` is not `sleeping cat`."""
    return atom.text if isinstance(atom, Phrase) and atom.typed == atom.words else atom.name


def _atom_named(name: str) -> Atom:
    """Return a phrase or a comparison, if this is just how one prints, and otherwise a concept."""
    try:
        atom = parse(name)
    except QueryError:
        return Concept(name)
    return atom if isinstance(atom, Atom) and _name(atom) == name else Concept(name)


@cache
def _concept_symbol() -> Any:
    import sympy

    class ConceptSymbol(sympy.Symbol):
        """One concept whose name, such as `lace up`, would read as a phrase. `subs` takes the plain symbol too."""

        def _eval_subs(self, old: Any, new: Any) -> Any:
            return new if old == sympy.Symbol(self.name) else None

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            return _symbol, (Concept(self.name),)

    return ConceptSymbol


@cache
def _phrase_symbol() -> Any:
    import sympy

    class PhraseSymbol(sympy.Symbol):
        """A phrase with brackets in its name. `subs` takes the symbol of the phrase's `name`, which has none, too."""

        def _eval_subs(self, old: Any, new: Any) -> Any:
            return new if old in (sympy.Symbol(self.name), sympy.Symbol(_atom_named(self.name).name)) else None

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            return _symbol, (_atom_named(self.name),)

    return PhraseSymbol


def _symbol(atom: Atom) -> Any:
    import sympy

    if _name(atom) != atom.name:
        return _phrase_symbol()(_name(atom))
    plain = not isinstance(atom, Concept) or atom.name.isidentifier() or _atom_named(atom.name) == atom
    return (sympy.Symbol if plain else _concept_symbol())(atom.name)


def to_sympy(expression: Expression) -> Any:
    import sympy

    def total(sizes: list[int]) -> int:
        return min(1 + sum(sizes), MAX_NODES + 1)

    def size(node: Expression, below: list[int]) -> int:
        if isinstance(node, ast.Count):
            below = [threshold(number, below, total, total) for number in (node.span[0], node.span[1] + 1)]
        return total(below)

    if walk(expression, size) > MAX_NODES:
        raise LimitError(f"written out for SymPy, the query passes the limit of {MAX_NODES:,} terms")
    symbols: dict[object, Any] = {}
    operators = {ast.And: sympy.And, ast.Or: sympy.Or, ast.Xor: sympy.Xor, ast.Not: sympy.Not}

    def visit(node: Expression, below: list[Any]) -> Any:
        if isinstance(node, Atom):
            return symbols.setdefault((node.key, getattr(node, "apart", None)), _symbol(node))
        if isinstance(node, ast.Constant):
            return sympy.true if node.value else sympy.false
        if isinstance(node, ast.Count):
            enough, too_many = (threshold(number, below, _all, _any) for number in (node.span[0], node.span[1] + 1))
            return sympy.And(enough, sympy.Not(too_many))
        return operators[type(node)](*below)

    try:
        return walk(expression, visit)
    except RecursionError:
        raise LimitError("the query nests too deeply for SymPy, which meets Python's recursion limit") from None


def from_sympy(boolean: Any) -> Expression:
    """Return the query that a SymPy `boolean` means, which undoes `to_sympy`.

    It takes symbols, true, false, And, Or, Not, Xor, Nand, Nor, Xnor, Implies, Equivalent and ITE. A symbol that
    is named as a phrase prints, such as `Symbol("red car")`, is that phrase. `Symbol("price") < 100`
    compares a fact.

    >>> from sympy import Implies, symbols
    >>> print(from_sympy(Implies(*symbols("rain umbrella"))))
    NOT rain OR umbrella
    """
    import sympy

    if isinstance(boolean, bool):
        return ast.Constant(boolean)
    if not isinstance(boolean, sympy.Basic):
        raise QueryError(f"from_sympy takes a SymPy Boolean, not {type(boolean).__name__}")
    symbols: dict[str, Any] = {}

    def visit(node: Any, below: list[Expression]) -> Expression:
        if isinstance(node, sympy.Symbol):
            atom = Concept(node.name) if isinstance(node, _concept_symbol()) else _atom_named(node.name)
            if (other := symbols.setdefault(atom.key, node)) != node:
                raise QueryError(f"the symbols {other.name!r} and {node.name!r} would be one concept: rename one")
            return atom
        if node.is_Relational:
            return _comparison(node.canonical)
        return _FROM_SYMPY[type(node).__name__](*below)

    def operands(node: Any) -> Sequence[Any]:
        if node.is_Relational and node.canonical.lhs.is_Symbol and node.canonical.rhs.is_Number:
            return ()
        if not isinstance(node, sympy.Symbol) and type(node).__name__ not in _FROM_SYMPY:
            raise QueryError(f"from_sympy takes Booleans of symbols, not {shorten(str(node))}")
        return node.args

    return walk(boolean, visit, children=operands, key=itself)


def _comparison(relation: Any) -> Expression:
    field, value = Field(relation.lhs.name), int(relation.rhs) if relation.rhs.is_Integer else float(relation.rhs)
    return {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}[relation.rel_op](field, value)


def _all(parts: list[Any]) -> Any:
    import sympy

    return sympy.And(*parts)


def _any(parts: list[Any]) -> Any:
    import sympy

    return sympy.Or(*parts)


def _variables(size: int) -> dict[Any, int]:
    import sympy

    return {sympy.Symbol(f"x{position}"): position for position in range(size)}


def _cubes(form: Any, variables: dict[Any, int], *, dnf: bool) -> list[Cube]:
    """Return the terms of a DNF, or those of the negation of a CNF."""
    import sympy

    if not form.free_symbols:
        return [()] if bool(form) == dnf else []
    outer, inner = (sympy.Or, sympy.And) if dnf else (sympy.And, sympy.Or)
    return sorted(
        tuple(sorted((variables[part.free_symbols.pop()], part.is_Symbol == dnf) for part in inner.make_args(group)))
        for group in outer.make_args(form)
    )


def minimal_dnf(size: int, true_rows: Sequence[int], free_rows: Sequence[int]) -> list[Cube]:
    """Return SymPy's smallest DNF of a truth table. Bit i of a row is variable i; free rows may go either way."""
    import sympy

    variables = _variables(size)
    return _cubes(sympy.SOPform(list(variables)[::-1], list(true_rows), list(free_rows)), variables, dnf=True)


def distributed(expression: Expression, names: Sequence[Atom], *, dnf: bool) -> list[Cube]:
    """Return SymPy's DNF of a query or, if not `dnf`, the terms that its CNF rules out."""
    import sympy

    variables = _variables(len(names))
    symbols = dict(zip(map(attrgetter("key"), names), variables, strict=True))
    convert, inner, outer = (sympy.to_dnf, _all, _any) if dnf else (sympy.to_cnf, _any, _all)
    # From the atoms up: given a whole nest at once, SymPy multiplies its inner parts out again for each outer term.
    # A CNF is built as the dual of the negation's DNF, which is how its size was bounded.
    form = interpret(
        expression,
        lambda atom, sign: symbols[atom.key] if sign == dnf else ~symbols[atom.key],
        lambda parts: convert(inner(parts)),
        outer,
        positive=dnf,
    )
    return _cubes(form, variables, dnf=dnf)
