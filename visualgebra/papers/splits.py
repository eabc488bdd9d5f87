"""Seeded splits of images and of expressions, as in Neural Algebra of Classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Concept, Expression, all_of, any_of, signed
from visualgebra.scorers.training_data import usable_vocabulary

Pair = tuple[str, str]
_MAX_CONCEPTS = 150
_MAX_PAIRS = 2000


@dataclass(frozen=True)
class Split:
    labels: Labels  # for fitting: the training images, and those in `validation`
    validation: list[str]
    test: Index
    truth: Labels  # of the test images
    known: list[Pair]  # pairs of concepts that may be trained on
    unknown: list[Pair]

    @classmethod
    def of(cls, index: Index, labels: Labels, rng: np.random.Generator) -> Split:
        """A quarter of the images, and of the pairs of concepts, is kept for testing."""
        labels = labels.align(index.ids)[0]
        order = rng.permutation(len(labels))
        truth, fitting = labels.take(order[: len(order) // 4]), labels.take(order[len(order) // 4 :])
        terms = [term for term in usable_vocabulary(fitting, reads_text=False).terms if not term.problem]
        terms = sorted(terms, key=lambda term: -min(term.positives, term.negatives))[:_MAX_CONCEPTS]
        pairs = [(a.name, b.name) for a, b in combinations(terms, 2)]
        if len(pairs) < 3:
            raise DataError(
                f"a comparison needs three concepts with {MIN_EXAMPLES} examples each in three quarters of the images"
            )
        shuffled = [pairs[at] for at in rng.permutation(len(pairs))[:_MAX_PAIRS]]
        cut = max(1, len(shuffled) // 4)
        return cls(
            fitting, fitting.ids[: len(fitting) // 5], index.select(truth.ids), truth, shuffled[cut:], shuffled[:cut]
        )


def normal_forms(
    pairs: Sequence[Pair], c: int, count: int, rng: np.random.Generator, *, form: str = "cnf", negated: float = 0.25
) -> list[Expression]:
    """CNFs of `c` two-concept clauses, or DNFs of `c` two-concept terms, with a share of the concepts negated."""
    inner, outer = (any_of, all_of) if form == "cnf" else (all_of, any_of)

    def group(pair: Pair) -> Expression:
        return inner([signed(Concept(name), rng.random() >= negated) for name in pair])

    return [outer([group(pairs[at]) for at in rng.choice(len(pairs), c, replace=c > len(pairs))]) for _ in range(count)]


def mixed_depths(
    pairs: Sequence[Pair], count: int, rng: np.random.Generator, *, forms: Sequence[str]
) -> list[Expression]:
    """Training expressions of every complexity up to ten, the simple ones most often."""
    sizes = [(c, form) for c in (1, 1, 1, 2, 2, 3, 4, 6, 8, 10) for form in forms]
    return [each for c, form in sizes for each in normal_forms(pairs, c, max(1, count // len(sizes)), rng, form=form)]
