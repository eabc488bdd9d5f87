"""The methods by which a query is compiled, each with what it can do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from visualgebra.compiler.composer.fitting import trained_composer
from visualgebra.compiler.exact import compile_exact, exact_or_product
from visualgebra.compiler.independent import compile_independent
from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.neural import compile_neural
from visualgebra.compiler.query import CompiledQuery
from visualgebra.errors import VisualgebraError, require_one_of
from visualgebra.language.expression import Expression
from visualgebra.scorers.model import Model


@dataclass(frozen=True)
class CompileMethod:
    """A way to `compile` a bound query on a model."""

    family: str  # "exact", "neural" or "independent"
    walk: Callable[[Expression, Model], CompiledQuery]
    form: str | None = None  # the normal form that it composes, if it is set to one
    composes: bool = False  # it needs a composer, and gives one hyperplane, in which no leaf can be replaced
    is_exact: bool = False  # it adds up the cases of a diagram, so it knows a contradiction, and queries can share them

    @property
    def name(self) -> str:
        """The name that `method=` takes."""
        return self.family if self.form is None else f"{self.family}-{self.form}"

    def compile(self, bound: Expression, model: Model, *, by_leaves: bool = False) -> CompiledQuery:
        """Return the module of a bound query with no facts. With `by_leaves`, it has a leaf for each variable."""
        if self.composes and (by_leaves or any(atom.needs != "model" for atom in bound.atoms())):
            formula = exact_or_product(bound, model.theory)
            return CompiledQuery([leaf_of(model, each) for each in formula.variables], formula, model.fingerprint.width)
        if self.composes:
            trained_composer(model)
        return self.walk(bound, model)


EXACT = CompileMethod("exact", compile_exact, is_exact=True)
NEURAL = CompileMethod("neural", compile_neural, composes=True)
_BY_FORM = {
    form: CompileMethod("neural", partial(compile_neural, normal=form), form, composes=True) for form in ("cnf", "dnf")
}
METHODS = {
    each.name: each for each in (EXACT, NEURAL, CompileMethod("independent", compile_independent), *_BY_FORM.values())
}


def find_method(name: str | None, form: str | None = None, default: str = "exact") -> CompileMethod:
    """Return the method of a name, or else the default. To ask for a normal `form` is to ask for `neural`."""
    require_one_of("method", name or default, list(METHODS))
    if form is None:
        return METHODS[name or default]
    require_one_of("form", form, list(_BY_FORM))
    if name is not None and not METHODS[name].composes:
        raise VisualgebraError(f"only the method 'neural' composes a normal form: {name!r} takes no form")
    return _BY_FORM[form]
