"""The methods, by name."""

from collections.abc import Callable
from functools import partial

from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.independent import compile_independent
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.neural import compile_neural
from visualgebra.compiler.program import Program
from visualgebra.errors import VisualgebraError
from visualgebra.language.expression import Expression
from visualgebra.modules.settings import require_one_of

METHODS: dict[str, Callable[[Expression, Leaves], Program]] = {
    "exact": compile_exact,
    "neural": compile_neural,
    "independent": compile_independent,
    "neural-cnf": partial(compile_neural, normal="cnf"),
    "neural-dnf": partial(compile_neural, normal="dnf"),
}


def is_neural(method: str | None) -> bool:
    return str(method).startswith("neural")


def with_form(method: str | None, form: str | None) -> str | None:
    """The name of the method that folds a normal form. Asking for a form is asking for `neural`."""
    if form is None:
        return method
    require_one_of("form", form, ("cnf", "dnf"))
    if method is not None and not is_neural(method):
        raise VisualgebraError(f"only the method 'neural' folds a normal form: {method!r} takes no form")
    return f"neural-{form}"
