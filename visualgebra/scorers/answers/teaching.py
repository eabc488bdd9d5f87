"""Learning from answers about statements: which variables each one speaks of, how strongly, and their corrections."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.common.metrics import sigmoid
from visualgebra.errors import QueryError
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.labels.statements import bound_statement
from visualgebra.language.expression import Atom, Concept, Expression, Remainder
from visualgebra.scorers.answers.inference import Inference
from visualgebra.scorers.answers.modules import Pooling
from visualgebra.scorers.concept.regions import fitting as on_regions
from visualgebra.scorers.concept.regions.classifiers import OnRegions
from visualgebra.scorers.concept.whole_image.updating import linear_correction
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.scorers.lesson import Lesson, with_sample
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.part import checksum_of
from visualgebra.scorers.modules.remainder import RemainderLeaf
from visualgebra.scorers.solvers.corrections import fit_to_answers
from visualgebra.storage.checksums import digest

_LEAST_EVIDENCE = 0.1  # an answer that moves a variable's logit by less says nothing of it
_MOST_ATOMS = 32  # of a statement that teaches. Among more, no single one takes the blame

Results = dict[nn.Module, Tensor]
_last_results: WeakKeyDictionary[Index, dict[str, Tensor]] = WeakKeyDictionary()


def corrections_from(model: Model, lesson: Lesson) -> dict[str, Tensor | None]:
    """Return the correction of each variable that a lesson touches, or None for one that no answer speaks of now.

    Each starts afresh from the `model`, which has no such corrections, so the order of the answers does not matter.
    """
    regions, index = model.kind(OnRegions), lesson.index
    if regions is not None and index.regions is None:
        return {}
    inference = Inference(FactLookup.of(model, lesson.labels), lesson.labels)
    variables = _touched(model, inference, lesson)
    evidence, sources = _evidence(model, inference, variables, index)
    corrections: dict[str, Tensor | None] = dict.fromkeys(variable.key for variable in variables)
    if not (taught := [at for at in range(len(variables)) if not np.isnan(evidence[at]).all()]):
        return corrections
    variables, sources = [variables[at] for at in taught], [sources[at] for at in taught]
    rows, evidence = with_sample(index, np.arange(len(index)), evidence[taught])
    searched = list(dict.fromkeys(query for queries in sources for query in queries))
    scorers = [_scorer(model, variable)[1] for variable in variables]
    poolings = [pooling_of(model, variable) for variable in variables if regions is not None]
    leaves = [leaf for query in searched for leaf in _leaves(model, model.theory.variables(query))]
    results = _run_or_recall([*scorers, *poolings, *leaves], model, index, rows)
    searches = {query: inference.logits(query, index, rows, partial(_stacked, model, results)) for query in searched}
    for at, variable in enumerate(variables):
        beliefs, is_calibrated = results[scorers[at]], not model.leaf(variable).uncalibrated
        solve = partial(fit_to_answers, is_calibrated=is_calibrated, searches=[searches[each] for each in sources[at]])
        truth = sigmoid(beliefs.double().numpy() + evidence[at])
        if regions is None:
            learned = linear_correction(model.encoder, index, rows, beliefs.numpy(), truth, solve)
        else:
            pools = results[poolings[at]].numpy()
            learned = on_regions.correction(regions.moments, index, rows, beliefs, pools, truth, solve)
        corrections[variable.key] = learned.cpu()
    return corrections


def pooling_of(model: Model, variable: Atom) -> Pooling:
    """Return the module that weighs an image's regions by where a variable's atom is seen."""
    return Pooling(model.locators(variable.atom if isinstance(variable, Remainder) else variable))


def _touched(model: Model, inference: Inference, lesson: Lesson) -> list[Atom]:
    """Return the variables of the lesson's statements, and of the statements that have a concept which it changed."""
    bound = (bound_statement(name, inference.facts.vocabulary) for name in lesson.statements)
    queries = [query for query in bound if query is not None]
    queries += [statement.query for term in lesson.terms for statement in inference.about(Concept(term.name))]
    variables: dict[str, Atom] = {}
    for query in queries:
        with suppress(QueryError):  # a statement that this model cannot score must not stop the other answers
            seen = [variable for variable in model.theory.variables(query) if variable.needs == "model"]
            variables |= {variable.key: variable for variable in seen if model.leaf(variable) is not None}
    return list(variables.values())


