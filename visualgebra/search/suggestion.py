"""Choosing the labels that would help some queries most.

Each concept is treated as a Bayesian logistic regression. The next image is the one whose labels would most
shrink the variance of the queries' scores over the whole index (A-optimal design). That favours images which
are uncertain, typical, decisive for a query, and unlike those already chosen.

That reasons on whole-image features, which a model with regions hardly uses. There, the next question is simply the
image and part of the query with the largest p(1 - p) times that part's sway on it. A phrase, a count or a relation is
asked about as a whole, since answers about its words would not settle it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.methods import EXACT
from visualgebra.english.reading import Readable
from visualgebra.labels.labels import Labels
from visualgebra.labels.statements import answer_name
from visualgebra.language.expression import Atom, Constant
from visualgebra.scorers.model import Model
from visualgebra.search.finding import rank
from visualgebra.search.informed import InformedQuery
from visualgebra.search.known import Known
from visualgebra.search.scanning import Scan

_POOL = 3000
_AXES = 96
_PENALTY = 60.0
_WORTH_ASKING = 0.05  # of the gain from an image's most useful concept


def _pool(scan: Scan, queries: Sequence[InformedQuery], rng: np.random.Generator) -> np.ndarray:
    """Return the images that facts leave in doubt: all of a few; of many, a sample and the queries' best matches."""
    doubted = np.zeros(len(scan.index), bool)
    for case in (case for query in queries for case in query.split(scan.index, np.arange(len(scan.index)))):
        doubted[case.rows] |= not isinstance(case.surely, Constant)
    if len(rows := np.flatnonzero(doubted)) <= _POOL:
        return rows
    allowed = None if doubted.all() else doubted
    best = [rank(each, scan, 1 + _POOL // (3 * len(queries)), None, allowed).rows for each in queries]
    return np.union1d(rng.choice(rows, 2 * _POOL // 3, replace=False), np.concatenate(best))


def _stakes(query: InformedQuery, scan: Scan, pool: np.ndarray, by_sway: bool) -> dict[Atom, np.ndarray]:
    """Return for each question and image how much an error in its logit would cost the query.

    With `by_sway`, that is how far it moves the query's probability: the question's p(1 - p) times its sway.
    """
    stakes: dict[Atom, np.ndarray] = defaultdict(lambda: np.zeros(len(pool)))
    atoms = sorted(query.query.atoms(), key=lambda atom: -len(query.model.theory.variables(atom)))
    smallest_atom = {variable.key: atom for atom in atoms for variable in query.model.theory.variables(atom)}
    total = 1e-9
    for case in query.split(scan.index, pool):
        if (compiled := query.compiled(case.surely)).constant is not None:
            continue
        leaves = scan.leaves(list(compiled.leaves), case.rows).double().cpu()
        logits, places = compiled.join(leaves), np.searchsorted(pool, case.rows)
        doubt = logits.sigmoid() * (-logits).sigmoid()
        total += float(doubt.sum())
        for at, variable in enumerate(compiled.formula.variables):
            if variable.concepts and variable.key in smallest_atom:
                lowered = leaves.clone()
                lowered[at] -= 0.1
                sway = (logits - compiled.join(lowered)).abs() / 0.1
                asked = smallest_atom[variable.key] if by_sway else variable.concepts[0]  # a phrase's is its attribute
                stakes[asked.canonical()][places] += (sway ** (1 if by_sway else 2) * doubt).numpy()
    return {asked: stake / total for asked, stake in stakes.items()}


def suggest(
    model: Model,
    queries: Sequence[Readable],
    x: object,
    labels: Labels | None,
    count: int,
    seed: int,
    exclude: Container[str] = (),
) -> list[tuple[str, str]]:
    """Return pairs of an id and a concept or a statement that are still open, for `count` images, the best first."""
    scan, answered = Scan(model, x), Known.of(model, labels)
    given = answered.without_labels()
    informed = [
        InformedQuery(query, model, EXACT, given) for query in dict.fromkeys(given.read(q).query for q in queries)
    ]
    index, pool = scan.index, _pool(scan, informed, np.random.default_rng(seed))
    pool = pool[[index.ids[row] not in exclude for row in pool.tolist()]]
    stakes: dict[Atom, np.ndarray] = {}
    by_sway = model.vocabulary.regions and index.regions is not None
    for query in informed:
        for atom, stake in _stakes(query, scan, pool, by_sway).items():
            stakes[atom] = stakes.get(atom, 0) + stake
    if not stakes:
        return []
    atoms, weights, rows = list(stakes), np.stack(list(stakes.values())), pool
    if labels is not None:
        rows = np.concatenate([pool, np.setdiff1d(labels.align(index.ids)[1], pool)[:_POOL]])
    known = ~np.isnan([answered.truth(atom, index, rows) for atom in atoms])
    if by_sway:
        picks = _largest(np.where(known[:, : len(pool)], -np.inf, weights), count)
    else:
        features = model.encoder.features(index.embeddings[rows])[:, : index.fingerprint.width].cpu()
        axes = torch.linalg.eigh(features.T @ features)[1][:, -_AXES:]
        inputs = torch.nn.functional.pad(features @ axes, (0, 1), value=10.0)
        chances = scan.leaves([leaf_of(model, atom) for atom in atoms], rows).sigmoid().cpu()
        curvature = (chances * (1 - chances)).clamp_min(1e-3)
        picks = _greedy(inputs, curvature, torch.from_numpy(weights).float(), torch.from_numpy(known), count)
    spelled = [term.qualified if (term := model.learned.get(atom.key)) else answer_name(atom) for atom in atoms]
    return [(index.ids[pool[image]], spelled[concept]) for image, concepts in picks for concept in concepts]


def _largest(stakes: np.ndarray, count: int) -> list[tuple[int, list[int]]]:
    """Return the `count` images with the largest stakes, each with the concepts whose stake is as large as the last."""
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
    """Pick images one by one, from the first ones, which `stakes` covers. All but `inputs` are concepts × images."""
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
