"""A reduced, ordered decision diagram of a bound query: its cases, with no two overlapping.

A variable is a single-valued column, a Boolean concept or a remainder. A node names only the values
that lead somewhere other than its default, so a column of any size costs what the query says about it.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from typing import NamedTuple

from visualgebra.errors import LimitError
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.walk import itself, walk_all
from visualgebra.logic.circuit import FALSE, TRUE, Circuit
from visualgebra.logic.theory import Theory

MAX_STEPS = 150_000
_FIRST_TRY = 2_000


class Node(NamedTuple):
    level: int
    default: int  # the edge to follow when none of the values below holds
    branches: tuple[tuple[int, int], ...]  # a key of `Diagram.atoms`, and its edge


class _OutOfSteps(Exception):
    pass


def _clustered(circuit: Circuit) -> list[int]:
    """Return the variables in an order that puts those of each small AND side by side."""
    sizes = [1] * len(circuit.inputs)
    for number, inputs in enumerate(circuit.inputs):
        sizes[number] = min(1 + sum(sizes[abs(edge)] for edge in inputs), MAX_STEPS)
    runs = {number: deque([number]) for number in circuit.atoms}
    below = {number: number for number in circuit.atoms}  # a variable under each node
    for number in sorted(range(len(sizes)), key=sizes.__getitem__):
        for edge in circuit.inputs[number]:
            left, right = runs[below.setdefault(number, below[abs(edge)])], runs[below[abs(edge)]]
            if left is not right and len(left) >= len(right):
                left.extend(right)
                runs.update(dict.fromkeys(right, left))
            elif left is not right:
                right.extendleft(reversed(left))
                runs.update(dict.fromkeys(left, right))
    return [number for run in {id(run): run for run in runs.values()}.values() for number in run]


def _newest_first(circuit: Circuit, goals: list[int], theory: Theory) -> list[int]:
    """Return the variables with each query's own above those of earlier queries, whose nodes it can then reuse.

    Objects come before all, as they decide which remainders count.
    """
    ends = list(accumulate(map(abs, goals), max))
    return sorted(circuit.atoms, key=lambda n: (circuit.atoms[n].key not in theory.objects, -bisect_left(ends, n)))


class Diagram:
    """The decision diagram of some queries, which share its nodes. Each has one of the `roots`; `root` is the first.

    An edge is a node's number, negative where negated. The root of a constant query is TRUE or FALSE.
    """

    def __init__(self, queries: Expression | Sequence[Expression], theory: Theory, max_steps: int = MAX_STEPS) -> None:
        circuit = Circuit(theory.definition)
        goals = circuit.add_all([queries] if isinstance(queries, Expression) else queries)
        self.atoms: dict[int, Atom] = circuit.atoms
        self.necessary = circuit.necessary_clauses(goals[0]) if len(goals) == 1 else []
        # The order of the variables decides the size. The plain one gets a short try, and the last word.
        plain = _newest_first(circuit, goals, theory) if len(goals) > 1 else []
        short = min(max_steps, _FIRST_TRY + 4 * circuit.size)
        for clustered, steps in dict.fromkeys([(False, short), (True, max_steps), (False, max_steps)]):
            with suppress(_OutOfSteps):
                self.roots = self._build(circuit, goals, theory, _clustered(circuit) if clustered else plain, steps)
                self.root = self.roots[0]
                del self._numbers, self._conjunctions
                return
        raise LimitError(
            f"the query's decision diagram passes the limit of {max_steps:,} steps: "
            "use the method 'neural' or 'independent', or a simpler query"
        )

    def _build(self, circuit: Circuit, goals: list[int], theory: Theory, order: list[int], steps: int) -> list[int]:
        """Build the goals' nodes. Variables not in `order` follow as they are met, so a long nest grows at its top."""
        self.nodes = [Node(1 << 62, TRUE, ())] * 2
        self._numbers: dict[Node, int] = {}
        self._conjunctions: dict[tuple[int, int], int] = {}
        self._steps_left = steps
        levels: dict[Hashable, int] = {}

        def level(number: int) -> int:
            return levels.setdefault(theory.column(self.atoms[number]) or number, len(levels))

        def shallow_first(number: int) -> list[int]:
            return sorted(map(abs, circuit.inputs[number]), key=circuit.heights.__getitem__)

        def visit(number: int, below: list[int]) -> int:
            if number in self.atoms:
                return self._node(level(number), FALSE, [(number, TRUE)])
            built = dict(zip(shallow_first(number), below, strict=True))
            return self._all([built[edge] if edge > 0 else -built[-edge] for edge in circuit.inputs[number]])

        for number in order:
            level(number)
        roots = walk_all(list(map(abs, goals)), visit, children=shallow_first, key=itself)
        return [root if goal > 0 else -root for root, goal in zip(roots, goals, strict=True)]

    def _node(self, level: int, default: int, branches: list[tuple[int, int]]) -> int:
        sign = 1 if default > 0 else -1  # a stored default is never negated, which makes nodes unique
        kept = tuple((value, sign * edge) for value, edge in branches if edge != default)
        if not kept:
            return default
        node = Node(level, sign * default, kept)
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return sign * self._numbers[node]

    def _level(self, edge: int) -> int:
        return self.nodes[abs(edge)].level

    def _all(self, edges: list[int]) -> int:
        """Return the AND of some edges. It joins from the bottom up, and by halves, which keeps a long chain quick."""
        result = TRUE
        for _, same_level in groupby(sorted(edges, key=self._level, reverse=True), self._level):
            group = list(same_level)
            while len(group) > 1:
                odd = group[-1:] if len(group) % 2 else []
                group = [*map(self._both, group[::2], group[1::2]), *odd]
            result = self._both(group[0], result)
        return result

    def _known(self, left: int, right: int) -> int | None:
        if left in (FALSE, -right) or right == FALSE:
            return FALSE
        if left in (TRUE, right) or right == TRUE:
            return right if left == TRUE else left
        return self._conjunctions.get((left, right) if left < right else (right, left))

    def _split(self, edge: int, level: int) -> tuple[int, dict[int, int]]:
        node = self.nodes[abs(edge)]
        if node.level != level:
            return edge, {}
        sign = 1 if edge > 0 else -1
        return sign * node.default, {value: sign * child for value, child in node.branches}

    def _both(self, first: int, second: int) -> int:
        stack = [(first, second)]
        while (result := self._known(first, second)) is None:
            left, right = stack[-1]
            if self._known(left, right) is not None:
                stack.pop()
                continue
            level = min(self._level(left), self._level(right))
            (left_default, lefts), (right_default, rights) = (self._split(left, level), self._split(right, level))
            values = sorted(lefts | rights)
            pairs = [(left_default, right_default)]
            pairs += [(lefts.get(value, left_default), rights.get(value, right_default)) for value in values]
            self._steps_left -= 1 + len(values) // 2
            if self._steps_left < 0:
                raise _OutOfSteps
            edges = [edge for pair in pairs if (edge := self._known(*pair)) is not None]
            if len(edges) < len(pairs):
                stack += pairs
                continue
            node = self._node(level, edges[0], list(zip(values, edges[1:], strict=True)))
            self._conjunctions[(left, right) if left < right else (right, left)] = node
            stack.pop()
        return result
