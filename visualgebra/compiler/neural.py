"""`neural`: one hyperplane, from walking the query onto the learned composition module."""

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.composer.forms import form_of, operands, with_variables
from visualgebra.compiler.composer.networks import Composition
from visualgebra.compiler.composer.plans import Plan
from visualgebra.compiler.exact import exact_or_product
from visualgebra.compiler.query import CompiledQuery, read_leaves
from visualgebra.errors import VisualgebraError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Concept, Expression
from visualgebra.language.semantics import interpret
from visualgebra.logic.canonical import canonical
from visualgebra.logic.normal_forms import normal_form
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import CERTAIN, ONE, ZERO, Formula
from visualgebra.scorers.modules.linear import Features, HyperplaneLeaf

NOT_LINEAR = (
    "one hyperplane cannot express this query, in which a concept counts both for and against (as in XOR): "
    "use the method 'exact'"
)
NO_COMPOSER = (
    "the method 'neural' needs a composer. Fit with one, or, for a model saved with your own module, "
    "pass that module again: Algebra.load(path, composer=module)"
)
_DIAGRAM_STEPS = 5000  # some tens of milliseconds


class Hyperplane(CompiledQuery):
    """A query as one `vector` on the model's features, with its bias last. It was `composed` from that expression."""

    is_linear = True  # False where no hyperplane on the concepts could be right
    is_calibrated = True  # False for a network's output as it stands

    def __init__(self, vector: Tensor, composed: Expression, model: Model, constant: bool | None = None) -> None:
        formula = Formula()
        truths = {None: formula.variable(Concept("the query")), True: (ONE, ZERO), False: (ZERO, ONE)}
        formula.outputs.append(truths[constant])
        super().__init__([HyperplaneLeaf(model.encoder, vector)], formula, model.fingerprint.width)
        self.composed = composed

    @property
    def vector(self) -> Tensor:
        """The weights, and then the bias."""
        return self.leaves[0].probes[0].vectors[0]


def _has_both_signs(form: Expression) -> bool:
    signs: set[tuple[str, bool]] = set()
    interpret(form, lambda atom, sign: signs.add((atom.key, sign)), lambda _: None, lambda _: None)
    return any((key, not sign) in signs for key, sign in signs if sign)


def _wanted(form: Expression, model: Model, features: Tensor) -> np.ndarray:
    """Return the logits of `exact` on some features, or the product rule's where a diagram would be slow to build."""
    formula = exact_or_product(form, model.theory, _DIAGRAM_STEPS)
    leaves = [model.linear_leaf(variable) for variable in formula.variables]
    logits = formula(read_leaves(leaves, Features(features)).double())[0]
    return logits.nan_to_num(posinf=CERTAIN, neginf=-CERTAIN).cpu().numpy()  # as written, a query may be constant


def compile_neural(bound: Expression, model: Model, normal: str | None = None) -> Hyperplane:
    """Compile a bound query to one hyperplane. `normal` names a normal form to compose, in place of the usual one."""
    if not isinstance(composition := model.composer, Composition):
        raise VisualgebraError(NO_COMPOSER)
    settings, theory = composition.settings, model.theory
    if normal is None:
        form, positive = form_of(bound, theory, settings)
    else:
        form, positive = normal_form(bound, theory, dnf=normal == "dnf"), True
    composed = ast.signed(form, positive)
    if isinstance(form, ast.Constant):
        vector = torch.zeros(model.encoder.width + 1, device=model.device)
        vector[-1] = CERTAIN if form.value == positive else -CERTAIN
        return Hyperplane(vector, composed, model, form.value == positive)
    opened = with_variables(form, theory, settings)
    plan = Plan.of(opened, own_or=settings.own_or)
    if plan.steps:
        vector = composition.compose(plan, operands(plan.atoms, model))
        if (reference := composition.reference) is not None:
            vector = reference.calibrate(vector, _wanted(form, model, reference.features))
    else:
        vector = model.linear_leaf(plan.atoms[0]).vector * (1 if plan.output > 0 else -1)
    hyperplane = Hyperplane(vector if positive else -vector, composed, model)
    if _has_both_signs(opened):
        is_canonical = not settings.as_written and normal is None
        hyperplane.is_linear = not _has_both_signs(form if is_canonical else canonical(bound, theory)[0])
    hyperplane.is_calibrated = settings.calibrate or not plan.steps
    return hyperplane
