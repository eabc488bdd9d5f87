"""What operators are for beyond search: naming an image's pairs, and editing its attribute."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from visualgebra.classifier import Classifier
from visualgebra.compiler.scoring import Batch, Scorer, embeddings_of, features_of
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


def phrase_log_probabilities(model: Model, phrases: Sequence[Phrase], embeddings: np.ndarray) -> np.ndarray:
    """Images × phrases: what `exact` gives each, without a program for each of thousands of pairs."""
    leaves = [model.leaf(part) for part in (*phrases, *(phrase.inner for phrase in phrases))]
    logs = -np.logaddexp(0, -Scorer(model, leaves)(embeddings))
    return (logs[: len(phrases)] + logs[len(phrases) :]).T


def describe(model: Model, embeddings: np.ndarray, ids: Sequence[object], k: int) -> list[tuple[object, ...]]:
    """Rows of id, attribute, object, probability, and whether any labelled image showed the pair."""
    phrases, rows = all_phrases(model), []
    for start, block in blocks(embeddings, max(1, 2**22 // len(phrases))):
        for offset, scores in enumerate(phrase_log_probabilities(model, phrases, block)):
            for at in np.argsort(-scores, kind="stable")[:k]:
                seen = bool(model.examples_of(phrases[at]))
                rows.append((ids[start + offset], *phrases[at].words, float(np.exp(scores[at])), seen))
    return rows


def _attribute(model: Model, name: str | None) -> tuple[int | None, str | None]:
    if name is None:
        return None, None
    names = model.layout.attribute_names
    if (position := model.layout.find_attribute(name, model.vocabulary)) is not None:
        return position, names[position]
    raise QueryError(f"{name!r} has no operator: the attributes are {', '.join(map(quote, names[:30]))}")


def edit(model: Model, index: Index, image: str, remove: str | None, add: str | None, k: int) -> Results:
    space = require_gates(model).space
    if remove is None and add is None:
        raise VisualgebraError("an edit needs an attribute to remove, one to add, or both")
    (removed, old), (added, new) = _attribute(model, remove), _attribute(model, add)
    embeddings, row = embeddings_of(index, model), index.find(image)
    width = embeddings.shape[1]
    source = features_of(model, embeddings[row : row + 1])
    wanted = normalize(space.swap(space.embed(source), removed, added))[0]
    scores = []
    for _, block in blocks(embeddings):
        features = features_of(model, block)
        likeness = normalize(features[:, :width]) @ normalize(source[:, :width])[0]
        scores.append(normalize(space.embed(features)) @ wanted + _LIKENESS * likeness)
    ranked = torch.cat(scores).argsort(descending=True, stable=True).cpu().numpy()
    rows = ranked[ranked != row][:k]
    changes = [signed(Concept(name), sign) for name, sign in ((new, True), (old, False)) if name]
    check = Classifier(model, all_of(changes), "exact")
    probabilities = sigmoid(Batch([check.program]).of_embeddings(model, embeddings[rows])[:, 0])
    note = f"Ranked by likeness to the edited image. The probability is that of {check.query}."
    return check.results(index, rows, probabilities, notes=[note], title=f"{index.ids[row]}, but {check.query}")
