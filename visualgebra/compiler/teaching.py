"""Learning corrections from answers, and from labels that the fit did not see. No scorer is changed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.evidence import Results, evidence_of, leaves_of, run_or_recall, stacked, subject_of
from visualgebra.compiler.inference import Inference
from visualgebra.compiler.single_objects import object_answers
from visualgebra.errors import QueryError
from visualgebra.index.contents import sample_rows
from visualgebra.index.index import Index
from visualgebra.index.regions import unpack
from visualgebra.labels.entries import is_statement, split_object
from visualgebra.labels.labels import Labels
from visualgebra.labels.statements import bound_statement
from visualgebra.labels.vocabulary import Term
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Atom, Concept, Expression, Remainder
from visualgebra.language.names import name_key, quote
from visualgebra.language.nouns import concept_key
from visualgebra.scorers.corrections import SHARPNESS, Correction
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.scorers.fitting import standardising
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import chained, region_weights
from visualgebra.scorers.regions import fitting as on_regions
from visualgebra.scorers.solvers.corrections import Solver, fit_to_answers, fit_to_labels, refine_by_labels
from visualgebra.scorers.solvers.examples import fit_to_examples, fit_to_regions, some_examples, trust_in_name
from visualgebra.scorers.training_data import Targets, TrainingData, label_checksums, usable_vocabulary

_SAMPLE = 4096  # the most images among which a concept's matches are looked for
_VARIANCE = 6.0  # of a logit's correction through the whole image, before any label


def with_answers(model: Model, data: TrainingData) -> Model:
    """Return a fitted model with the answers among its data that its scorers have not learned from."""
    if data.given is None or not model.fingerprint.width:
        return model
    names = [statement.column for statement in data.given.statements]
    if model.theory.regions and data.labels is not None:  # a fit on whole images takes answers as any other labels
        terms = model.learned.values()
        names += [term.name for term in terms if Targets.of(data.labels, term.name, model.vocabulary).has_answers]
    if not names:
        return model
    labels, rows, _ = data.given.align(data.index.ids)
    kept = np.flatnonzero(~np.isin(rows, data.rows[[] if data.held_out is None else data.held_out]))
    concepts = [Concept(name) for name in names if not is_statement(name)]
    return _taught(model, data.index, labels.take(kept), rows[kept], concepts, names, answers_only=True)


def update_model(model: Model, index: Index, labels: Labels | None, names: Sequence[str]) -> Model:
    """Return a model in which each named concept or statement has learned from all its labels.

    Its correction starts afresh from what `fit` made of it, or from its words, so the order of answers is no matter.
    """
    if not model.fingerprint.width:  # a blank model has seen no embeddings yet
        encoder = standardising(index.embeddings[sample_rows(index, _SAMPLE)], model.device)
        model = replace(model, fingerprint=index.fingerprint, encoder=encoder, has_regions=index.regions is not None)
    model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
    labels, rows = labels.align(index.ids)[:2] if labels else (Labels([], []), np.empty(0, np.int64))
    names = list(dict.fromkeys(split_object(name)[0] for name in names))
    named = {term.name: term for term in (_term(model, labels, name) for name in names if not is_statement(name))}
    spoken_of = {concept_key(name) for name in names if name_key(name) not in model.label_checksums}
    renamed = model.first_names | {key: word for key, word in labels.first_names.items() if key in spoken_of}
    terms = list(({term.name: term for term in model.terms} | named).values())
    model = replace(model, terms=terms, first_names=renamed)
    return _taught(model, index, labels, rows, [Concept(name) for name in named if not named[name].problem], names)


def _taught(
    model: Model,
    index: Index,
    labels: Labels,
    rows: np.ndarray,
    concepts: Sequence[Concept],
    names: Sequence[str],
    *,
    answers_only: bool = False,
) -> Model:
    """Return the model with a new correction for each variable that some `concepts` or the named statements touch."""
    plain = replace(model, corrections={})
    inference = Inference(FactLookup.of(plain, labels), labels)
    variables = _touched(plain, inference, concepts, list(filter(is_statement, names)))
    evidence, sources = evidence_of(plain, inference, variables, index)
    new_labels, seen = np.full_like(evidence, np.nan), [rows[labels.stated()]]
    objects = object_answers(plain, inference, index, {variable.key for variable in variables})
    named = {concept.key for concept in concepts}
    for at, variable in enumerate(variables):
        concept = plain.theory.label_of(variable)
        if concept.key in plain.learned and (concept.key in named or variable.key in model.corrections):
            targets = Targets.of(labels, concept.name, plain.vocabulary)
            then, now = model.label_checksums.get(concept.key, ""), label_checksums(index, rows, targets.in_files)
            if not answers_only and set(then.split()).isdisjoint(now.split()):
                new_labels[at, rows] = targets.labels
            answered = ~np.isnan(targets.answers)
            evidence[at, rows[answered]] = np.where(targets.answers[answered] > 0.5, np.inf, -np.inf)
            seen += [rows[answered], np.flatnonzero(~np.isnan(new_labels[at]))]
    touched = {variable.key for variable in variables}
    corrections = {key: each for key, each in model.corrections.items() if key not in touched}
    has_lessons = ~(np.isnan(evidence) & np.isnan(new_labels))
    taught = np.flatnonzero(has_lessons.any(1)).tolist()
    sample = sample_rows(index, _SAMPLE, np.flatnonzero(has_lessons.any(0)))
    for is_remainder in (False, True):  # a phrase, a count or a relation is built on the corrected concepts
        for key, answers in objects.items() if is_remainder else ():
            learned = answers.weights(replace(model, corrections=dict(corrections)), index)
            corrections[key] = corrections.get(key, _unchanged(model))._replace(objects=learned)
        chosen = [at for at in taught if isinstance(variables[at], Remainder) == is_remainder]
        base = replace(model, corrections=dict(corrections)) if is_remainder and chosen else plain
        queries = list(dict.fromkeys(query for at in chosen for query in sources[at]))
        modules: list[torch.nn.Module] = [subject_of(base, variables[at])[1] for at in chosen]
        modules += [base.pooling(variables[at]) for at in chosen if base.theory.regions]
        searched = [leaf for query in queries for leaf in leaves_of(plain, plain.theory.variables(query))]
        results = run_or_recall([*modules, *searched], base, index, sample)
        searches = {each: inference.logits(each, index, sample, partial(stacked, plain, results)) for each in queries}
        for at in chosen:
            lesson = new_labels[at, sample], evidence[at, sample], [searches[each] for each in sources[at]]
            correction, key = _correction(base, variables[at], index, sample, results, *lesson), variables[at].key
            corrections[key] = correction._replace(objects=corrections.get(key, correction).objects)
    learned_from = np.unique(np.concatenate(seen))
    trained_on = model.trained_on.plus(index, learned_from) if len(learned_from) else model.trained_on
    return replace(model, corrections=corrections, trained_on=trained_on)


def _touched(model: Model, inference: Inference, concepts: Sequence[Concept], statements: Sequence[str]) -> list[Atom]:
    """Return the variables that stand for some concepts, those of the statements, and all that rest on either."""
    theory, bound = model.theory, (bound_statement(name, inference.facts.vocabulary) for name in statements)
    variables = {each.key: each for c in concepts for each in theory.variables(c) if theory.label_of(each) == c}

    def of(queries: Sequence[Expression]) -> dict[str, Atom]:
        found: dict[str, Atom] = {}
        for query in queries:
            with suppress(QueryError):  # a statement that this model cannot score must not stop the other answers
                seen = [variable for variable in theory.variables(query) if variable.needs == "model"]
                found |= {variable.key: variable for variable in seen if subject_of(model, variable)}
        return found

    def about(atoms: Sequence[Atom]) -> list[Expression]:
        return list(dict.fromkeys(statement.query for atom in atoms for statement in inference.about(atom)))

    variables |= of([query for query in bound if query is not None] + about(concepts))
    built_on = of(about([each for each in variables.values() if not isinstance(each, Remainder)]))
    return list((variables | {key: each for key, each in built_on.items() if isinstance(each, Remainder)}).values())


def _correction(
    model: Model,
    variable: Atom,
    index: Index,
    rows: np.ndarray,
    results: Results,
    labels: np.ndarray,
    evidence: np.ndarray,
    searches: Sequence[np.ndarray],
) -> Correction:
    """Return a variable's correction: first for its new `labels` at some rows, and then for its answers' `evidence`."""
    module, regions, words = subject_of(model, variable)[1], model.concepts.regions, model.concepts.words
    text = model.words(variable.name)
    is_shipped = words is not None and words.is_learned(text)
    has_labels, is_calibrated = not np.isnan(labels).all(), not module.uncalibrated
    if variable.key in model.learned:  # its answers have ended its note, but only label files have calibrated it
        is_calibrated = is_shipped or has_labels or variable.key in model.label_checksums
    steps: list[tuple[Solver, np.ndarray | None]] = []
    if has_labels:
        steps.append((refine_by_labels if is_shipped else fit_to_labels, labels))
    if not np.isnan(evidence).all():
        steps.append((partial(fit_to_answers, is_calibrated=is_calibrated, searches=searches), None))
    start = results[module]

    def wanted(beliefs: Tensor, given: np.ndarray | None) -> np.ndarray:
        return sigmoid(beliefs.double().numpy() + evidence) if given is None else given

    def on_whole() -> Tensor:
        vector = torch.zeros(model.encoder.width + 1)
        for solve, given in steps:
            beliefs = start + (_linear(model, vector, index, rows) if vector.any() else 0)
            vector = vector + _linear_correction(model, index, rows, beliefs.numpy(), wanted(beliefs, given), solve)
        return vector

    correction = _unchanged(model)
    if regions is None or index.regions is None:
        whole = on_whole()
        correction = correction._replace(weights=correction.weights if regions else whole, linear=Deferred(whole))
    else:
        region, pools = None, results[model.pooling(variable)].numpy()
        for solve, given in steps:
            beliefs = start if region is None else on_regions.corrected(region, index, rows, start, pools)
            step = on_regions.correction(regions.moments, index, rows, beliefs, pools, wanted(beliefs, given), solve)
            region = chained(region, step)
        linear = correction.linear if isinstance(variable, Remainder) else Deferred(train=on_whole)
        correction = correction._replace(weights=cast(Tensor, region), linear=linear)
    is_named = isinstance(variable, Concept) and model.vocabulary.open_words
    if not is_named or has_labels or variable.key in model.label_checksums or is_attribute_word(text):
        return correction
    return _with_examples(correction, model, index, rows, start.double().numpy(), evidence)


def _unchanged(model: Model) -> Correction:
    nothing = torch.zeros(model.encoder.width + 1)
    weights = region_weights(torch.zeros(model.fingerprint.width), 0, share=1) if model.concepts.regions else nothing
    return Correction(weights, Deferred(nothing), torch.tensor(1.0), nothing)


def _with_examples(
    correction: Correction, model: Model, index: Index, rows: np.ndarray, beliefs: np.ndarray, evidence: np.ndarray
) -> Correction:
    """Add the trust in a concept's name, and what its examples alone teach where that is not complete."""
    truth, features = np.where(np.isinf(evidence), evidence > 0, np.nan), partial(_standardised, model, index, rows)
    if (trust := trust_in_name(beliefs, truth, features)) == 1:
        return correction
    answered = np.flatnonzero(~np.isnan(truth))
    answered = answered[some_examples(truth[answered] == 1)]
    vector, is_true = torch.zeros(model.encoder.width + 1), truth[answered] == 1
    weights, vector[-1] = fit_to_examples(features(answered), is_true)
    vector[: len(weights)] = weights
    correction = correction._replace(trust=torch.tensor(trust), nameless=(1 - trust) * vector)
    if model.concepts.regions is None or index.regions is None:
        return correction
    means, deviations = model.concepts.regions.moments.cpu()
    regions = torch.from_numpy(unpack(index.regions[rows[answered]])).sub_(means[0]).div_(deviations[0])
    whole = (torch.tensor(index.embeddings[rows[answered]]).float() - means[2]) / deviations[2]
    own, context, bias = fit_to_regions(regions, whole, is_true, SHARPNESS)
    weights = torch.stack([own, 0 * own, context]) / deviations
    return correction._replace(
        examples=torch.cat([weights.flatten(), torch.tensor([0, bias - (weights * means).sum()])])
    )