def _evidence(
    model: Model, inference: Inference, variables: Sequence[Atom], index: Index
) -> tuple[np.ndarray, list[list[Expression]]]:
    """Return how far the answers move each variable's logit (variables × images, or NaN), and the queries that do.

    A concept inside a phrase, a count or a relation learns only what is certain: a no to `red car` says nothing of
    `car`. An atom of a whole query takes its share of the blame, by the model's probabilities of the others.
    """

    def predict(wanted: Sequence[Atom], rows: np.ndarray) -> Tensor:
        return _stacked(model, _run(_leaves(model, wanted), model, index, rows), wanted, rows)

    total, sources = np.zeros((len(variables), len(index)), np.float32), [list[Expression]() for _ in variables]
    for statement in inference.statements:
        own = {variable.key for variable in model.theory.variables(statement.query)}
        spoken_of = [at for at, variable in enumerate(variables) if variable.key in own]
        named = {atom.key for atom in statement.query.atoms()}
        if not spoken_of or len(named) > _MOST_ATOMS:
            continue
        subjects = [_scorer(model, variables[at])[0] for at in spoken_of]
        rows, evidence = inference.evidence(statement, subjects, index, predict)
        for at, moves in zip(spoken_of, evidence, strict=True):
            may_be_blamed = isinstance(variables[at], Remainder) or variables[at].key in named
            if (counts := np.abs(moves) > _LEAST_EVIDENCE if may_be_blamed else np.isinf(moves)).any():
                sources[at].append(statement.query)
            with np.errstate(invalid="ignore"):  # answers that contradict each other teach nothing
                total[at, rows[counts]] += moves[counts]
    return np.where(total == 0, np.nan, total), sources


def _scorer(model: Model, variable: Atom) -> tuple[Atom, nn.Module]:
    """Return the module that a variable's correction is added to, after the atom whose logit that module gives."""
    leaf = model.leaf(variable)
    if isinstance(leaf, RemainderLeaf) and isinstance(variable, Remainder):
        return variable.atom, leaf.whole
    return variable, leaf


def _leaves(model: Model, variables: Sequence[Atom]) -> list[nn.Module]:
    """Return the leaves of those variables that are no facts."""
    return [model.leaf(variable) for variable in variables if variable.needs != "facts"]


def _stacked(model: Model, results: Results, variables: Sequence[Atom], rows: np.ndarray) -> Tensor:
    """Return the logits of some variables, from the `results` of their `_leaves`. A fact is as likely as not."""
    logits = torch.zeros(len(variables), len(rows), dtype=torch.float64)
    for at, variable in enumerate(variables):
        if variable.needs != "facts":
            logits[at] = results[model.leaf(variable)]
    return logits


def _run_or_recall(modules: Sequence[nn.Module], model: Model, index: Index, rows: np.ndarray) -> Results:
    """Do as `_run` does, but reuse what the last call found. The next answer is mostly about the same query."""
    keys, last = {each: digest(checksum_of(each), rows) for each in modules}, _last_results.get(index, {})
    results = {each: last[key] for each, key in keys.items() if key in last}
    results |= _run([each for each in keys if each not in results], model, index, rows)
    _last_results[index] = {key: results[each] for each, key in keys.items()}
    return results


def _run(modules: Sequence[nn.Module], model: Model, index: Index, rows: np.ndarray) -> Results:
    """Return what each module gives for some rows, on the CPU."""
    parts = [Images.of(index, part, model.device).run(modules) for _, part in blocks(rows, 2048) if modules]
    return {each: torch.cat([torch.empty(0), *(part[at].cpu() for part in parts)]) for at, each in enumerate(modules)}
