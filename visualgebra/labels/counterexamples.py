"""Which of the photos that lack a keyword may teach a model what that keyword is not."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.index.index import Index
from visualgebra.labels.entries import Basis, ConceptLabels, is_statement, mask_of, rests_on
from visualgebra.labels.labels import Labels
from visualgebra.labels.positions import positions
from visualgebra.labels.statements import bound_statement
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Concept


def reliable_counterexamples(
    labels: Labels, index: Index, finds: Callable[[str], np.ndarray], names: Iterable[str] | None = None
) -> Labels:
    """Return the labels with a missing keyword left unknown wherever its words alone find it.

    With half of its dogs tagged, a library would otherwise teach that half of all dogs are none. `finds` flags the
    images of the `index` that some words match. With `names`, only the concepts that those answers speak of change.
    """
    terms, place = labels.vocabulary.terms, positions(labels, index)
    wanted = set(terms) if names is None else {term for name in names for term in _terms_of(name, labels.vocabulary)}
    entries = list(labels.entries)
    for at, (term, entry) in enumerate(zip(terms, entries, strict=True)):
        if term in wanted and rests_on([entry], Basis.NO_KEYWORD):
            found = np.zeros(len(labels), bool)
            with suppress(QueryError):  # a keyword that cannot be read as words
                found[place[finds(term.words) & (place >= 0)]] = True
            entries[at] = _unknown_where(entry, found)
    return labels.with_entries(entries)


def _terms_of(name: str, vocabulary: Vocabulary) -> list[Term]:
    bound = bound_statement(name, vocabulary) if is_statement(name) else Concept(name)
    concepts = (concept for atom in (() if bound is None else bound.atoms()) for concept in atom.concepts)
    return [term for concept in concepts for term in vocabulary.find(concept.name)]


def _unknown_where(entry: ConceptLabels, found: np.ndarray) -> ConceptLabels:
    kept = entry.known & ~(found & entry.resting_on(Basis.NO_KEYWORD))
    unanswered = entry.unanswered and _unknown_where(entry.unanswered, found)
    return replace(entry, mask=mask_of(np.flatnonzero(kept), len(kept)), unanswered=unanswered)
