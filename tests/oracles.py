"""Random queries, and a plain recursive evaluator that shares no logic with the package."""

from itertools import product

from hypothesis import strategies as st

from visualgebra import at_least, at_most, exactly, parse
from visualgebra.language.expression import FALSE, TRUE, And, Atom, Constant, Count, Not, Or, Xor


def queries(names, max_leaves=10, constants=True):
    leaves = st.sampled_from([parse(name) for name in names] * 3 + ([TRUE, FALSE] if constants else []))

    def grow(parts):
        several = st.lists(parts, min_size=2, max_size=4)
        return st.one_of(
            parts.map(Not),
            several.map(lambda operands: And(*operands)),
            several.map(lambda operands: Or(*operands)),
            several.map(lambda operands: Xor(*operands)),
            st.builds(
                lambda count, n, operands: count(n, operands),
                st.sampled_from([at_least, at_most, exactly]),
                st.integers(0, 4),
                several,
            ),
        )

    return st.recursive(leaves, grow, max_leaves=max_leaves)


def holds(node, values):
    if isinstance(node, Atom):
        return values[node.name]
    if isinstance(node, Constant):
        return node.value
    true = sum(holds(operand, values) for operand in node.operands)
    if isinstance(node, Count):
        return {"AT LEAST": true >= node.number, "AT MOST": true <= node.number}.get(node.bound, true == node.number)
    return {Not: not true, And: true == len(node.operands), Or: true > 0, Xor: true % 2 == 1}[type(node)]


def assignments(names):
    return [dict(zip(names, row, strict=True)) for row in product([False, True], repeat=len(names))]


def table(node, worlds):
    return [holds(node, world) for world in worlds]


def rewritten(node, random):
    """The same query, reordered, regrouped, repeated and passed through De Morgan's laws."""
    operands = [rewritten(operand, random) for operand in node.operands]
    random.shuffle(operands)
    if isinstance(node, And | Or):
        kind, dual = (And, Or) if isinstance(node, And) else (Or, And)
        if random.random() < 0.3:
            operands.append(random.choice(operands))
        if len(operands) > 2 and random.random() < 0.5:
            operands = [~~kind(*operands[:2]), *operands[2:]]
        return ~dual(*map(Not, operands)) if random.random() < 0.5 else kind(*operands)
    return node.with_operands(operands)
