"""Compile Boolean queries over visual concepts into image classifiers.

Each name is imported when it is first touched, so the logic functions never load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from visualgebra import evaluation
    from visualgebra.algebra import Algebra
    from visualgebra.backbones.backbone import Backbone
    from visualgebra.classifier import Classifier
    from visualgebra.errors import VisualgebraError
    from visualgebra.evaluation.estimator import QueryClassifier
    from visualgebra.index.index import Index
    from visualgebra.labels.labels import Labels
    from visualgebra.language.expression import Attribute, Concept, Expression, at_least, at_most, exactly
    from visualgebra.language.parsing import parse
    from visualgebra.logic.measures import complexity
    from visualgebra.logic.normal_forms import simplify, to_cnf, to_dnf
    from visualgebra.logic.sat import counterexample, equivalent, implies, satisfiable
    from visualgebra.models.settings import Composer, Operators
    from visualgebra.results import Results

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
    "classifier": ("Classifier",),
    "results": ("Results",),
    "backbones.backbone": ("Backbone",),
    "index.index": ("Index",),
    "labels.labels": ("Labels",),
    "errors": ("VisualgebraError",),
    "evaluation.estimator": ("QueryClassifier",),
    "language.expression": ("Attribute", "Concept", "Expression", "at_least", "at_most", "exactly"),
    "logic.sat": ("counterexample", "equivalent", "implies", "satisfiable"),
    "logic.measures": ("complexity",),
    "logic.normal_forms": ("simplify", "to_cnf", "to_dnf"),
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
