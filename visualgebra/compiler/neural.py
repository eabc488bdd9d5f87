"""`neural`: one hyperplane, from folding the query onto the learned composition module."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.formula import CERTAIN
from visualgebra.compiler.independent import compile_independent
from visualgebra.compiler.leaf import Leaf
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.linear import LinearLeaf, LinearScorer
from visualgebra.errors import LimitError, VisualgebraError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.semantics import interpret
from visualgebra.language.walk import walk
from visualgebra.logic.canonical import canonical
from visualgebra.logic.normal_forms import normal_form
from visualgebra.logic.theory import Theory
from visualgebra.modules.plans import Plan, spell_out
from visualgebra.modules.settings import Composer

NOT_LINEAR = (
    "one hyperplane cannot express this query, in which a concept counts both for and against (as in XOR): "
    "use the method 'exact'"
)
_DIAGRAM_STEPS = 5000  # some tens of milliseconds


@dataclass
class Hyperplane:
    leaf: LinearLeaf
    folded: Expression  # the form of the query that it was composed from
    constant: bool | None = None
    linear: bool = True  # False where no hyperplane on the concepts could be right
    calibrated: bool = True  # False for a network's output as it stands
    size: int = 1

    def __post_init__(self) -> None:
        self.vector = self.leaf.vector
        self.leaves: list[Leaf] = [self.leaf]

    def logits(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(columns[0], np.float64)

    def screen(self, columns: Sequence[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(columns[0] >= floor)
        return rows, columns[0][rows]


def form_of(bound: Expression, theory: Theory, settings: Composer) -> tuple[Expression, bool]:
    """The form to fold, and whether the query is that (True) or its negation."""
    return (spell_out(bound), True) if settings.as_written else canonical(bound, theory)


def open_phrases(form: Expression, theory: Theory, settings: Composer) -> Expression:
    """Each phrase becomes its concepts and gates."""

    def with_objects(node: Expression, below: list[Expression]) -> Expression:
        if isinstance(node, Atom):
            return theory.composition(node)
        node = node.with_operands(below)
        repeats = isinstance(node, ast.And) and not settings.as_written  # two phrases on one object
        return ast.all_of(list(dict.fromkeys(node.operands))) if repeats else node

    has_phrases = any(isinstance(atom, ast.Phrase) for atom in ast.atoms(form))
    return walk(form, with_objects) if has_phrases else form


def leaf_vectors(atoms: Sequence[Atom], leaves: Leaves) -> Tensor:
    """With SVM primitives, the network takes the SVMs' own weights, as in the paper."""
    rows = [leaves.model.row(atom.name) if leaves.model.svm else None for atom in atoms]
    pairs = zip(atoms, rows, strict=True)
    return torch.stack([leaves.linear(atom).vector if row is None else leaves.model.raw[row] for atom, row in pairs])


def _has_both_signs(form: Expression) -> bool:
    signs: set[tuple[str, bool]] = set()
    interpret(form, lambda atom, sign: signs.add((atom.key, sign)), lambda _: None, lambda _: None)
    return any((key, not sign) in signs for key, sign in signs if sign)


def _wanted(form: Expression, leaves: Leaves, features: Tensor) -> np.ndarray:
    """The logits of `exact`, or of the product rule where its diagram would be slow to build."""
    try:
        formula = compile_exact(form, leaves, _DIAGRAM_STEPS)
    except LimitError:
        formula = compile_independent(form, leaves)
    if formula.constant is not None:  # only a query that is folded as written gets this far
        return np.full(len(features), CERTAIN if formula.constant else -CERTAIN)
    return formula.logits(list(LinearScorer(cast(list[LinearLeaf], formula.leaves)).of_features(features)))


def compile_neural(bound: Expression, leaves: Leaves, normal: str | None = None) -> Hyperplane:
    """`normal` names a normal form to fold, in place of the one that the composer was trained on."""
    model, leaves = leaves.model, leaves.whole
    if model.composition is None:
        raise VisualgebraError(
            "the method 'neural' needs a composer. Fit with one, or, for a model saved with your own module, "
            "pass that module again: Algebra.load(path, composer=module)"
        )
    settings, theory = model.composition.settings, model.vocabulary.theory
    if normal is None:
        form, positive = form_of(bound, theory, settings)
    else:
        form, positive = normal_form(bound, theory, dnf=normal == "dnf"), True
    folded = ast.signed(form, positive)
    if isinstance(form, ast.Constant):
        vector = model.raw.new_zeros(model.encoder.width + 1)
        vector[-1] = CERTAIN if form.value == positive else -CERTAIN
        return Hyperplane(LinearLeaf(leaves.features, vector[None], bounded=False), folded, form.value == positive)
    opened = open_phrases(form, theory, settings)
    plan = Plan.of(opened, own_or=settings.own_or)
    if plan.steps:
        vector = model.composition.compose(plan, leaf_vectors(plan.atoms, leaves))
        if (reference := model.composition.reference) is not None:
            vector = reference.calibrate(vector, _wanted(form, leaves, reference.features))
    else:
        vector = leaves.linear(plan.atoms[0]).vector * (1 if plan.output > 0 else -1)
    is_canonical = not settings.as_written and normal is None
    linear = not (_has_both_signs(opened) and _has_both_signs(form if is_canonical else canonical(bound, theory)[0]))
    calibrated = settings.calibrate or not plan.steps
    leaf = LinearLeaf(leaves.features, vector[None] if positive else -vector[None], bounded=False)
    return Hyperplane(leaf, folded, linear=linear, calibrated=calibrated)
