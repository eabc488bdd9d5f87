"""Choosing the labels that would help some queries most.

Each concept is treated as a Bayesian logistic regression. The next image is the one whose labels would most
shrink the variance of the queries' scores over the whole index (A-optimal design). That favours images which
are uncertain, typical, decisive for a query, and unlike those already chosen.

That reasons on whole-image features, which a model with regions hardly uses. There, the next question is simply the
image and concept with the largest p(1 - p) times that concept's sway on the query.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.leaf import scorer_of
from visualgebra.compiler.leaves import Leaves
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Concept, Constant, Query, name_key
from visualgebra.language.facts import Like
from visualgebra.search.informed import Informed
from visualgebra.search.known import Known

_POOL = 3000
_AXES = 96
_PENALTY = 60.0
_WORTH_ASKING = 0.05  # of the gain from an image's most useful concept


def _pool(index: Index, queries: Sequence[Informed], rng: np.random.Generator) -> np.ndarray:
    """The images that facts leave in doubt: all of a few; of many, a sample and the queries' best matches."""
    doubted = np.zeros(len(index), bool)
    for case in (case for query in queries for case in query.split(index, np.arange(len(index)))):
        doubted[case.rows] |= not isinstance(case.surely, Constant)
    if len(rows := np.flatnonzero(doubted)) <= _POOL:
        return rows
    allowed = None if doubted.all() else doubted
    best = [each.rank(index, 1 + _POOL // (3 * len(queries)), None, allowed).rows for each in queries]
    return np.union1d(rng.choice(rows, 2 * _POOL // 3, replace=False), np.concatenate(best))


def _stakes(query: Informed, index: Index, pool: np.ndarray, power: int) -> dict[str, np.ndarray]:
    """For each concept and image: how much an error in its logit would cost the query.

    With `power` 1, that is how far it moves the query's probability: the concept's p(1 - p) times its sway.
    """
    stakes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(pool)))
    leaves, total = query.leaves, 1e-9
    for case in query.split(index, pool):
        if (program := query.program(case.surely)).constant is not None:
            continue
        parts = (part for part in leaves.theory.variables(case.surely) if not isinstance(part, Like))
        names = {id(leaves(part)): part.words[0] for part in parts}  # a gate's is its attribute
        columns = list(scorer_of(program.leaves)(index, case.rows))
        logits = program.logits(columns)
        doubt = sigmoid(logits) * sigmoid(-logits)
        total += doubt.sum()
        for at, leaf in enumerate(program.leaves):
            if id(leaf) in names:
                slope = (logits - program.logits([*columns[:at], columns[at] - 0.1, *columns[at + 1 :]])) / 0.1
                stakes[names[id(leaf)]][np.searchsorted(pool, case.rows)] += abs(slope) ** power * doubt
    return {name: stake / total for name, stake in stakes.items()}


def suggest(
    leaves: Leaves, queries: Sequence[Query], index: Index, labels: Labels | None, count: int, seed: int
) -> list[tuple[str, str]]:
    """(id, concept) pairs that have no label yet, for `count` images, the most useful first."""
    model, given = leaves.model, Known.of(leaves.model, labels).without_labels()
    informed = [Informed(query, leaves, "exact", given) for query in dict.fromkeys(given.bind(q)[0] for q in queries)]
    pool = _pool(index, informed, np.random.default_rng(seed))
    stakes: dict[str, np.ndarray] = {}
    by_sway = model.regions is not None and index.regions is not None
    for query in informed:
        for name, stake in _stakes(query, index, pool, 1 if by_sway else 2).items():
            stakes[name] = stakes.get(name, 0) + stake
    if not stakes:
        return []
    names, rows = list(stakes), pool
    known = np.zeros((len(names), len(pool)), bool)
    if labels is not None:
        labels, labelled, _ = labels.align(index.ids)
        rows = np.concatenate([pool, np.setdiff1d(labelled, pool)[:_POOL]])
        entries = dict(zip(labels.vocabulary.by_key, labels.entries, strict=True))
        known = np.stack(
            [np.isin(rows, labelled[entries[key].known] if key in entries else []) for key in map(name_key, names)]
        )
    weights = np.stack([stakes[name] for name in names])
    if by_sway:
        picks = _largest(np.where(known[:, : len(pool)], -np.inf, weights), count)
    else:
        features = leaves.features(index.embeddings[rows])[:, : index.fingerprint.width].cpu()
        axes = torch.linalg.eigh(features.T @ features)[1][:, -_AXES:]
        inputs = torch.nn.functional.pad(features @ axes, (0, 1), value=10.0)
        chances = sigmoid(scorer_of([leaves(Concept(name)) for name in names])(index, rows))
        curvature = torch.from_numpy(chances * (1 - chances)).clamp_min(1e-3)
        picks = _greedy(inputs, curvature, torch.from_numpy(weights).float(), torch.from_numpy(known), count)
    spelled = [name if (row := model.row(name)) is None else model.layout.terms[row].qualified for name in names]
    return [(index.ids[pool[image]], spelled[concept]) for image, concepts in picks for concept in concepts]


def _largest(stakes: np.ndarray, count: int) -> list[tuple[int, list[int]]]:
    """The `count` images with the largest stakes, each with the concepts whose stake is as large as the last one."""
    best = stakes.max(0)
    images = [image for image in np.argsort(-best, kind="stable")[:count].tolist() if best[image] > -np.inf]
    ranked = np.argsort(-stakes[:, images], axis=0, kind="stable").T.tolist()
    return [
        (image, [at for at in concepts if stakes[at, image] >= best[images[-1]]])
        for image, concepts in zip(images, ranked, strict=True)
    ]


def _greedy(
    inputs: Tensor, curvature: Tensor, stakes: Tensor, known: Tensor, count: int
) -> list[tuple[int, list[int]]]:
    """All but `inputs` are concepts × images. Only the first images, those in `stakes`, may be chosen."""
    size = stakes.shape[1]
    pool, identity = inputs[:size], torch.eye(inputs.shape[1])
    covariance = torch.stack([(_PENALTY * identity + inputs.T * w @ inputs).inverse() for w in curvature * known])
    costs = torch.stack([pool.T * weight @ pool for weight in stakes])
    variance = torch.stack([(pool @ each * pool).sum(1) for each in covariance])
    benefit = torch.stack([(pool @ each * pool).sum(1) for each in covariance @ costs @ covariance])
    curvature, open_cells = curvature[:, :size], ~known[:, :size]
    picks: list[tuple[int, list[int]]] = []
    while len(picks) < count and open_cells.any():
        gains = (curvature * benefit.clamp_min(1e-20) / (1 + curvature * variance)) * open_cells
        image = int(gains.sum(0).argmax())
        own = gains[:, image]
        asked = open_cells[:, image] & (own >= _WORTH_ASKING * own.max())
        picks.append((image, [at for at in own.argsort(descending=True).tolist() if asked[at]]))
        open_cells[:, image] = False
        # One more label is a rank-one change to each covariance, and so to every image's variance and benefit.
        reach = covariance @ pool[image]
        rate = (asked * curvature[:, image] / (1 + curvature[:, image] * variance[:, image]))[:, None]
        overlap, cross = reach @ pool.T, (covariance @ (costs @ reach[:, :, None]))[:, :, 0] @ pool.T
        benefit += rate * overlap * (rate * overlap * benefit[:, image, None].clone() - 2 * cross)
        variance -= rate * overlap.square()
        covariance -= rate[:, :, None] * reach[:, :, None] * reach[:, None]
    return picks