def _standardised(model: Model, index: Index, rows: np.ndarray, chosen: np.ndarray) -> Tensor:
    """Return the features of the `chosen` among some rows, without the adapter's units."""
    return model.encoder.features(index.embeddings[rows[chosen]])[:, : model.fingerprint.width].cpu()


def _linear(model: Model, vector: Tensor, index: Index, rows: np.ndarray) -> Tensor:
    return model.encoder.features(index.embeddings[rows]).cpu() @ vector[:-1] + vector[-1]


def _linear_correction(
    model: Model, index: Index, rows: np.ndarray, beliefs: np.ndarray, truth: np.ndarray, solve: Solver
) -> Tensor:
    """Return a vector whose logits, added to the `beliefs` about some rows, bring those nearer to the `truth`.

    The adapter stays frozen, because it overfits the training labels.
    """
    size = (_VARIANCE / model.fingerprint.width) ** 0.5

    def features(chosen: np.ndarray) -> Tensor:
        return size * _standardised(model, index, rows, chosen)

    weights, _, bias = solve(beliefs, truth, features, 1.0 if beliefs.any() else 10.0, 1e-9)
    return torch.cat([size * weights, torch.zeros(model.encoder.hidden), torch.tensor([bias])]).float()


def _term(model: Model, labels: Labels, name: str) -> Term:
    """Return a concept with its labels counted. One that is new to the model has no role, and excludes no other."""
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
