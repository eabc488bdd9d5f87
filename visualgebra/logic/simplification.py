"""A shorter query with the same meaning. A large one is cut into parts small enough for a truth table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from visualgebra.english.reading import Given, Readable
from visualgebra.errors import LimitError, warn
from visualgebra.language.expression import FALSE, TRUE, And, Expression, Or, all_of, any_of
from visualgebra.language.walk import itself, walk
from visualgebra.logic.canonical import factored
from visualgebra.logic.circuit import Circuit
from visualgebra.logic.groups import connected
from visualgebra.logic.measures import literal_count, term_bound
from visualgebra.logic.normal_forms import normal_form
from visualgebra.logic.sat import can_hold
from visualgebra.logic.theory import Theory, bind_all, for_caller
from visualgebra.logic.truth_tables import MAX_NAMES

_WORK = 200_000  # literals looked at, beyond those of ten passes

_Split = tuple[Callable[[list[Expression]], Expression], list[Expression]]  # how to join some parts, and the parts


def simplify(q: Readable, *, given: Given | None = None) -> Expression:
    """Return an equivalent of `q` with no more literals. `given` (labels, an algebra or `Rules`) binds it first.

    Each part of up to twelve names is minimised. Where more are tied together, a warning says that it was not.

    >>> print(simplify("(a AND b) OR (a AND c) OR (a AND b AND d)"))
    a AND (b OR c)
    """
    theory, (expression,) = bind_all(given, q)
    return for_caller(_simplified(expression, theory), given)


def _simplified(expression: Expression, theory: Theory) -> Expression:
    tidy = _tidy(expression)
    if len(tidy.atoms()) <= MAX_NAMES:
        return min(factored(tidy, theory), tidy, expression, key=literal_count)
    if _is_shortest(expression, theory):
        return min(tidy, expression, key=literal_count)
    splitter = _Splitter(theory, _WORK + 10 * min(literal_count(expression), _WORK))
    best = min(_tidy(splitter.run(tidy)), tidy, expression, key=literal_count)
    if not splitter.minimised:
        best = min(best, *_other_forms(best, theory), key=literal_count)
    if len(best.atoms()) <= MAX_NAMES:
        return min(factored(best, theory), best, key=literal_count)
    if not splitter.minimised and not _is_shortest(best, theory):
        warn(f"the query was not minimised, and a shorter one may exist: it ties more than {MAX_NAMES} names together")
    return best


def _tidy(expression: Expression) -> Expression:
    """Return a query in negation normal form, without constants and repeats."""
    circuit = Circuit()
    return circuit.to_expression(circuit.add(expression))


def _families(expression: Expression, theory: Theory) -> list[Hashable]:
    return [family for atom in expression.atoms() for family in set(map(theory.family, theory.meaning(atom).atoms()))]


def _is_shortest(expression: Expression, theory: Theory) -> bool:
    """Return whether each name stands once, and none says anything of another."""
    families = _families(expression, theory)
    return literal_count(expression) == len(expression.atoms()) and len(families) == len(set(families))


def _other_forms(expression: Expression, theory: Theory) -> list[Expression]:
    try:
        if not can_hold(expression, theory):
            return [FALSE]
        if not can_hold(~expression, theory):
            return [TRUE]
        most = min(literal_count(expression), 1000)
        wanted = [dnf for dnf in (True, False) if term_bound(expression, positive=dnf) <= most]
        return [expression, *(normal_form(expression, theory, dnf=dnf) for dnf in wanted)]
    except LimitError:
        return [expression]


@dataclass
class _Splitter:
    """Simplifies a negation normal form part by part. `minimised` stays true while no two parts share a name."""

    theory: Theory
    work: int
    minimised: bool = True

    def run(self, expression: Expression) -> Expression:
        splits: dict[Expression, _Split] = {}

        def parts(node: Expression) -> list[Expression]:
            splits[node] = self._split(node)
            return splits[node][1]

        return walk(expression, lambda node, below: splits[node][0](below), children=parts, key=itself)

    def _split(self, node: Expression) -> _Split:
        self.work -= min(literal_count(node), _WORK) if self.work >= 0 else 0
        self.minimised &= self.work >= 0
        if self.work < 0 or _is_shortest(node, self.theory):
            return lambda _: node, []
        if len(node.atoms()) <= MAX_NAMES:
            return lambda _: min(factored(node, self.theory), node, key=literal_count), []
        outer, inner, dual = (all_of, any_of, Or) if isinstance(node, And) else (any_of, all_of, And)
        if len(groups := self._unconnected(node.operands)) > 1:
            return outer, [outer(group) for group in groups]
        terms = [operand.operands if isinstance(operand, dual) else (operand,) for operand in node.operands]
        ((factor, uses),) = Counter(part for term in terms for part in dict.fromkeys(term)).most_common(1)
        if uses == 1:
            self.minimised = False
            return outer, list(node.operands)
        rest = _tidy(outer([inner([part for part in term if part != factor]) for term in terms if factor in term]))
        others = outer([inner(term) for term in terms if factor not in term])
        self.minimised &= len(self._unconnected([factor, rest, others])) == 3
        return lambda below: outer([inner(below[:2]), below[2]]), [factor, rest, others]

    def _unconnected(self, operands: Sequence[Expression]) -> list[list[Expression]]:
        families = [_families(operand, self.theory) for operand in operands]
        return [[operands[position] for position in group] for group in connected(families)]
