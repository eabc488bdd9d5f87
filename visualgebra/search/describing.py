"""Naming the attribute-object pairs that an image shows."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.leaves import leaf_of
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.language.expression import Phrase
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Rows
from visualgebra.search.scanning import Scan, needed_leaves, spans

BOOST = 17.0  # of unseen pairs in `describe`; benchmarks/zappos.py shows what validation pairs favour
_NO_PAIRS = "this model has no operators: index with siglip2, or fit on labels read with attribute= and object="


def phrase_log_probabilities(scan: Scan, phrases: Sequence[Phrase], rows: Rows) -> np.ndarray:
    """Return the log of each pair's probability: images × phrases."""
    model = scan.model
    if not all(map(model.theory.is_conditional, map(model.theory.remainder, phrases))):
        queries = [model.shared("pair", each.key, partial(compile_exact, each, model)) for each in phrases]
        leaves = needed_leaves(queries)
        logits = dict(zip(leaves, scan.leaves(leaves, rows), strict=True))
        joined = [query.join(torch.stack([logits[leaf] for leaf in query.leaves])) for query in queries]
        return logsigmoid(torch.stack(joined)).T.cpu().numpy()
    # In a catalogue, a pair is its object times its remainder. That needs no module for each of thousands.
    leaves = [
        leaf_of(model, part) for part in (*map(model.theory.remainder, phrases), *(each.object for each in phrases))
    ]
    logs = logsigmoid(scan.leaves(leaves, rows))
    return (logs[: len(phrases)] + logs[len(phrases) :]).T.cpu().numpy()


def _candidates(model: Model, pairs: Iterable[tuple[str, str]] | None) -> list[Phrase]:
    if not model.pairs:
        raise VisualgebraError(_NO_PAIRS)
    if pairs is None:
        return list(model.pairs)
    known = {phrase.key: phrase for phrase in model.pairs}
    chosen = []
    for pair in pairs:
        bound = None if isinstance(pair, str) or len(pair) != 2 else model.vocabulary.bind(Phrase(*pair))
        if not isinstance(bound, Phrase) or bound.key not in known:
            raise QueryError(f"each of the pairs must be an attribute and an object that the model knows, not {pair!r}")
        chosen.append(known[bound.key])
    if not chosen:
        raise QueryError("the list of pairs is empty")
    return list(dict.fromkeys(chosen))


def describe(
    model: Model,
    x: object,
    images: str | Sequence[str] | None,
    k: int,
    boost: float,
    pairs: Iterable[tuple[str, str]] | None,
) -> list[tuple[object, ...]]:
    """Return rows of id, attribute, object, probability, and whether any labelled image showed the pair."""
    if not 0 < boost < np.inf:
        raise VisualgebraError(f"the boost must be a number above 0, not {boost!r}")
    scan, phrases, found = Scan(model, x), _candidates(model, pairs), list[tuple[object, ...]]()
    index, seen = scan.index, [bool(model.pairs[phrase]) for phrase in phrases]
    rows, bonus = np.arange(len(index)), np.where(seen, 0, np.log(boost))
    if images is not None:
        if index is not x:
            raise VisualgebraError("images are chosen by id, so describe needs an Index")
        rows = np.array([index.find(image) for image in ([images] if isinstance(images, str) else images)], np.int64)
    for part in (rows[span] for span in spans(len(rows), 2 * len(phrases))):
        scores = phrase_log_probabilities(scan, phrases, part)
        best = np.argsort(-(scores + bonus), kind="stable")[:, :k]
        chances = np.exp(np.take_along_axis(scores, best, 1))
        for row, places, own in zip(part.tolist(), best.tolist(), chances.tolist(), strict=True):
            name = index.ids[row] if index is x else row
            found += [(name, *phrases[at].words, chance, seen[at]) for at, chance in zip(places, own, strict=True)]
    return found
