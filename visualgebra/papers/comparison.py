"""Comparing algebras on one's own data: against each other and the baselines, and as queries grow."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from visualgebra.algebra import Algebra
from visualgebra.common.metrics import pooled_metrics
from visualgebra.compiler.methods import METHODS
from visualgebra.errors import VisualgebraError, muted
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Expression
from visualgebra.papers.baselines import Method, standard, truth_table
from visualgebra.papers.splits import Split, mixed_depths, normal_forms
from visualgebra.scorers.settings import require_one_of
from visualgebra.search.informed import predictions

FORMS = ("cnf", "dnf")
_TRAINING_EXPRESSIONS = 1000
_PARTS = 10
_METRICS = ["pooled_map", "auc", "eer", "mean_ap", "ece"]
_NO_SPREAD = 1e-12


@contextmanager
def _quietly() -> Iterator[None]:
    """Random queries are often not linear, which nobody needs to be told."""
    token = muted.set(True)
    try:
        yield
    finally:
        muted.reset(token)


def compare(
    algebras: Mapping[str, Method] | Sequence[Algebra],
    index: Index,
    labels: Labels,
    *,
    baselines: bool | Sequence[str] = True,
    count: int = 100,
    seed: int = 0,
) -> pd.DataFrame:
    """Fit some methods afresh on one seeded split, and score queries and images that none of them trained on.

    Args:
        algebras: by name, or a list. Copies are fitted, so yours are not changed. To see what composing adds,
            include `Algebra(method="independent")`: the product rule on the same primitives and adapter.
        index: the images.
        labels: a quarter of these images, and of the pairs of concepts, is kept for the test.
        baselines: True for all of `baselines.standard`, False for none, or a list of their names.
        count: how many test queries, in equal parts AND, OR and two-clause forms.
        seed: fixes the split and the queries.

    Returns:
        A row for each method: the `pooled_metrics`, and `fit_seconds`.

    >>> table = compare({"ours": Algebra(composer=None, adapter=False)}, index, labels, baselines=["chance"], count=8)
    >>> table["auc"].idxmax()
    'ours'
    """
    rng = np.random.default_rng(seed)
    split = Split.of(index, labels, rng)
    known = mixed_depths(split.known, _TRAINING_EXPRESSIONS, rng, forms=FORMS)
    queries = [
        q for c in (1, 2) for form in FORMS for q in normal_forms(split.unknown, c, max(1, count // 4), rng, form=form)
    ]
    if not isinstance(algebras, Mapping):
        algebras = {f"{n}: {each.method}": each for n, each in enumerate(algebras, 1)}
    methods: dict[str, Method] = {name: copy.copy(each) for name, each in algebras.items()}
    makers = standard(seed)
    for name in makers if baselines is True else baselines or ():
        require_one_of("baseline", name, list(makers))
        methods.setdefault(name, makers[name]())
    truth, rows = truth_table(split.truth, queries), []
    for name, method in methods.items():
        start = time.perf_counter()
        with _quietly():
            method.fit(index, split.labels, expressions=known, validation=split.validation)
            took = time.perf_counter() - start
            logits = method.decision_function(split.test, queries)
        rows.append({"method": name, **pooled_metrics(truth, logits), "fit_seconds": took})
    return pd.DataFrame(rows).set_index("method")


def measure(
    algebra: Algebra, method: str, queries: Sequence[Expression], images: Index, truth: np.ndarray
) -> dict[str, float]:
    """The papers' metrics, and the time to compile each query and to score the images with it in one batch."""
    start = time.perf_counter()
    with _quietly():
        informed = [algebra.compile(query, method=method).informed for query in queries]
    compiled = time.perf_counter()
    logits = predictions(informed, algebra.model_, images)
    times = {"compile_ms": compiled - start, "score_ms": time.perf_counter() - compiled}
    each = {name: 1000 * took / len(queries) for name, took in times.items()}
    return pooled_metrics(truth, logits) | each | errors_of(truth, logits)


def errors_of(truth: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """Return two standard errors of each metric, or NaN where the data show no spread and so cannot tell.

    It is a jackknife, which leaves out a tenth of the images and a tenth of the queries at a time.
    """
    count = min(_PARTS, *truth.shape)
    images, queries = (np.arange(size) % count for size in truth.shape)
    kept = [np.ix_(images != at, queries != at) for at in range(count if count > 1 else 0)]
    parts = pd.DataFrame([pooled_metrics(truth[each], logits[each]) for each in kept], columns=_METRICS, dtype=float)
    errors = 2 * np.sqrt(count - 1) * parts.std(ddof=0, skipna=False)
    return {f"{name}_error": float(error) if error > _NO_SPREAD else np.nan for name, error in errors.items()}


def complexity_study(
    index: Index,
    labels: Labels,
    *,
    algebra: Algebra | None = None,
    methods: Sequence[str] = ("exact", "neural", "independent"),
    complexities: Sequence[int] = (1, 2, 4, 6, 8, 10),
    forms: Sequence[str] = FORMS,
    count: int = 100,
    seed: int = 0,
) -> pd.DataFrame:
    """Accuracy and time for each form, complexity c and method, on unknown expressions and unseen images.

    `index` and `labels` are the data, and `seed` fixes their split. `algebra` gives the settings; a copy of it is
    fitted on the split. For each of the `forms` ("cnf", "dnf") and `complexities` (numbers of clauses or terms),
    `count` random queries are written in that form. `methods` may also hold "neural-cnf" and "neural-dnf", which
    compose the query's CNF and DNF, as `compile(form=)` does. The result has a row for each form, c and method.
    A column that ends in `_error` has two standard errors of its metric, or NaN where the data are too few to tell.

    >>> both = ["neural-cnf", "neural-dnf"]
    >>> study = complexity_study(index, labels, algebra=algebra, methods=both, complexities=[2], count=2)
    >>> study[["form", "method"]].values.tolist()
    [['cnf', 'neural-cnf'], ['cnf', 'neural-dnf'], ['dnf', 'neural-cnf'], ['dnf', 'neural-dnf']]
    """
    for form in forms:
        require_one_of("form", form, FORMS)
    for method in methods:
        require_one_of("method", method, list(METHODS))
    if count < 1 or min(complexities, default=0) < 1:
        raise VisualgebraError("the count and each complexity must be 1 or more")
    rng = np.random.default_rng(seed)
    split = Split.of(index, labels, rng)
    known = mixed_depths(split.known, _TRAINING_EXPRESSIONS, rng, forms=forms)
    fitted = copy.copy(algebra or Algebra(seed=seed))
    fitted.fit(index, split.labels, expressions=known, validation=split.validation)
    rows = []
    for form in forms:
        for c in complexities:
            queries = normal_forms(split.unknown, c, count, rng, form=form)
            truth = truth_table(split.truth, queries)
            case = {"form": form, "c": c, "chance": float(np.nanmean(truth))}
            rows += [
                case | {"method": method} | measure(fitted, method, queries, split.test, truth) for method in methods
            ]
    return pd.DataFrame(rows)
