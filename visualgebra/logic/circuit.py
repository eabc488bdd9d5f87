"""Queries as an and-inverter graph: shared AND nodes, with edges that may be negated.

Queries that differ only by order, grouping, repetition or De Morgan's laws become the same node. The SAT
encoding, the decision diagram and the canonical form of a large query all start from here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from operator import neg

from visualgebra.errors import LimitError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.semantics import threshold
from visualgebra.language.walk import itself, walk, walk_all

MAX_EDGES = 2_000_000

# An edge is a node's number, negative where it is negated, as SAT solvers write it.
TRUE, FALSE = 1, -1


class Circuit:
    """An and-inverter graph. Each atom is a variable, unless `define` writes it in terms of others."""

    def __init__(self, define: Callable[[Atom], Expression] = itself) -> None:
        self._define = define
        self._defined: dict[tuple[type, str], int] = {}
        self.inputs: list[tuple[int, ...]] = [(), ()]  # by node; empty for a variable
        self.atoms: dict[int, Atom] = {}
        self.heights = [0, 0]
        self._digests = [b"", b""]  # equal for equal structure, whatever else the circuit holds
        self._nodes: dict[str | frozenset[int], int] = {}
        self._parities: dict[int, frozenset[int]] = {}
        self.size = 0  # connections

    def add(self, expression: Expression) -> int:
        return walk(expression, self._visit)

    def add_all(self, expressions: Sequence[Expression]) -> list[int]:
        """Add several queries, and return their edges. The parts that they share are walked once."""
        return walk_all(expressions, self._visit)

    def _visit(self, node: Expression, below: list[int]) -> int:
        if isinstance(node, Atom):
            return self._atom(node)
        if isinstance(node, ast.Constant):
            return TRUE if node.value else FALSE
        if isinstance(node, ast.Not):
            return -below[0]
        if isinstance(node, ast.And):
            return self.conjoin(below)
        if isinstance(node, ast.Or):
            return -self.conjoin(map(neg, below))
        if isinstance(node, ast.Count):
            low, high = node.span
            enough, too_many = (self._at_least(number, self.sort(below)) for number in (low, high + 1))
            return self.conjoin([enough, -too_many])
        return self._parity(below)

    def _atom(self, atom: Atom) -> int:
        def visit(node: Expression, below: list[int]) -> int:
            return self.variable(node) if isinstance(node, Atom) else self._visit(node, below)

        if (edge := self._defined.get(key := (type(atom), atom.key))) is None:
            meaning = self._define(atom)
            self._defined[key] = edge = self.variable(atom) if meaning is atom else walk(meaning, visit)
        return edge

    def variable(self, atom: Atom) -> int:
        if atom.key not in self._nodes:
            self.atoms[self._new(atom.key, (), b"v" + atom.key.encode(errors="surrogatepass"))] = atom
        return self._nodes[atom.key]

    def conjoin(self, edges: Iterable[int]) -> int:
        flat: list[int] = []
        for edge in edges:
            flat += self.inputs[edge] if edge > 0 and self.inputs[edge] else (edge,)
        return self._and_node(flat)

    def _at_least(self, number: int, edges: list[int]) -> int:
        """Return the edge of a count. It shares its nodes with its dual, which counts the operands that fail."""
        if edges[0] < 0:
            return -threshold(len(edges) - number + 1, [-edge for edge in edges], self._and_node, self._either)
        return threshold(number, edges, self._and_node, self._either)

    def _either(self, edges: list[int]) -> int:
        return -self._and_node([-edge for edge in edges])

    def _and_node(self, edges: list[int]) -> int:
        self.size += len(edges)
        if self.size > MAX_EDGES:
            raise LimitError(f"the query's circuit passes the limit of {MAX_EDGES:,} connections")
        distinct = dict.fromkeys(edges)
        distinct.pop(TRUE, None)
        if FALSE in distinct or not distinct.keys().isdisjoint(map(neg, distinct)):
            return FALSE
        if len(distinct) <= 1:
            return next(iter(distinct), TRUE)
        key = frozenset(distinct)
        if key not in self._nodes:
            parts = sorted(self._digests[abs(edge)] + (b"+" if edge > 0 else b"-") for edge in distinct)
            self._new(key, tuple(distinct), b"g" + b"".join(parts))
        return self._nodes[key]

    def _new(self, key: str | frozenset[int], inputs: tuple[int, ...], content: bytes) -> int:
        self._nodes[key] = len(self.inputs)
        self.inputs.append(inputs)
        self.heights.append(1 + max([self.heights[abs(edge)] for edge in inputs]) if inputs else 1)
        self._digests.append(blake2b(content, digest_size=12).digest())
        return self._nodes[key]

    def _parity(self, edges: Sequence[int]) -> int:
        sign, nodes = 1, set[int]()
        for edge in edges:
            sign *= -1 if edge < 0 else 1
            nodes ^= self._parities.get(abs(edge), {abs(edge)})
        if TRUE in nodes:
            sign, nodes = -sign, nodes - {TRUE}
        result = FALSE
        for node in self.sort(nodes):
            result = self._and_node([-self._and_node([node, result]), -self._and_node([-node, -result])])
        if len(nodes) > 1 and result > TRUE and self.inputs[result]:
            self._parities.setdefault(result, frozenset(nodes))
        return sign * result

    def sort(self, edges: Iterable[int]) -> list[int]:
        """Return an order that depends on structure and names alone."""
        return sorted(edges, key=lambda edge: (self.heights[abs(edge)], self._digests[abs(edge)], edge < 0))

    def necessary_clauses(self, edge: int, *, longest: int = 6) -> list[frozenset[int]]:
        """Return a few short ORs of variables' edges, the shortest first. Each holds wherever `edge` does."""

        def children(edge: int) -> list[int]:
            return [child if edge > 0 else -child for child in self.inputs[abs(edge)]]

        def visit(edge: int, below: list[list[frozenset[int]]]) -> list[frozenset[int]]:
            if not below:
                return [frozenset([edge])] if abs(edge) in self.atoms else []
            if edge > 0:
                return sorted((clause for clauses in below for clause in clauses), key=len)[:3]
            merged = frozenset().union(*(clauses[0] for clauses in below if clauses))
            return [merged] if all(below) and len(merged) <= longest else []

        return walk(edge, visit, children=children, key=itself)

    def to_expression(self, edge: int, *, ordered: bool = False) -> Expression:
        """Return the negation normal form of an edge, its operands as written or, if `ordered`, by `sort`."""

        def children(edge: int) -> list[int]:
            inputs = self.inputs[abs(edge)]
            return [child if edge > 0 else -child for child in (self.sort(inputs) if ordered else inputs)]

        def visit(edge: int, below: list[Expression]) -> Expression:
            if abs(edge) in self.atoms:
                return ast.signed(self.atoms[abs(edge)], edge > 0)
            return ast.all_of(below) if edge > 0 else ast.any_of(below)

        return walk(edge, visit, children=children, key=itself)
