"""AND, OR and NOT on probabilities: a query's logit as sums of products of its variables' probabilities.

The probabilities of true and of false are built side by side, and nothing is ever subtracted. So a logit keeps
its precision at both ends, and `NOT q` is exactly `q` turned over.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from visualgebra.language.expression import Atom
from visualgebra.language.walk import itself, walk_all
from visualgebra.logic.circuit import TRUE
from visualgebra.logic.diagram import Diagram
from visualgebra.scorers.modules.part import Part
from visualgebra.storage.checksums import digest

CERTAIN = 50.0  # the finite logit that stands for TRUE
LEAST_REST = 1e-12  # the least probability that a column has none of the values that a query names

ZERO, ONE = 0, 1  # the registers of the two constants
Both = tuple[int, int]  # the registers of the probabilities of true and of false


class Arithmetic(Protocol):
    """A way to hold the probabilities of some images, such as their logarithms."""

    def constant(self, value: int) -> Any:
        """Return the probability 0 or 1."""

    def true(self, variable: int) -> Any:
        """Return the probability that a variable holds."""

    def false(self, variable: int) -> Any:
        """Return the probability that it does not."""

    def rest(self, taken: list[Any]) -> Any:
        """Return what some probabilities leave of 1."""

    def times(self, a: Any, b: Any) -> Any:
        """Return the product of two probabilities."""

    def plus(self, a: Any, b: Any) -> Any:
        """Return the sum of two probabilities."""


class Formula(Part):
    """Takes the logits of its `variables` to those of one or several queries.

    It is a list of registers, each computed from earlier ones. `outputs` holds the pair of registers of each query.
    """

    def __init__(self) -> None:
        super().__init__()
        self.variables: list[Atom] = []
        self.outputs: list[Both] = []
        self._steps: list[tuple[str, Any]] = [("constant", 0), ("constant", 1)]
        self._registers: dict[tuple[str, Any], int] = {}
        self._positions: dict[str, int] = {}

    @classmethod
    def of_diagram(cls, diagram: Diagram) -> Formula:
        """Return the formula that adds up the probabilities of a decision diagram's cases, which cannot overlap."""
        formula = cls()

        def edges(number: int) -> list[int]:
            node = diagram.nodes[number]
            return [] if number == TRUE else [node.default, *(edge for _, edge in node.branches)]

        def visit(number: int, below: list[Both]) -> Both:
            if number == TRUE:
                return ONE, ZERO
            values = [formula.variable(diagram.atoms[value]) for value, _ in diagram.nodes[number].branches]
            chances = [formula.none_of(values), *(true for true, _ in values)]
            outcomes = [pair if edge > 0 else pair[::-1] for edge, pair in zip(edges(number), below, strict=True)]
            true, false = (
                formula.sum_of(list(zip(chances, side, strict=True))) for side in zip(*outcomes, strict=True)
            )
            return true, false

        tops = list(map(abs, diagram.roots))
        pairs = walk_all(tops, visit, children=lambda number: list(map(abs, edges(number))), key=itself)
        formula.outputs += [pair if root > 0 else pair[::-1] for root, pair in zip(diagram.roots, pairs, strict=True)]
        return formula

    def _add(self, kind: str, argument: Any) -> int:
        if (kind, argument) not in self._registers:
            self._registers[kind, argument] = len(self._steps)
            self._steps.append((kind, argument))
        return self._registers[kind, argument]

    def variable(self, atom: Atom) -> Both:
        """Return the registers of a variable, which is added if it is new."""
        if atom.key not in self._positions:
            self._positions[atom.key] = len(self.variables)
            self.variables.append(atom)
        return self._add("true", self._positions[atom.key]), self._add("false", self._positions[atom.key])

    def position(self, atom: Atom) -> int | None:
        """Return where an atom is among the variables, or None."""
        return self._positions.get(atom.key)

    def none_of(self, values: Sequence[Both]) -> int:
        """Return the register for none of several values of one column holding."""
        return values[0][1] if len(values) == 1 else self._add("rest", tuple(true for true, _ in values))

    def sum_of(self, products: Sequence[tuple[int, int]]) -> int:
        """Return the register for a sum of products, each of two registers."""
        terms = [tuple(factor for factor in pair if factor != ONE) or (ONE,) for pair in products if ZERO not in pair]
        if len(terms) == 1 and len(terms[0]) == 1:
            return terms[0][0]
        return self._add("sum", tuple(terms)) if terms else ZERO

    @property
    def constant(self) -> bool | None:
        """The first query's truth, if that is the same for every image."""
        true, false = self.outputs[0]
        return False if true == ZERO else True if false == ZERO else None

    @cached_property
    def sign(self) -> int:
        """1 if the formula is just its first variable, -1 if it is just NOT that, and 0 otherwise."""
        steps = [self._steps[register] for pair in self.outputs for register in pair]
        return (steps == [("true", 0), ("false", 0)]) - (steps == [("false", 0), ("true", 0)])

    @cached_property
    def checksum(self) -> str:
        return digest(repr(self._steps), repr(self.outputs))

    @cached_property
    def _schedule(self) -> list[tuple[int, list[int]]]:
        """The registers that the outputs need, in order, each with those that it is the last to read."""
        needed, schedule = {register for pair in self.outputs for register in pair}, []
        for register in range(len(self._steps) - 1, -1, -1):
            if register in needed:
                kind, argument = self._steps[register]
                reads = set(argument) if kind == "rest" else set().union(*argument) if kind == "sum" else set()
                schedule.append((register, list(reads - needed)))
                needed |= reads
        return schedule[::-1]

    @property
    def size(self) -> int:
        """The number of registers that are computed."""
        return len(self._schedule)

    def run(self, arithmetic: Arithmetic) -> list[tuple[Any, Any]]:
        """Return each query's probabilities of true and of false, as the `arithmetic` holds them."""
        values: dict[int, Any] = {}
        for register, finished in self._schedule:
            kind, argument = self._steps[register]
            if kind == "sum":
                terms = (reduce(arithmetic.times, (values[factor] for factor in term)) for term in argument)
                values[register] = reduce(arithmetic.plus, terms)
            elif kind == "rest":
                values[register] = arithmetic.rest([values[part] for part in argument])
            else:
                values[register] = getattr(arithmetic, kind)(argument)
            for done in finished:
                del values[done]
        return [(values[true], values[false]) for true, false in self.outputs]

    def forward(self, logits: Tensor) -> Tensor:
        """Return the logits of the queries (queries × images) from those of the variables (variables × images).

        A variable's logit may be infinite, as a label's is. So is then the logit of any query that it settles.
        """
        if self.sign:
            return self.sign * logits[:1]
        return torch.stack([true - false for true, false in self.run(_Logarithms(logits))])


class _Logarithms:
    """Probabilities as their logarithms: a long query cannot underflow, and every image has a gradient."""

    times, plus = staticmethod(torch.add), staticmethod(torch.logaddexp)

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    def constant(self, value: int) -> Tensor:
        return self.logits.new_full(self.logits.shape[1:], 0 if value else -torch.inf)

    def true(self, variable: int) -> Tensor:
        return logsigmoid(self.logits[variable])

    def false(self, variable: int) -> Tensor:
        return logsigmoid(-self.logits[variable])

    def rest(self, taken: list[Tensor]) -> Tensor:
        logs = torch.stack(taken)
        left = (-logs.logsumexp(0).expm1()).clamp_min(LEAST_REST).log()
        return torch.where(logs.amax(0) < 0, left, -torch.inf)  # where a label says that one holds, nothing is left
