"""Plain probabilities give the logits that the module's logarithms do."""

import numpy as np
import pytest
import torch

from visualgebra import And, parse
from visualgebra.compiler.screening import quick_logits
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.theory import Theory
from visualgebra.scorers.modules.formula import Formula

QUERIES = ["a AND (b OR NOT c)", "x OR (NOT y AND a)", "NOT x AND NOT y", "AT LEAST 2 OF (a, b, x)", "a OR NOT a OR b"]


@pytest.mark.parametrize("query", [*map(parse, QUERIES), And(*(f"n{at}" for at in range(60)))], ids=range(6))
@pytest.mark.parametrize("values", [(-3, 0.2, 9), (-30, -29, 1), (-800, 40, 2), (-np.inf, 0.5, np.inf)])
def test_they_agree_on_ordinary_extreme_and_certain_variables(query, values):
    formula = Formula.of_diagram(Diagram(query, Theory({"x": "kind", "y": "kind"})))
    logits = torch.from_numpy(np.random.default_rng(0).choice(np.float64(values), (len(formula.variables), 200)))
    np.testing.assert_allclose(quick_logits(formula, logits), formula(logits), atol=1e-3 if -30 in values else 1e-9)
