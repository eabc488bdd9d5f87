"""Refitting a few concepts of a model, and leaving the scores of all the others as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.index.arrays import spread_sample
from visualgebra.index.index import Index
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.entries import is_statement
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term
from visualgebra.language.names import name_key, quote
from visualgebra.scorers.fitting import standardising
from visualgebra.scorers.lesson import Lesson
from visualgebra.scorers.model import Model
from visualgebra.scorers.training_data import usable_vocabulary

_SAMPLE = 4096


def update_model(model: Model, index: Index, labels: Labels | None, names: Sequence[str]) -> Model:
    """Return a model in which each named concept or statement has learned from all its labels.

    It starts again from what `fit` made of it, or from its words.
    """
    if not model.fingerprint.width:  # a blank model has seen no embeddings yet
        encoder = standardising(spread_sample(index.embeddings, _SAMPLE), model.device)
        model = replace(model, fingerprint=index.fingerprint, encoder=encoder, has_regions=index.regions is not None)
    model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
    labels, rows = labels.align(index.ids)[:2] if labels else (Labels([], []), np.empty(0, np.int64))
    named = {term.name: term for term in (_term(model, labels, name) for name in names if not is_statement(name))}
    after = replace(model, terms=list(({term.name: term for term in model.terms} | named).values()))
    terms, statements = [term for term in named.values() if not term.problem], list(filter(is_statement, names))
    lesson = Lesson(index, labels, rows, after.vocabulary, terms, statements, model.label_checksums)
    kinds = list(model.kinds)
    for at, kind in enumerate(model.kinds):
        kinds[at] = kind.updated(model, replace(after, kinds=tuple(kinds)), lesson)
    relearned = {name_key(term.name) for term in terms if not lesson.adds_answers_only(term)}
    checksums = {key: checksum for key, checksum in model.label_checksums.items() if key not in relearned}
    return replace(after, kinds=tuple(kinds), trained_on=_seen(model, lesson), label_checksums=checksums)


def _seen(model: Model, lesson: Lesson) -> TrainingImages:
    """Return the images that a model has learned from, with those of a lesson."""
    flags = np.zeros(len(lesson.rows), bool)
    for term in lesson.terms:
        flags |= ~np.isnan(lesson.parts(term)[1] if lesson.adds_answers_only(term) else lesson.targets(term))
    rows = np.union1d(lesson.rows[flags], lesson.rows[lesson.labels.stated()])
    return model.trained_on.plus(lesson.index, rows) if len(rows) else model.trained_on


def _term(model: Model, labels: Labels, name: str) -> Term:
    """Return a concept with its labels counted. One that is new to the model joins no column's rivals, and no role."""
    known, reads_text = model.vocabulary.lookup(name), model.vocabulary.open_words
    counted = usable_vocabulary(labels, reads_text=reads_text).lookup(known[0].qualified if known else name)
    if len(known) > 1 or len(counted) > 1:
        raise QueryError(f"{name!r} is ambiguous: write {' or '.join(quote(term.name) for term in known or counted)}")
    new = counted[0] if counted else Term(name, name, problem=None if reads_text else f"{quote(name)} has no labels")
    if not known or known[0].problem:
        return replace(new, name=(known or [new])[0].name, role=None, single_valued=False)
    if known[0].role:  # its counts also describe its column
        return known[0]
    if counted and name_key(known[0].name) in model.label_checksums and _is_only_answered(new, labels):
        return known[0]  # it keeps what it learned from the label files
    return replace(known[0], positives=new.positives, negatives=new.negatives)


def _is_only_answered(term: Term, labels: Labels) -> bool:
    return not labels.truths.entry(term.name, labels.vocabulary).from_files.answers
