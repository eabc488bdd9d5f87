"""Scoring named rules that build on each other, with what they share bound, compiled and scored once."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from visualgebra.classifier import Classifier
from visualgebra.compiler.joint import JointFormula
from visualgebra.compiler.program import as_index, spans
from visualgebra.errors import LimitError
from visualgebra.index.index import Index
from visualgebra.language.expression import TRUE, Count, Expression, Query
from visualgebra.language.facts import Comparison, Like
from visualgebra.language.rules import Rule, Rules, read_rules
from visualgebra.language.walk import walk_all
from visualgebra.search.cached_scores import cached_scorer
from visualgebra.search.informed import Informed, score_together


def score_rules(rules: Rules, compile: Callable[[Query], Classifier], index: Index) -> dict[str, np.ndarray]:
    """Each rule's logits: infinite where labels or logic settle it, and NaN where it hangs on a missing fact."""
    given = compile(TRUE).informed  # the leaves, the method and the labels that every rule has
    index = as_index(index, given.leaves.model.fingerprint)
    named = read_rules(rules, given.known.bind, given.known.vocabulary.is_name)
    logits: dict[str, np.ndarray] = {}
    if given.method == "exact":
        bound = bind_rules(list(named.values()), given)
        looks_up = walk_all(bound, lambda node, below: isinstance(node, Comparison | Like) or any(below))
        visual = {name: query for name, query, other in zip(named, bound, looks_up, strict=True) if not other}
        with suppress(LimitError):  # no one order of the variables suits them all
            logits.update(zip(visual, _jointly(list(visual.values()), given, index).T, strict=True) if visual else ())
    if rest := {name: _compiled(rule, compile) for name, rule in named.items() if name not in logits}:
        logits.update(zip(rest, score_together(list(rest.values()), index).T, strict=True))
    return {name: logits[name] for name in named}


def bind_rules(rules: Sequence[Rule], given: Informed) -> Sequence[Expression]:
    """As the operands of one query, since binding visits a shared part once. A count flattens none of them."""
    return given.known.bind(Count("AT LEAST", 0, *(rule.query for rule in rules)))[0].operands


def _compiled(rule: Rule, compile: Callable[[Query], Classifier]) -> Informed:
    try:
        return compile(rule.query).informed
    except LimitError as error:
        raise LimitError(f"{rule.place}: {error}") from None


def _jointly(queries: Sequence[Expression], given: Informed, index: Index) -> np.ndarray:
    formula, theory = JointFormula(queries, given.leaves), given.leaves.theory
    read, logits = cached_scorer(formula.leaves, index)[0], np.empty((len(index), len(queries)))
    for span in spans(len(index), len(formula.leaves) + formula.size):
        rows = np.arange(span.start, span.stop)
        columns = list(read(span))
        for at, variable in enumerate(formula.variables if given.known.labels else ()):
            truth = given.known.truth(theory.label_of(variable), index, rows)
            columns[at] = np.where(np.isnan(truth), columns[at], np.inf * (2 * truth - 1))
        logits[span] = formula.of_each(columns, len(rows))
    return logits
