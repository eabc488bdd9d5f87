"""Splitting images by their facts. For each group, what is left of a query is about their looks alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from visualgebra.errors import LimitError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Expression
from visualgebra.language.facts import Comparison
from visualgebra.logic import ranges
from visualgebra.logic.restriction import restrict

MAX_OUTCOMES = 1000  # of one image's missing facts


class Case(NamedTuple):
    """Some `rows` whose facts leave the same of a query.

    Where `surely` holds, the query does whatever the `missing` facts are. Where `possibly` holds, it could.
    """

    rows: np.ndarray
    surely: Expression
    possibly: Expression
    missing: tuple[str, ...] = ()


def comparisons(query: Expression) -> list[Comparison]:
    """Return the atoms of a query that are looked up."""
    return [atom for atom in ast.atoms(query) if isinstance(atom, Comparison)]


def split(query: Expression, rows: np.ndarray, truth: Callable[[Comparison, np.ndarray], np.ndarray]) -> list[Case]:
    """Group rows by what their facts leave of a query. The rows of each case stay in order.

    `truth` gives 1, 0 or NaN for a comparison at some rows.
    """
    compared = comparisons(query)
    if not compared:
        return [Case(rows, query, query)]
    groups = np.zeros(len(rows), np.int64)
    answers: list[dict[str, bool]] = [{}]
    for each in compared:
        codes = 3 * groups + np.nan_to_num(truth(each, rows), nan=2).astype(np.int64)
        met = np.bincount(codes) > 0
        groups = (np.cumsum(met) - 1)[codes]
        answers = [
            answers[code // 3] | ({} if code % 3 == 2 else {each.key: code % 3 == 1})
            for code in np.flatnonzero(met).tolist()
        ]
    lines = ranges.ranges_by_fact(compared, bound=True)
    cases: dict[object, int] = {}
    found, numbers = list[tuple[Expression, Expression, tuple[str, ...]]](), list[int]()
    for given in answers:
        bounds = _bounds(restrict(query, given), given, lines)
        numbers.append(cases.setdefault((bounds, *(atom.key for atom in ast.atoms(*bounds[:2]))), len(cases)))
        if len(cases) > len(found):
            found.append(bounds)
    members = np.array(numbers, np.int64)[groups]
    return [Case(rows[members == number], *bounds) for number, bounds in enumerate(found)]


def _bounds(
    rest: Expression, given: Mapping[str, bool], lines: Sequence[ranges.Ranges]
) -> tuple[Expression, Expression, tuple[str, ...]]:
    """Try every value that the missing facts could have, so that equivalent queries give the same results."""
    missing, outcomes = comparisons(rest), [rest]
    for choices in _choices(missing, given, lines):
        outcomes = list(dict.fromkeys(restrict(outcome, choice) for outcome in outcomes for choice in choices))
        if len(outcomes) > MAX_OUTCOMES:
            raise LimitError(f"an image's missing facts pass the limit of {MAX_OUTCOMES:,} outcomes: ask for fewer")
    names = tuple(dict.fromkeys(each.field for each in missing)) if len(outcomes) > 1 else ()
    return _join(ast.And, outcomes), _join(ast.Or, outcomes), names


def _choices(
    missing: Sequence[Comparison], given: Mapping[str, bool], lines: Sequence[ranges.Ranges]
) -> Iterator[list[dict[str, bool]]]:
    """Yield for each missing fact the ways in which its comparisons could come out."""
    keys = {each.key for each in missing}
    for line in (line for line in lines if keys & line.keys()):
        yield [case for case in ranges.cases(line) if all(given.get(key, case[key]) == case[key] for key in line)]
        keys -= line.keys()
    yield from ([{key: False}, {key: True}] for key in sorted(keys))


def _join(kind: type[ast.And | ast.Or], parts: Sequence[Expression]) -> Expression:
    """`a AND (a OR b)` is written `a`, so that the product rule does not count `a` twice."""
    if len(parts) == 1:
        return parts[0]
    dual = ast.Or if kind is ast.And else ast.And
    terms = dict.fromkeys(term for part in parts for term in (part.operands if type(part) is kind else [part]))
    kept = [term for term in terms if not (type(term) is dual and any(each in terms for each in term.operands))]
    return restrict(kind(*kept), {})
