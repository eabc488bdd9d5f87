"""Searching the shoes with SigLIP and no labels, and what a few labels add."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from common import Shoes, arguments, mean_ap, say, shoe_queries, spread, table

from visualgebra import Algebra, Expression, Index, Labels
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.text import embed_text
from visualgebra.evaluation import average_precision
from visualgebra.language.expression import Atom, Not, atoms
from visualgebra.language.semantics import interpret
from visualgebra.language.walk import walk
from visualgebra.language.words import Word, from_words
from visualgebra.papers.baselines import truth_table

COUNTS = (20, 100, 500)


def in_words(query: Expression) -> Expression:
    """`Material=Leather` as someone with no labels would write it."""

    def visit(node: Expression, below: list[Expression]) -> Expression:
        return (
            from_words([Word(word.partition("=")[2], apart=True) for word in node.words])
            if isinstance(node, Atom)
            else node.with_operands(below)
        )

    return walk(query, visit)


def as_sentence(fingerprint: Fingerprint, queries: Sequence[Expression], template: str) -> np.ndarray:
    return embed_text(
        fingerprint, [template.format(str(query).translate(str.maketrans("", "", '"()')).lower()) for query in queries]
    )


def by_arithmetic(fingerprint: Fingerprint, queries: Sequence[Expression], template: str, against: float) -> np.ndarray:
    def literal(atom: Atom, positive: bool) -> np.ndarray:
        return embed_text(fingerprint, [template.format(" ".join(atom.words).lower())])[0] * (
            1 if positive else -against
        )

    return np.stack([interpret(query, literal, sum, sum) for query in queries])


def text_baselines(
    tuning: Index, answers: np.ndarray, asked: list, test: Index, queries: list
) -> dict[str, np.ndarray]:
    """Each takes the prompt, and the weight of a subtracted vector, that does best on labelled photos."""
    templates, scores = ("{}", "a photo of {}."), {}
    for name, method, grid in (
        ("the query as one sentence", as_sentence, list(product(templates))),
        ("adding and subtracting text vectors", by_arithmetic, list(product(templates, (0.25, 0.5, 1)))),
    ):
        quality = [mean_ap(answers, tuning.embeddings @ method(test.fingerprint, asked, *each).T) for each in grid]
        scores[name] = (
            test.embeddings.astype(np.float32) @ method(test.fingerprint, queries, *grid[np.argmax(quality)]).T
        )
    return scores


def without_labels(shoes: Shoes, algebra: Algebra, queries: list[Expression], truth: np.ndarray) -> float:
    words, tuning = list(map(in_words, queries)), shoe_queries(shoes.labels, shoes.labels, count=60, seed=1)
    labelled = shoes.index.select(shoes.labels.ids), truth_table(shoes.labels, tuning), list(map(in_words, tuning))
    scores = {"ours": algebra.decision_function(shoes.test, words), **text_baselines(*labelled, shoes.test, words)}
    negated = np.array([walk(query, lambda node, below: isinstance(node, Not) or any(below)) for query in queries])
    parts = {"all": negated | True, f"the {negated.sum()} with NOT": negated, "the rest": ~negated}
    rows = [
        [name, *(f"{100 * mean_ap(truth[:, part], found[:, part]):.1f}" for part in parts.values())]
        for name, found in scores.items()
    ]
    table("Mean AP with no labels", ["method", *parts], rows)
    return mean_ap(truth, scores["ours"])


def learning_curve(
    shoes: Shoes, start: Algebra, queries: list[Expression], truth: np.ndarray, seed: int, *, suggested: bool
) -> list[float]:
    """Images are chosen among the 2,000 that have labels to reveal, and each gets its whole row of labels.

    `suggest` is asked about a random half of the queries, so that its seeds differ as random choice's do.
    """
    rng, pool = np.random.default_rng(seed), shoes.index.select(shoes.labels.ids)
    order, asked = (
        rng.permutation(pool.ids).tolist(),
        [queries[at] for at in rng.permutation(len(queries))[: len(queries) // 2]],
    )
    algebra, labels, chosen, curve = start, None, list[str](), []
    for count in COUNTS:
        if suggested:
            wanted = algebra.suggest(pool, asked if labels else map(in_words, asked), labels=labels, k=2 * count)
            order = [*chosen, *wanted["id"], *order]  # a blank cell stays blank, and its image may be asked for again
        chosen = list(dict.fromkeys(order))[:count]
        labels = shoes.labels.select(chosen)
        algebra = Algebra(composer=None, seed=seed).fit(shoes.index, labels)
        curve.append(mean_ap(truth, algebra.decision_function(shoes.test, queries)))
    say("suggested" if suggested else "random", seed, np.round(curve, 3))
    return curve


def for_one_query(shoes: Shoes, start: Algebra, query: Expression, seed: int, *, suggested: bool) -> list[float]:
    """The loop as a curator runs it: each chosen image is labelled for this query's concepts alone."""
    words = {word for atom in atoms(query) for word in atom.words}
    terms = zip(shoes.labels.entries, shoes.labels.vocabulary.terms, strict=True)
    own = Labels(shoes.labels.ids, [entry for entry, term in terms if term.qualified in words])
    own = own.take(np.flatnonzero(np.logical_and.reduce([entry.known for entry in own.entries])))
    pool, truth = shoes.index.select(own.ids), shoes.truth.truth(query)
    order = np.random.default_rng(seed).permutation(own.ids).tolist()
    algebra, labels, chosen, curve = start, None, list[str](), []
    for count in COUNTS:
        if suggested:
            wanted = algebra.suggest(pool, query if labels else in_words(query), labels=labels, k=count - len(chosen))
            order = [*chosen, *wanted["id"]]
        chosen = list(dict.fromkeys(order))[:count]
        labels = own.select(chosen)
        algebra = Algebra(composer=None, adapter=False, seed=seed).fit(shoes.index, labels)
        curve.append(average_precision(truth, algebra.compile(query).decision_function(shoes.test)))
    return curve


def one_at_a_time(shoes: Shoes, start: Algebra, queries: list[Expression], seeds: range) -> None:
    """Each seed has six queries of its own, the same for both ways of choosing."""
    curves = {
        name: np.array(
            [
                np.mean([for_one_query(shoes, start, q, seed, suggested=suggested) for q in queries[6 * seed :][:6]], 0)
                for seed in seeds
            ]
        )
        for name, suggested in (("at random", False), ("by suggest", True))
    }
    curves["the difference"] = curves["by suggest"] - curves["at random"]
    rows = [[name, *map(spread, values.T)] for name, values in curves.items()]
    table("AP of one query, by the number of images labelled for it", ["chosen", *map(str, COUNTS)], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--backbone", default="siglip2")
    parser.add_argument("--index", type=Path, help="where the index of the shoes is kept")
    options = parser.parse_args()
    shoes = Shoes(options.data, options.backbone, options.index)
    queries = shoe_queries(shoes.labels, shoes.truth, count=40 if options.quick else 200)
    truth, start = truth_table(shoes.truth, queries), Algebra(composer=None).fit(shoes.index)
    none, rows = without_labels(shoes, start, queries, truth), []
    for name, suggested in (("at random", False), ("by suggest", True)):
        curves = [
            learning_curve(shoes, start, queries, truth, seed, suggested=suggested)
            for seed in range(1 if options.quick else 5)
        ]
        rows.append([name, spread([none]), *map(spread, zip(*curves, strict=True))])
    table("Mean AP by the number of labelled images", ["chosen", "0", *map(str, COUNTS)], rows)
    one_at_a_time(shoes, start, queries, range(1 if options.quick else 5))


if __name__ == "__main__":
    main()
