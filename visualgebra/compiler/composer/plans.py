"""Walking queries in post-order onto a composition module, with many queries and many nodes to a call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.walk import walk
from visualgebra.logic.circuit import Circuit

_LARGEST = 1e6  # keeps any network's output finite at any depth

# Leaves, then steps, are numbered from 1. A negative reference is the negated vector, which is NOT.
Step = tuple[int, int, bool, int]  # left, right, whether the OR network does it, level


@dataclass(frozen=True)
class Plan:
    atoms: list[Atom]
    steps: list[Step]
    output: int

    @classmethod
    def of(cls, expression: Expression, *, own_or: bool) -> Plan:
        """For a query of atoms, NOT, AND and OR. Operands are paired in order, as a balanced tree."""
        atoms = ast.atoms(expression)
        numbers = {atom.key: position + 1 for position, atom in enumerate(atoms)}
        levels = [0] * (len(atoms) + 1)
        steps: dict[Step, int] = {}

        def join(left: int, right: int, is_or: bool) -> int:
            step = (left, right, is_or, 1 + max(levels[abs(left)], levels[abs(right)]))
            if step not in steps:
                steps[step] = len(levels)
                levels.append(step[3])
            return steps[step]

        def visit(node: Expression, below: list[int]) -> int:
            if isinstance(node, Atom):
                return numbers[node.key]
            if isinstance(node, ast.Not):
                return -below[0]
            is_or = isinstance(node, ast.Or)
            sign = -1 if is_or and not own_or else 1
            below = [sign * reference for reference in below]
            while len(below) > 1:
                pairs = zip(below[::2], below[1::2], strict=False)
                below = [join(*pair, is_or and own_or) for pair in pairs] + below[len(below) // 2 * 2 :]
            return sign * below[0]

        output = walk(expression, visit)
        return cls(atoms, list(steps), output)


def spell_out(expression: Expression) -> Expression:
    """XOR and counts have no network of their own, so they become ANDs and ORs; constants drop out."""

    def visit(node: Expression, below: list[Expression]) -> Expression:
        node = node.with_operands(below)
        if isinstance(node, ast.Xor | ast.Count) or any(isinstance(part, ast.Constant) for part in below):
            circuit = Circuit()
            return circuit.to_expression(circuit.add(node))
        return node

    return walk(expression, visit)


def run(
    plans: Sequence[Plan],
    leaf_rows: Sequence[Sequence[int]],
    leaves: Tensor,
    join: Callable[[Tensor, Tensor, bool], Tensor],
) -> tuple[Tensor, Tensor]:
    """Each plan's last vector, and the sign that it takes. `leaf_rows` places its atoms in `leaves`."""
    layers: defaultdict[tuple[int, bool], list[tuple[int, int, int, float, float]]] = defaultdict(list)
    size, outputs = len(leaves), []
    for plan, rows in zip(plans, leaf_rows, strict=True):
        place = [0, *rows, *range(size, size + len(plan.steps))]
        for left, right, is_or, level in plan.steps:
            signs = (1.0 if left > 0 else -1.0, 1.0 if right > 0 else -1.0)
            layers[level, is_or].append((size, place[abs(left)], place[abs(right)], *signs))
            size += 1
        outputs.append(place[abs(plan.output)])
    pool = torch.cat([leaves, leaves.new_zeros(size - len(leaves), leaves.shape[1])])
    for (_, is_or), steps in sorted(layers.items()):
        targets, lefts, rights = torch.tensor([step[:3] for step in steps], device=pool.device).T
        left_signs, right_signs = pool.new_tensor([step[3:] for step in steps]).T[:, :, None]
        joined = join(pool.index_select(0, lefts) * left_signs, pool.index_select(0, rights) * right_signs, is_or)
        pool.index_copy_(0, targets, joined.to(pool.dtype).clamp(-_LARGEST, _LARGEST))
    return pool[outputs], pool.new_tensor([1.0 if plan.output > 0 else -1.0 for plan in plans])
