"""What operators are for beyond search: naming an image's pairs, and editing its attribute."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from visualgebra.classifier import Classifier
from visualgebra.compiler.leaf import Rows, scorer_of
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.program import Batch, as_index, spans
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.index import Index, blocks
from visualgebra.language.expression import Concept, Phrase, all_of, signed
from visualgebra.language.printing import quote
from visualgebra.metrics import sigmoid
from visualgebra.models.gates import Gates
from visualgebra.models.model import Model
from visualgebra.results import Results

_LIKENESS = 0.2  # the weight of looking like the photo, beside that of showing the edited pair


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


def describe(leaves: Leaves, x: object, images: str | Sequence[str] | None, k: int) -> list[tuple[object, ...]]:
    """Rows of id, attribute, object, probability, and whether any labelled image showed the pair."""
    index, phrases, found = as_index(x, leaves.model.fingerprint), all_phrases(leaves.model), []
    rows = np.arange(len(index))
    if images is not None:
        if index is not x:
            raise VisualgebraError("images are chosen by id, so describe needs an Index")
        rows = np.array([index.find(image) for image in ([images] if isinstance(images, str) else images)], np.int64)
    for part in (rows[span] for span in spans(len(rows), 2 * len(phrases))):
        for row, scores in zip(part.tolist(), phrase_log_probabilities(leaves, phrases, index, part), strict=True):
            for at in np.argsort(-scores, kind="stable")[:k]:
                name, seen = index.ids[row] if index is x else row, bool(leaves.model.examples_of(phrases[at]))
                found.append((name, *phrases[at].words, float(np.exp(scores[at])), seen))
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
    embeddings, row = as_index(index, model.fingerprint).embeddings, index.find(image)
    width = embeddings.shape[1]
    source = leaves.features(embeddings[row : row + 1])
    wanted = normalize(space.swap(space.embed(source), removed, added))[0]
    scores = []
    for _, block in blocks(embeddings):
        features = leaves.features(block)
        likeness = normalize(features[:, :width]) @ normalize(source[:, :width])[0]
        scores.append(normalize(space.embed(features)) @ wanted + _LIKENESS * likeness)
    ranked = torch.cat(scores).argsort(descending=True, stable=True).cpu().numpy()
    rows = ranked[ranked != row][:k]
    changes = [signed(Concept(name), sign) for name, sign in ((new, True), (old, False)) if name]
    check = Classifier(leaves, all_of(changes), "exact")
    probabilities = sigmoid(Batch([check.program]).logits(index, rows)[:, 0])
    note = f"Ranked by likeness to the edited image. The probability is that of {check.query}."
    return check.results(index, rows, probabilities, notes=[note], title=f"{index.ids[row]}, but {check.query}")
