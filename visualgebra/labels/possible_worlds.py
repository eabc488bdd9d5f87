"""The probability of a query, summed over all the ways in which a detector's boxes may be real or not.

Atoms that share objects are not independent. So the counts of several things come from one pass over the objects,
which keeps their joint distribution. A relation cannot join that pass. The objects that it shares are tried both ways,
real and not, and in each such world the rest is independent again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from visualgebra.common.objects import Objects, count_distribution
from visualgebra.errors import LimitError
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.detected_scene import DetectedScene, DetectedWords, WorldsScene
from visualgebra.labels.scene import Scene, in_blocks, relations_in, require_few
from visualgebra.language.conditions import Conditioned, Partner
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Expression, Thing
from visualgebra.language.relations import Placement
from visualgebra.logic.groups import connected
from visualgebra.logic.restriction import restrict

MAX_TRIED = 8  # shared objects of one image that are tried both ways: the least certain ones
MAX_PAIRS = 1 << 22  # of one image's objects, in all its worlds together. Past it, fewer objects are tried
MAX_STATES = 256  # in one joint distribution of counts
MAX_REMAINS = 2_000  # different queries that may be left at one time

Truths = tuple[tuple[str, bool], ...]  # of some atoms, by their keys
Outcomes = dict[Truths, np.ndarray]  # which exclude each other, each with its probability in each image
Remains = dict[Expression, np.ndarray]  # what may be left of a query, each with its probability in each image


@dataclass
class _Counted:
    """A `thing`, with the fewest and the most of it for which each of some atoms holds, by the atom's key."""

    thing: Thing
    spans: dict[str, tuple[int, float]]

    def most(self, objects: int) -> int:
        """Return the number from which on all counts have the same outcome, among so many objects."""
        ends = (fewest if most == np.inf else int(most) + 1 for fewest, most in self.spans.values())
        return max(1, min(max(ends), objects))

    def truths(self, number: int) -> Truths:
        return tuple((key, fewest <= number <= most) for key, (fewest, most) in self.spans.items())


_Factor = list[_Counted] | tuple[str, Placement]  # things that are counted together, or an atom's key and its meaning


def given_truths(query: Expression, known: Mapping[Atom, np.ndarray], images: int) -> Remains:
    """Return what is left of a query in so many images, where some atoms are `known` to be 1, 0 or NaN in each."""
    remains = {restrict(query, {}): np.ones(images)}
    for atom, truth in known.items():
        outcomes = {((atom.key, True),): truth == 1, ((atom.key, False),): truth == 0, (): np.isnan(truth)}
        remains = _after(remains, outcomes, _restricted)
    return remains


def _restricted(query: Expression, truths: Truths) -> Expression:
    return restrict(query, dict(truths))


def _after(remains: Remains, outcomes: Outcomes, restricted: Callable[[Expression, Truths], Expression]) -> Remains:
    after: Remains = {}
    for (query, before), (truths, chances) in product(remains.items(), outcomes.items()):
        if (both := before * chances).any():
            left = restricted(query, truths)
            after[left] = after[left] + both if left in after else both
            if len(after) > MAX_REMAINS:
                raise LimitError(f"on boxes, the query passes the limit of {MAX_REMAINS:,} cases")
    return after


