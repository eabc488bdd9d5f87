"""`exact`: the query's probability, summed over the disjoint cases of its decision diagram."""

from __future__ import annotations

from visualgebra.compiler.formula import ONE, ZERO, Both, Clause, Formula
from visualgebra.compiler.leaves import Leaves
from visualgebra.language.expression import Expression
from visualgebra.language.walk import itself, walk_all
from visualgebra.logic.circuit import TRUE
from visualgebra.logic.diagram import MAX_STEPS, Diagram


def write_cases(diagram: Diagram, leaves: Leaves, formula: Formula) -> tuple[list[Both], list[int]]:
    """The registers of each root, and the diagram's variables in the order of the formula's leaves."""
    variables: dict[int, Both] = {}

    def edges(number: int) -> list[int]:
        node = diagram.nodes[number]
        return [] if number == TRUE else [node.default, *(edge for _, edge in node.branches)]

    def visit(number: int, below: list[Both]) -> Both:
        if number == TRUE:
            return ONE, ZERO
        values = [value for value, _ in diagram.nodes[number].branches]
        for value in values:
            if value not in variables:
                variables[value] = formula.leaf(leaves(diagram.atoms[value]))
        chances = [formula.none_of([variables[value] for value in values]), *(variables[value][0] for value in values)]
        outcomes = [pair if edge > 0 else pair[::-1] for edge, pair in zip(edges(number), below, strict=True)]
        true, false = (formula.sum_of(list(zip(chances, side, strict=True))) for side in zip(*outcomes, strict=True))
        return true, false

    tops = list(map(abs, diagram.roots))
    pairs = walk_all(tops, visit, children=lambda number: list(map(abs, edges(number))), key=itself)
    return [pair if root > 0 else pair[::-1] for root, pair in zip(diagram.roots, pairs, strict=True)], list(variables)


def compile_exact(bound: Expression, leaves: Leaves, max_steps: int = MAX_STEPS) -> Formula:
    diagram, formula = Diagram(bound, leaves.theory, max_steps), Formula()
    (formula.output,), variables = write_cases(diagram, leaves, formula)
    places = {value: place for place, value in enumerate(variables)}
    for clause in diagram.necessary:
        if all(abs(edge) in places for edge in clause):
            independent = len({leaves.theory.family(diagram.atoms[abs(edge)]) for edge in clause}) == len(clause)
            formula.necessary.append(Clause([(places[abs(edge)], edge > 0) for edge in clause], independent))
    return formula
