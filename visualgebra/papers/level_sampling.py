"""Random CNFs and DNFs that are true of the same share of images, however many clauses they have.

In a plain random CNF each clause rules out more images, so a study of those shows rarity and not complexity.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Concept, Expression, all_of, any_of, signed
from visualgebra.papers.splits import Pair

_MOST_IMAGES = 2000
_CANDIDATES = 200  # for one place in a query, at each step
_ROUNDS = 6  # of replacing each clause in turn
_TOLERANCE = 0.2  # of the share that is aimed at


class LevelSampler:
    """Draws queries over some `pairs` of concepts. It looks at these `labels`, which must not be the test's.

    `share` is the share of true images that it aims at: one and a half times that of the average concept, which both
    one clause and one term can reach.
    """

    def __init__(self, labels: Labels, pairs: Sequence[Pair], rng: np.random.Generator) -> None:
        rows = rng.permutation(len(labels))[:_MOST_IMAGES]
        names = dict.fromkeys(name for pair in pairs for name in pair)
        truths = {name: labels.truth(Concept(name))[rows] for name in names}
        self.share = float(np.clip(1.5 * np.nanmean(list(truths.values())), 0.02, 0.5))
        self.clauses = [tuple(zip(pair, signs, strict=True)) for pair in pairs for signs in product([1, 0], repeat=2)]
        holds = np.array([[truths[name] == sign for name, sign in clause] for clause in self.clauses])
        fails = np.array([[truths[name] == 1 - sign for name, sign in clause] for clause in self.clauses])
        self._true = np.asarray(holds.any(1), np.float32)  # clauses × images
        self._open = np.asarray(~fails.all(1), np.float32)  # where a clause is true or unknown
        self._having = {
            name: np.array([at for at, clause in enumerate(self.clauses) if name in dict(clause)]) for name in names
        }

    def draw(self, c: int, count: int, rng: np.random.Generator, *, form: str) -> list[Expression]:
        """Return `count` queries of `c` clauses or terms. Every second one is made to repeat a concept."""
        queries, owed = [], 0.0  # a query that misses the share is made up for by the next
        shared = [clauses for clauses in self._having.values() if len(clauses) > 4]
        for number in range(count):
            pools = [np.arange(len(self.clauses))] * c
            if number % 2 and c > 1 and shared:
                pools[:2] = [shared[rng.integers(len(shared))]] * 2
            wanted = self.share + float(np.clip(owed, -self.share / 2, self.share / 2))
            chosen, share = self._search(pools, wanted, form, rng)
            owed += self.share - share
            inner, outer = (any_of, all_of) if form == "cnf" else (all_of, any_of)
            # A DNF is the negation of the CNF that was searched for.
            literals = ([(name, sign == (form == "cnf")) for name, sign in self.clauses[at]] for at in chosen)
            queries.append(outer([inner([signed(Concept(name), has) for name, has in each]) for each in literals]))
        return queries

    def _search(
        self, pools: list[np.ndarray], wanted: float, form: str, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Replace one clause at a time, until the share is near enough and each clause alone decides some image."""
        chosen, size = np.array([rng.choice(pool) for pool in pools]), self._true.shape[1]
        for step in range(_ROUNDS * len(pools)):
            place = step % len(pools)
            options = np.append(rng.permutation(pools[place])[:_CANDIDATES], chosen[place])
            others = np.delete(chosen, place)
            failing = 1 - self._open[others]
            still_open = self._open[options] @ (passes := self._open[others].prod(0))
            true = self._true[options] @ self._true[others].prod(0)
            shares = (true if form == "cnf" else size - still_open) / np.maximum(1, true + size - still_open)
            decided_alone = self._open[options] @ (failing * (failing.sum(0) == 1)).T  # by each of the others
            idle = (decided_alone == 0).sum(1) + (still_open == passes.sum())
            costs = np.maximum(0, np.abs(shares / wanted - 1) - _TOLERANCE) + 0.25 * idle
            best = int(costs.argmin())  # the first of several good ones, in their random order
            chosen[place] = options[best]
            if costs[best] == 0:
                break
        return rng.permutation(chosen), float(shares[best])
