"""How well each method searches real photos, beside two tuned scikit-learn baselines, and what it costs."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from common import ROLES, Shoes, arguments, mean_ap, say, shoe_queries, table
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from visualgebra import Algebra, Concept, Expression, Labels
from visualgebra.common.metrics import sigmoid
from visualgebra.evaluation import calibration_error, precision_at
from visualgebra.language.expression import Atom, atoms
from visualgebra.language.semantics import interpret
from visualgebra.papers.baselines import truth_table

STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1)


def logistic(x: np.ndarray, truth: np.ndarray, strength: float, new: np.ndarray) -> np.ndarray:
    known = ~np.isnan(truth)
    if len(np.unique(truth[known])) < 2:
        return np.full(len(new), np.nanmean(truth))
    return LogisticRegression(C=strength, max_iter=500).fit(x[known], truth[known]).predict_proba(new)[:, 1]


def product_rule(
    x: np.ndarray, labels: Labels, queries: Sequence[Expression], strength: float, new: np.ndarray
) -> np.ndarray:
    words = {word for atom in atoms(*queries) for word in atom.words}
    chances = {word: logistic(x, labels.truth(Concept(word)), strength, new) for word in words}

    def literal(atom: Atom, positive: bool) -> np.ndarray:
        value = np.prod([chances[word] for word in atom.words], axis=0)
        return value if positive else 1 - value

    joins = (lambda parts: np.prod(parts, axis=0), lambda parts: 1 - np.prod(1 - np.array(parts), axis=0))
    return np.stack([interpret(query, literal, *joins) for query in queries], 1)


def per_query(
    x: np.ndarray, labels: Labels, queries: Sequence[Expression], strength: float, new: np.ndarray
) -> np.ndarray:
    return np.stack([logistic(x, labels.truth(query), strength, new) for query in queries], 1)


def baselines(shoes: Shoes, queries: Sequence[Expression]) -> dict[str, np.ndarray]:
    """Each takes the C that gives the best mean AP on a quarter of the labelled photos, then uses them all."""
    raw = np.asarray(shoes.index.select(shoes.labels.ids).embeddings, np.float32)
    scaler = StandardScaler().fit(raw)
    x, new = scaler.transform(raw), scaler.transform(np.asarray(shoes.test.embeddings, np.float32))
    held, rest = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) // 4])
    tuning = shoe_queries(shoes.labels.take(rest), shoes.labels.take(held), count=60, seed=1)
    truth, found = truth_table(shoes.labels.take(held), tuning), {}
    for name, method in (
        ("logistic regressions, product rule", product_rule),
        ("a logistic regression for each query", per_query),
    ):
        scores = {c: mean_ap(truth, method(x[rest], shoes.labels.take(rest), tuning, c, x[held])) for c in STRENGTHS}
        best = max(scores, key=scores.__getitem__)
        found[f"{name} (C = {best})"] = method(x, shoes.labels, queries, best, new)
    return found


def second_command(folder: Path, index: Path | None) -> str:
    """What the command says of its work when it runs again with another query."""
    roles = [text for role, column in ROLES.items() for text in (f"--{role}", column)]
    with tempfile.TemporaryDirectory() as cache:
        for query in ("leather boots AND (zipper OR buckle) AND NOT ankle", "suede sandals OR heels"):
            command = ["search", folder / "photos", query, "--labels", folder / "labels.csv", "--index", index, *roles]
            environment = os.environ | {"VISUALGEBRA_CACHE": cache}
            done = subprocess.run(
                [sys.executable, "-m", "visualgebra", *map(str, command)],
                env=environment,
                capture_output=True,
                text=True,
                check=True,
            )
    return done.stderr


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--index", type=Path, help="reuse this index; a sample of the photos then times the embedding")
    parser.add_argument("--backbone", default="siglip2")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "one hyperplane cannot")
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        shoes = Shoes(options.data, options.backbone, options.index or Path(scratch) / "index")
        embedding = time.perf_counter() - start
        if options.index:
            embedding = time_a_sample(shoes)
        queries = shoe_queries(shoes.labels, shoes.truth, count=40 if options.quick else 200)
        start = time.perf_counter()
        algebra = Algebra().fit(shoes.index, shoes.labels)
        fitting = time.perf_counter() - start
        found = {
            m: sigmoid(algebra.decision_function(shoes.test, queries, method=m))
            for m in ("exact", "neural", "independent")
        }
        say("tuning the baselines")
        found |= baselines(shoes, queries)
        truth = truth_table(shoes.truth, queries)
        rows = []
        for name, scores in found.items():
            precision = np.mean([precision_at(10, *pair) for pair in zip(truth.T, scores.T, strict=True)])
            error = np.mean([calibration_error(*pair) for pair in zip(truth.T, scores.T, strict=True)])
            rows.append([name, f"{100 * mean_ap(truth, scores):.1f}", f"{100 * precision:.1f}", f"{error:.3f}"])
        table(
            f"{len(queries)} queries on {len(shoes.test):,} unlabelled photos",
            ["method", "mean AP", "precision at 10", "mean ECE"],
            rows,
        )
        print(f"\nneural / exact: {mean_ap(truth, found['neural']) / mean_ap(truth, found['exact']):.3f}")
        print(f"fitting / embedding: {fitting / embedding:.2f} ({fitting:.0f} s and {embedding:.0f} s)")
        print(
            f"\nThe command, run again with another query:\n{second_command(options.data / 'shoes', shoes.index.path)}"
        )


def time_a_sample(shoes: Shoes) -> float:
    """The time of the whole folder at the pace of 96 photos, with the backbone already loaded."""
    from visualgebra.backbones import backbone as backbones
    from visualgebra.backbones import decoding

    backbone = backbones.resolve(shoes.index.fingerprint.name)
    embed, ids = backbone.embedder(), shoes.index.ids[:96]
    start = time.perf_counter()
    pixels = np.stack(
        [each for _, each in decoding.decode_all(shoes.index.folder, ids, backbone.preprocessing.read, ahead=32)]
    )
    for batch in np.split(pixels, 6):
        embed(batch)
    return (time.perf_counter() - start) * len(shoes.index) / len(ids)


if __name__ == "__main__":
    main()