class PossibleWorlds:
    """Answers atoms from a detector's `boxes`, which lie in the order of their images. Those have the `ids`."""

    def __init__(self, boxes: Boxes, words: DetectedWords, ids: Sequence[str]) -> None:
        self.boxes, self.words, self.ids = boxes, words, ids

    def remains(self, query: Expression, known: Mapping[Atom, np.ndarray] | None = None) -> Remains:
        """Return what is left of a bound query once the atoms that the boxes answer are true or false.

        `known` holds 1, 0 or NaN for some atoms in each image. It wins, and the worlds that deny it do not count.
        """
        known = known or {}
        remains, restricted = given_truths(query, known, len(self.ids)), cache(_restricted)
        atoms = {atom.key: atom for atom in (*query.atoms(), *known) if self.words.unanswered(atom) is None}
        listed, by_key = list(atoms.values()), {atom.key: truth for atom, truth in known.items()}
        for group in connected([np.flatnonzero(self.words.classes_in(atom)).tolist() for atom in listed]):
            before, remains = remains, defaultdict(lambda: np.zeros(len(self.ids)))
            for images, weights, factors in _Group(self, [listed[at] for at in group]).blocks():
                own = {key: truth[images] for key, truth in by_key.items()}
                weights, factors = _agreeing(weights, factors, own) if own else (weights, factors)
                after = {each: chances[images] * weights for each, chances in before.items()}
                for outcomes in factors:
                    after = _after(after, outcomes, restricted)
                for each, chances in after.items():
                    remains[each][images] = chances.sum(0)
        return dict(remains)

    def chosen(self, atoms: Sequence[Atom]) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the boxes that some atoms are about, and how many of them each image has."""
        chosen = np.flatnonzero(np.any([self.words.classes_in(atom) for atom in atoms], 0)[self.boxes.classes])
        counts = np.bincount(self.boxes.rows[chosen], minlength=len(self.ids))
        if related := [atom for atom in atoms if relations_in(atom)]:
            require_few(counts, related[0], self.ids)
        return chosen, counts

    def objects(self, thing: Thing) -> np.ndarray:
        """Return, for each box, the probability that it is real and is a thing."""
        (chosen, counts), chances = self.chosen([thing]), np.zeros(len(self.boxes))
        for _, slots in in_blocks(counts, counts**2 if relations_in(thing) else counts):
            chances[chosen[slots]] = DetectedScene(self.boxes, self.words, chosen[slots]).chances(thing)
        return chances


class _Group:
    """Some `atoms` that share classes of objects."""

    def __init__(self, worlds: PossibleWorlds, atoms: list[Atom]) -> None:
        self.boxes, self.words, self.atoms = worlds.boxes, worlds.words, atoms
        self.chosen, self.counts = worlds.chosen(atoms)

    @cached_property
    def factors(self) -> list[_Factor]:
        """The atoms, in as few sets as there are exact formulas for."""
        counted: dict[str, _Counted] = {}
        factors: list[_Factor] = []
        for atom in self.atoms:
            if isinstance(placement := atom.simpler() if isinstance(atom, Conditioned) else atom, Placement):
                factors.append((atom.key, placement))
            else:
                thing, span = (atom.subject, atom.span) if isinstance(atom, Quantity) else (atom.thing(""), (1, np.inf))
                counted.setdefault(thing.key, _Counted(thing, {})).spans[atom.key] = span
        together: list[list[_Counted]] = []
        for each in counted.values():
            if relations_in(each.thing):
                factors.append([each])
            elif together and self._states([*together[-1], each], self.counts.max(initial=0)) <= MAX_STATES:
                together[-1].append(each)
            else:
                together.append([each])
        return [*together, *factors]

    @staticmethod
    def _states(things: list[_Counted], objects: int) -> int:
        return prod(each.most(objects) + 1 for each in things)

    def _shared(self) -> np.ndarray:
        """Return, for each class number, whether one of its objects may count in two places."""
        parts = [
            [each.thing for each in factor] if isinstance(factor, list) else [factor[1]] for factor in self.factors
        ]
        uses: Any = sum(np.any([self.words.classes_in(atom) for atom in atoms], 0).astype(int) for atoms in parts)
        partners = (
            each for atoms in parts for atom in atoms for each in relations_in(atom) if isinstance(each, Partner)
        )
        return uses + 2 * sum(self.words.classes_in(partner.other) for partner in partners) > 1

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, list[Outcomes]]]:
        """Yield some images, the probabilities of their worlds, and each factor's outcomes: worlds × images."""
        counts, tried, doubts = self.counts, np.zeros_like(self.counts), None
        sizes = counts**2 if any(map(relations_in, self.atoms)) else counts
        if (shared := self._shared()).any():
            scores = self.boxes.scores[self.chosen]  # type: ignore[index]
            doubts = scores * (1 - scores) * shared[self.boxes.classes[self.chosen]]
            tried = np.bincount(self.boxes.rows[self.chosen[doubts > 0]], minlength=len(counts)).clip(max=MAX_TRIED)
            tried = np.minimum(tried, np.log2(MAX_PAIRS / sizes.clip(min=1)).astype(int).clip(min=0))
        for images, slots in in_blocks(counts, (sizes + 4) << tried):
            scene: Scene = DetectedScene(self.boxes, self.words, self.chosen[slots])
            weights = np.ones((1, len(images)))
            if doubts is not None and (number := tried[images[0]]):
                scene, weights = _worlds(scene, np.argsort(-doubts[slots], kind="stable")[:, :number])
            factors = (_outcomes(scene, factor) for factor in self.factors)
            yield images, weights, [{key: p.reshape(weights.shape) for key, p in each.items()} for each in factors]


