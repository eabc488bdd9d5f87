"""Scoring named rules that build on each other, with what they share bound, compiled and scored once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import torch

from visualgebra.compiler.assuming import conditional
from visualgebra.compiler.exact import conditional_formula
from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.methods import CompileMethod
from visualgebra.compiler.screening import quick_logits
from visualgebra.english.reading import Reading
from visualgebra.errors import LimitError, warn
from visualgebra.index.index import Index
from visualgebra.language.expression import Count, Expression
from visualgebra.logic.book import Rule
from visualgebra.logic.diagram import MAX_STEPS
from visualgebra.logic.rules import Rules
from visualgebra.scorers.model import Model
from visualgebra.search.cached_scores import Columns
from visualgebra.search.finding import missing_tags_note
from visualgebra.search.informed import InformedQuery, score_together
from visualgebra.search.known import Known
from visualgebra.search.scanning import Scan, spans


def score_rules(rules: Rules, model: Model, method: CompileMethod, known: Known, index: Index) -> dict[str, np.ndarray]:
    """Return each rule's logits: infinite where labels or logic settle it, and NaN where it hangs on a missing fact."""
    scan, named = Scan(model, index), rules.against(known.vocabulary).checked(known.read)
    warn_of_readings(named)
    assumptions = rules.against(known.vocabulary).assumptions
    queries = [
        InformedQuery(query, model, method, known, assumptions=assumptions)
        for query in bind_rules(list(named.values()), known)
    ]
    for name, query in zip(named, queries, strict=True):
        with suppress(LimitError):  # it is raised below, with the rule's place
            if note := missing_tags_note(query, scan):
                warn(f"{name}: {note}")
    if method.is_exact and not any(each.assumes_facts or each.boxed for each in queries):
        with suppress(LimitError):  # no one order of the variables suits them all
            return dict(zip(named, _jointly(queries, scan), strict=True))
    for rule, query in zip(named.values(), queries, strict=True):
        try:
            if not query.has_facts:
                query.compiled(query.query)
        except LimitError as error:
            raise LimitError(f"{rule.place}: {error}") from None
    return dict(zip(named, score_together(queries, model, scan.index).T, strict=True))


def warn_of_readings(named: Mapping[str, Rule[Reading]]) -> None:
    """Give as warnings the notes on how each rule was read, since a table or a file has no place for them."""
    for name, rule in named.items():
        for note in dict.fromkeys((*rule.notes, *rule.checked.notes, *rule.checked.offers)):
            warn(f"{name}: {note}")


def bind_rules(rules: Sequence[Rule], known: Known) -> Sequence[Expression]:
    """Bind rules as the operands of one query, so that a part which they share is bound once."""
    return known.read(Count("AT LEAST", 0, *(rule.query for rule in rules))).query.operands if rules else ()


def _jointly(queries: Sequence[InformedQuery], scan: Scan) -> np.ndarray:
    """Return queries × images from one diagram, so that a rule costs only what it adds to those that it builds on.

    A fact is a variable whose truth is known. Where one is missing, the rules that name it are scored on their own.
    """
    index, model, known = scan.index, scan.model, queries[0].known
    conditionals = [conditional(each.query, each.assumptions, model) for each in queries]
    formula = conditional_formula(conditionals, model.theory, 3 * MAX_STEPS)
    together = queries[0].part(Count("AT LEAST", 0, *(each.query for each in queries)))
    every_row, variables = np.arange(len(index)), formula.variables
    facts, gaps = {}, {}
    for at, variable in enumerate(variables):
        if variable.needs == "facts":
            truth = known.truth(variable, index, every_row)
            facts[at] = torch.from_numpy(truth == 1)
            if (is_missing := np.isnan(truth)).any():
                gaps[variable.key] = is_missing
    seen = [at for at in range(len(variables)) if at not in facts]
    columns, result = (
        Columns(scan, [leaf_of(model, variables[at]) for at in seen]),
        np.empty((len(queries), len(index))),
    )
    for span in spans(len(index), len(variables) + formula.size):
        logits = torch.empty(len(variables), span.stop - span.start, dtype=torch.float64, device=model.device)
        logits[seen] = columns.tensor(span)
        if known.labels is not None:
            logits[seen] = together.replace_known(logits[seen], [variables[at] for at in seen], index, every_row[span])
        for at, holds in facts.items():
            logits[at].copy_(holds[span]).sub_(0.5).mul_(torch.inf)
        result[:, span] = quick_logits(formula, logits)
    for logits_of_rule, query in zip(result, queries, strict=True):
        if len(rows := np.flatnonzero(np.isnan(logits_of_rule))):  # their labels break an assumption
            logits_of_rule[rows] = query.logits(index, rows)
    for logits_of_rule, query in zip(result, queries, strict=True) if gaps else ():
        if missing := [gaps[atom.key] for atom in query.query.atoms() if atom.key in gaps]:
            rows = np.flatnonzero(np.logical_or.reduce(missing))
            logits_of_rule[rows] = query.logits(index, rows)
    for logits_of_rule, query in zip(result, queries, strict=True) if known.statements else ():
        stated = known.stated(query.query, index, every_row)
        logits_of_rule[stated == 1], logits_of_rule[stated == 0] = np.inf, -np.inf
    return result
