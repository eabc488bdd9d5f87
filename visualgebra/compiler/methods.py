"""The methods, by name."""

from collections.abc import Callable

from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.independent import compile_independent
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.neural import compile_neural
from visualgebra.compiler.program import Program
from visualgebra.language.expression import Expression

METHODS: dict[str, Callable[[Expression, Leaves], Program]] = {
    "exact": compile_exact,
    "neural": compile_neural,
    "independent": compile_independent,
}
