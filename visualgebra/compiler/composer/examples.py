"""What a composition module learns from: expressions of mixed depth, and what each should score."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.word_constants import EVERYDAY_WORDS
from visualgebra.compiler.composer.forms import form_of, operands, with_variables
from visualgebra.compiler.composer.plans import Plan
from visualgebra.compiler.composer.training import TrainingExpressions
from visualgebra.compiler.query import read_leaves
from visualgebra.labels.labels import Labels
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Concept, Expression
from visualgebra.logic.diagram import Diagram
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import Formula
from visualgebra.scorers.modules.linear import Features
from visualgebra.scorers.settings import Composer

_SIZES = (2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 8, 12)


def random_tree(literals: Sequence[Expression], rng: np.random.Generator) -> Expression:
    """Return a random tree of ANDs and ORs with these leaves."""
    parts = list(literals)
    while len(parts) > 1:
        at = int(rng.integers(len(parts) - 1))
        left, right = parts[at : at + 2]
        parts[at : at + 2] = [left & right if rng.random() < (0.4 if len(parts) > 2 else 0.65) else left | right]
    return parts[0]


def weighted_atoms(model: Model) -> tuple[list[Atom], np.ndarray]:
    """Return the concepts and seen phrases, each with a chance of being drawn that favours the common ones."""
    weighted: list[tuple[Atom, float]] = [(Concept(term.name), term.positives + 1) for term in model.learned.values()]
    weighted += [(phrase, count / 2) for phrase, count in model.pairs.items() if count]
    # The module belongs to no concept, so any will teach it.
    if model.vocabulary.open_words and len(model.learned) < len(spare := EVERYDAY_WORDS[::3]):
        weighted += [(Concept(word), 10) for word in spare if not model.vocabulary.lookup(word)]
    weights = np.sqrt([weight for _, weight in weighted])
    return [atom for atom, _ in weighted], weights / weights.sum()


def sample_expressions(model: Model, count: int, rng: np.random.Generator) -> list[Expression]:
    """Return random queries of two to twelve of a model's concepts and phrases."""
    atoms, chances = weighted_atoms(model)
    drawn = (rng.choice(len(atoms), min(len(atoms), rng.choice(_SIZES)), False, chances) for _ in range(count))
    return [random_tree([ast.signed(atoms[at], rng.random() > 0.25) for at in chosen], rng) for chosen in drawn]


def training_expressions(
    model: Model, settings: Composer, expressions: Sequence[Expression]
) -> tuple[TrainingExpressions, list[Expression]]:
    """Return the plans of those expressions that need composing, with no targets yet, and what each plan computes."""
    plans, meanings = [], []
    for bound in expressions:
        form, positive = form_of(bound, model.theory, settings)
        form = with_variables(form, model.theory, settings)
        if not isinstance(form, ast.Constant) and (plan := Plan.of(form, own_or=settings.own_or)).steps:
            plans.append(plan)
            meanings.append(ast.signed(bound, positive))
    atoms = {atom.key: atom for plan in plans for atom in plan.atoms}
    places = {key: row for row, key in enumerate(atoms)}
    rows = [[places[atom.key] for atom in plan.atoms] for plan in plans]
    vectors = torch.zeros(0, model.encoder.width + 1, device=model.device)
    if atoms:
        vectors = operands(list(atoms.values()), model)
    return TrainingExpressions(plans, rows, vectors, vectors.new_zeros(0, 0)), meanings


def true_targets(labels: Labels, meanings: Sequence[Expression], model: Model) -> Tensor:
    """Return the truth of each expression in the labels: expressions × images."""
    rows = [labels.truth_of_bound(each, model.vocabulary).astype(np.float16) for each in meanings]
    return torch.from_numpy(np.stack(rows)).to(model.device)


def exact_targets(features: Tensor, meanings: Sequence[Expression], model: Model) -> Tensor:
    """Return the probability that `exact` gives each expression on the one-vector leaves: expressions × images."""
    images, targets = Features(features), features.new_empty(len(meanings), len(features))
    for row, meaning in zip(targets, meanings, strict=True):
        formula = Formula.of_diagram(Diagram(meaning, model.theory))
        leaves = [model.linear_leaf(variable) for variable in formula.variables]
        row[:] = formula(read_leaves(leaves, images).double())[0].sigmoid()
    return targets