def _worlds(scene: Scene, tried: np.ndarray) -> tuple[Scene, np.ndarray]:
    """Return a scene in every way in which the `tried` objects (images × some) may be real, and those probabilities."""
    exists = np.array(list(product((False, True), repeat=tried.shape[1])))[:, None]
    scores, real = np.take_along_axis(scene.real, tried, 1), np.stack([scene.real] * len(exists))
    np.put_along_axis(real, tried[None], exists, 2)
    return WorldsScene(scene, real), np.where(exists, scores, 1 - scores).prod(2)


def _outcomes(scene: Scene, factor: _Factor) -> Outcomes:
    if isinstance(factor, tuple):
        chances = scene.placed(factor[1]).clip(0, 1)
        return {((factor[0], True),): chances, ((factor[0], False),): 1 - chances}
    limits = [each.most(scene.real.shape[1]) for each in factor]
    if len(factor) == 1:
        joint = count_distribution(Objects(None, scene.chances(factor[0].thing)), limits[0]).T
    else:
        joint = _joint_counts(scene.real, [scene.fits(each.thing) > 0 for each in factor], limits)
    outcomes: Outcomes = {}
    for numbers in np.ndindex(joint.shape[:-1]):
        truths = tuple(truth for each, number in zip(factor, numbers, strict=True) for truth in each.truths(number))
        outcomes[truths] = outcomes[truths] + joint[numbers] if truths in outcomes else joint[numbers]
    return outcomes


def _joint_counts(real: np.ndarray, members: list[np.ndarray], limits: list[int]) -> np.ndarray:
    """Return the probability of each set of counts of several things: an axis for each, and last the images.

    `members` flags each thing's objects, and a count of its limit stands for that many or more.
    """
    joint = np.zeros((*(limit + 1 for limit in limits), len(real)))
    joint[(0,) * len(limits)] = 1
    for at in range(real.shape[1]):
        with_it = joint * real[:, at]
        joint -= with_it
        for axis, flags in enumerate(members):
            counts = with_it.swapaxes(0, axis)
            moved = counts[:-1] * flags[:, at]
            counts[:-1] -= moved
            counts[1:] += moved
        joint += with_it
    return joint


def _agreeing(
    weights: np.ndarray, factors: list[Outcomes], known: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, list[Outcomes]]:
    """Return the probabilities given what is `known`. Where no world agrees with that, they stay as they are."""

    def agrees(truths: Truths) -> np.ndarray:
        return np.all([known[key] != (not true) for key, true in truths if key in known], 0)

    kept = [{truths: chances * agrees(truths) for truths, chances in each.items()} for each in factors]
    total = np.prod([weights, *(np.sum(list(each.values()), 0) for each in kept)], 0).sum(0)
    chosen = [
        {truths: np.where(total > 0, some[truths], every[truths]) for truths in every}
        for some, every in zip(kept, factors, strict=True)
    ]
    return weights / np.where(total > 0, total, 1), chosen
