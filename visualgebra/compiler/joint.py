"""`exact` for several queries at once, so that a rule costs only what it adds to the rules that it builds on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from visualgebra.compiler.exact import write_cases
from visualgebra.compiler.formula import Formula
from visualgebra.compiler.leaves import Leaves
from visualgebra.language.expression import Expression
from visualgebra.logic.circuit import TRUE
from visualgebra.logic.diagram import MAX_STEPS, Diagram


class JointFormula(Formula):
    """`variables` are the atoms of its leaves."""

    def __init__(self, queries: Sequence[Expression], leaves: Leaves) -> None:
        super().__init__()
        diagram = Diagram(queries, leaves.theory, 3 * MAX_STEPS)
        outputs, variables = write_cases(diagram, leaves, self)
        self.variables = [diagram.atoms[number] for number in variables]
        self._roots = np.array(diagram.roots)
        self._outputs = [pair for pair, root in zip(outputs, diagram.roots, strict=True) if abs(root) != TRUE]

    def _wanted(self) -> set[int]:
        return {register for pair in self._outputs for register in pair}

    def _result(self, values: dict[int, Any]) -> tuple[np.ndarray, np.ndarray]:
        true, false = (np.stack([values[register] for register in side]) for side in zip(*self._outputs, strict=True))
        return true, false

    def of_each(self, columns: Sequence[np.ndarray], count: int) -> np.ndarray:
        """Logits, `count` images × queries. Those of a constant query are infinite."""
        logits = np.outer(self._roots, np.full(count, np.inf))
        if self._outputs:
            logits[abs(self._roots) != TRUE] = self.logits(columns)
        return logits.T
