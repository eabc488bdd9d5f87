"""Comparing algebras on one's own data: against each other and the baselines, and as queries grow."""

from __future__ import annotations

import copy
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

from visualgebra.algebra import Algebra
from visualgebra.common.metrics import FEW_TRUE_IMAGES, average_precision, pooled_metrics
from visualgebra.compiler.methods import METHODS
from visualgebra.english.reading import Readable
from visualgebra.errors import VisualgebraError, muted, warn
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Expression
from visualgebra.logic.measures import literal_count
from visualgebra.logic.rules import Rules, RulesLike
from visualgebra.papers.baselines import Method, standard, truth_table
from visualgebra.papers.level_sampling import LevelSampler
from visualgebra.papers.splits import Split, mixed_depths, normal_forms
from visualgebra.scorers.settings import require_one_of
from visualgebra.search.informed import predictions

FORMS = ("cnf", "dnf")
SAMPLINGS = ("level", "paper")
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
    algebra: Algebra, method: str, queries: Sequence[Readable], images: Index, truth: np.ndarray, repeats: list[bool]
) -> dict[str, float]:
    """The papers' metrics, and the time to compile each query and to score the images with it in one batch."""
    start = time.perf_counter()
    with _quietly():
        informed = [algebra.compile(query, method=method).informed for query in queries]
    compiled = time.perf_counter()
    logits = predictions(informed, algebra.model_, images)
    times = {"compile_ms": compiled - start, "score_ms": time.perf_counter() - compiled}
    each = {name: 1000 * took / len(queries) for name, took in times.items()}
    repeating = {"repeating_map": average_precision(truth[:, repeats], logits[:, repeats])}
    return pooled_metrics(truth, logits) | repeating | each | errors_of(truth, logits)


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
    sampling: str = "level",
    rules: RulesLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Measure accuracy and time against the complexity of the query, on images that the fit never saw.

    Args:
        index, labels: the data. A quarter of the images is kept for the test.
        algebra: gives the settings. A copy of it is fitted.
        methods: may also hold "neural-cnf" and "neural-dnf", which compose the query's CNF and DNF.
        complexities: each c, which is a number of clauses or terms of two concepts.
        forms: "cnf", "dnf" or both.
        count: how many random queries, for each form and c.
        sampling: "level" keeps the share of true images the same at each c, lets every clause matter where it can, and
            repeats a concept in half of the queries or more. "paper" draws each clause at random, so that a long CNF
            is seldom true.
        rules: a `Rules`, a mapping or a file, to measure in place of random queries. Their form is "rules", and c is
            the number of literals.
        seed: fixes the split and the queries.

    Returns:
        A row for each form, c and method. `queries` counts the distinct queries, `repeating` those that name a concept
        twice, and `drawn` lists them. `chance` is the share of test images that are true, and `true_images` their
        number for the median query. Then come the `pooled_metrics`, `repeating_map` (the pooled MAP of the repeating
        queries) and the times. A column that ends in `_error` has two standard errors, or NaN where that is unknown.

    >>> both = ["neural-cnf", "neural-dnf"]
    >>> study = complexity_study(index, labels, algebra=algebra, methods=both, complexities=[2], count=2)
    >>> study[["form", "method"]].values.tolist()
    [['cnf', 'neural-cnf'], ['cnf', 'neural-dnf'], ['dnf', 'neural-cnf'], ['dnf', 'neural-dnf']]
    """
    for form in forms:
        require_one_of("form", form, FORMS)
    for method in methods:
        require_one_of("method", method, list(METHODS))
    require_one_of("sampling", sampling, SAMPLINGS)
    if count < 1 or min(complexities, default=0) < 1:
        raise VisualgebraError("the count and each complexity must be 1 or more")
    rng = np.random.default_rng(seed)
    split = Split.of(index, labels, rng)
    known = mixed_depths(split.known, _TRAINING_EXPRESSIONS, rng, forms=forms)
    cases: Mapping[tuple[str, int], Sequence[Readable]]
    if rules is not None:
        cases = _by_literals(rules, split.truth)
    else:
        is_level = sampling == "level"
        draw = LevelSampler(split.labels, split.unknown, rng).draw if is_level else partial(normal_forms, split.unknown)
        cases = {(form, c): draw(c, count, rng, form=form) for form in forms for c in complexities}
    fitted = copy.copy(algebra or Algebra(seed=seed))
    fitted.fit(index, split.labels, expressions=known, validation=split.validation)
    rows = []
    for (form, c), queries in cases.items():
        bound = list(map(split.truth.vocabulary.bind, queries))
        truth, drawn = truth_table(split.truth, bound), list(dict.fromkeys(bound))
        case = {"form": form, "c": c, "queries": len(drawn), "repeating": sum(map(_repeats, drawn))}
        case |= {"chance": float(np.nanmean(truth)), "true_images": int(np.median((truth == 1).sum(0)))}
        for method in methods:
            measured = measure(fitted, method, queries, split.test, truth, list(map(_repeats, bound)))
            rows.append(case | {"method": method} | measured | {"drawn": list(map(str, drawn))})
    study = pd.DataFrame(rows)
    if len(rough := study[study["true_images"] < FEW_TRUE_IMAGES].drop_duplicates(["form", "c"])):
        warn(
            f"too few labels to trust {len(rough)} of the {len(cases)} points: the median query there is true of fewer "
            f"than {FEW_TRUE_IMAGES} of the {len(split.truth):,} test images"
        )
    return study


def _repeats(query: Expression) -> bool:
    return literal_count(query) > len(query.atoms())


def _by_literals(rules: RulesLike, labels: Labels) -> dict[tuple[str, int], list[Readable]]:
    """Return a book's rules by their number of literals. One that the labels cannot judge is refused."""
    cases: dict[tuple[str, int], list[Readable]] = defaultdict(list)
    for rule in Rules.of(rules).against(labels.vocabulary).checked(labels.truth).values():
        cases["rules", literal_count(labels.vocabulary.bind(rule.query))].append(rule.named)
    return dict(sorted(cases.items()))
