"""Compile Boolean queries over visual concepts into image classifiers.

Each name is imported when it is first touched, so the logic functions never load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from visualgebra import evaluation
    from visualgebra.algebra import Algebra
    from visualgebra.compiler.classifier import Classifier
    from visualgebra.compiler.results import Results
    from visualgebra.data.backbones import Backbone
    from visualgebra.data.index import Index
    from visualgebra.data.labels import Labels
    from visualgebra.errors import VisualgebraError
    from visualgebra.evaluation.estimator import QueryClassifier
    from visualgebra.language.expression import Attribute, Concept, Expression, at_least, at_most, exactly
    from visualgebra.language.logic import counterexample, equivalent, implies, satisfiable
    from visualgebra.language.measures import complexity
    from visualgebra.language.normal import simplify, to_cnf, to_dnf
    from visualgebra.language.parsing import parse
    from visualgebra.models.settings import Composer, Operators

__version__ = "0.1.0"
__all__ = [
    "Algebra",
    "Attribute",
    "Backbone",
    "Classifier",
    "Composer",
    "Concept",
    "Expression",
    "Index",
    "Labels",
    "Operators",
    "QueryClassifier",
    "Results",
    "VisualgebraError",
    "at_least",
    "at_most",
    "complexity",
    "counterexample",
    "equivalent",
    "evaluation",
    "exactly",
    "implies",
    "parse",
    "satisfiable",
    "simplify",
    "to_cnf",
    "to_dnf",
]

_HOMES = {
    "algebra": ("Algebra",),
    "compiler.classifier": ("Classifier",),
    "compiler.results": ("Results",),
    "data.backbones": ("Backbone",),
    "data.index": ("Index",),
    "data.labels": ("Labels",),
    "errors": ("VisualgebraError",),
    "evaluation.estimator": ("QueryClassifier",),
    "language.expression": ("Attribute", "Concept", "Expression", "at_least", "at_most", "exactly"),
    "language.logic": ("counterexample", "equivalent", "implies", "satisfiable"),
    "language.measures": ("complexity",),
    "language.normal": ("simplify", "to_cnf", "to_dnf"),
    "language.parsing": ("parse",),
    "models.settings": ("Composer", "Operators"),
}


def __getattr__(name: str) -> Any:
    if name == "evaluation":
        return import_module("visualgebra.evaluation")
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"visualgebra.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'visualgebra' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
