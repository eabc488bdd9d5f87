"""What operators are for beyond search: naming an image's pairs, and editing its attribute."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from visualgebra.classifier import Classifier
from visualgebra.common.kernels import fill
from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.leaf import Rows, scorer_of
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.program import Program, as_index, spans
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.index import Index, blocks
from visualgebra.language.expression import Concept, Phrase, all_of, signed
from visualgebra.language.names import quote
from visualgebra.models.gates import Gates
from visualgebra.models.model import Model
from visualgebra.search.ranking import score
from visualgebra.search.results import Results

_LIKENESS = 0.2  # the weight of looking like the photo, beside that of showing the edited pair
_CHANGE, _SAME_OBJECT = 3.0, 1.0  # beside those, of the log-probabilities that the edit holds and the object stays
BOOST = 17.0  # of unseen pairs in `describe`; benchmarks/zappos.py shows what validation pairs favour


def require_gates(model: Model) -> Gates:
    if model.gates is None:
        raise VisualgebraError("this model has no operators: fit it on labels read with attribute= and object=")
    return model.gates


def all_phrases(model: Model) -> list[Phrase]:
    require_gates(model)
    terms, layout = model.layout.terms, model.layout
    return [Phrase(terms[attribute].name, terms[row].name) for attribute in layout.attributes for row in layout.objects]


def phrase_log_probabilities(leaves: Leaves, phrases: Sequence[Phrase], index: Index, rows: Rows) -> np.ndarray:
    """Images × phrases: what `exact` gives each, without a program for each of thousands of pairs."""
    wanted = [leaves(part) for part in (*phrases, *(phrase.inner for phrase in phrases))]
    logs = -np.logaddexp(0, -scorer_of(wanted)(index, rows))
    return (logs[: len(phrases)] + logs[len(phrases) :]).T


def _candidates(model: Model, pairs: Iterable[tuple[str, str]] | None) -> list[Phrase]:
    phrases = all_phrases(model)
    if pairs is None:
        return phrases
    chosen, known = [], set(phrases)
    for pair in pairs:
        bound = None if isinstance(pair, str) or len(pair) != 2 else model.vocabulary.bind(Phrase(*pair))
        if not isinstance(bound, Phrase) or bound not in known:
            raise QueryError(f"each of the pairs must be a labelled attribute and a labelled object, not {pair!r}")
        chosen.append(bound)
    if not chosen:
        raise QueryError("the list of pairs is empty")
    return list(dict.fromkeys(chosen))


def describe(
    leaves: Leaves,
    x: object,
    images: str | Sequence[str] | None,
    k: int,
    boost: float,
    pairs: Iterable[tuple[str, str]] | None,
) -> list[tuple[object, ...]]:
    """Rows of id, attribute, object, probability, and whether any labelled image showed the pair."""
    if not 0 < boost < np.inf:
        raise VisualgebraError(f"the boost must be a number above 0, not {boost!r}")
    index, phrases, found = as_index(x, leaves.model.fingerprint), _candidates(leaves.model, pairs), []
    seen = [bool(leaves.model.examples_of(phrase)) for phrase in phrases]
    rows, bonus = np.arange(len(index)), np.where(seen, 0, np.log(boost))
    if images is not None:
        if index is not x:
            raise VisualgebraError("images are chosen by id, so describe needs an Index")
        rows = np.array([index.find(image) for image in ([images] if isinstance(images, str) else images)], np.int64)
    for part in (rows[span] for span in spans(len(rows), 2 * len(phrases))):
        for row, scores in zip(part.tolist(), phrase_log_probabilities(leaves, phrases, index, part), strict=True):
            for at in np.argsort(-(scores + bonus), kind="stable")[:k]:
                name = index.ids[row] if index is x else row
                found.append((name, *phrases[at].words, float(np.exp(scores[at])), seen[at]))
    return found


def _attribute(model: Model, name: str | None) -> tuple[int | None, str | None]:
    if name is None:
        return None, None
    names = model.layout.attribute_names
    if (position := model.layout.find_attribute(name, model.vocabulary)) is not None:
        return position, names[position]
    raise QueryError(f"{name!r} has no operator: the attributes are {', '.join(map(quote, names[:30]))}")


def edit(leaves: Leaves, index: Index, image: str, remove: str | None, add: str | None, k: int) -> Results:
    model, space = leaves.model, require_gates(leaves.model).space
    if remove is None and add is None:
        raise VisualgebraError("an edit needs an attribute to remove, one to add, or both")
    (removed, old), (added, new) = _attribute(model, remove), _attribute(model, add)
    if removed == added:
        raise VisualgebraError(f"an edit cannot both remove and add {quote(str(old))}")
    embeddings, row = as_index(index, model.fingerprint).embeddings, index.find(image)
    width = embeddings.shape[1]
    source = leaves.features(embeddings[row : row + 1])
    wanted = normalize(space.swap(space.embed(source), removed, added))[0]

    def nearness(block: np.ndarray) -> torch.Tensor:
        features = leaves.features(block)
        likeness = normalize(features[:, :width]) @ normalize(source[:, :width])[0]
        return normalize(space.embed(features)) @ wanted + _LIKENESS * likeness

    near = fill(wanted.new_empty(len(embeddings)), (nearness(block) for _, block in blocks(embeddings)))
    changes = [signed(Concept(name), sign) for name, sign in ((new, True), (old, False)) if name]
    check = Classifier(leaves, all_of(changes), "exact")
    logits = score([check.program, _likeliest_object(leaves, index, row)], index, model.fingerprint)
    # An inverse operator alone leaves an image nearest to others with the very attribute that it took off.
    scores = near.cpu().numpy() - np.logaddexp(0, -logits) @ [_CHANGE, _SAME_OBJECT]
    ranked = np.lexsort((-scores, logits[:, 0] <= 0))
    rows = ranked[ranked != row][:k]
    notes = [
        f"Ranked by likeness to the edited image and by the probability beside it, which is that of {check.query}."
    ]
    if doubtful := int((logits[rows, 0] <= 0).sum()):
        notes.append(f"Too few images match: the last {doubtful:,} are probably not {check.query}.")
    title = f"{index.ids[row]}, but {check.query}"
    return check.results(index, rows, sigmoid(logits[rows, 0]), notes=notes, title=title)


def _likeliest_object(leaves: Leaves, index: Index, row: int) -> Program:
    layout = leaves.model.layout
    objects = [Concept(layout.terms[at].name) for at in layout.objects]
    logits = scorer_of([leaves(each) for each in objects])(index, np.array([row]))
    return compile_exact(objects[int(logits.argmax())], leaves)
