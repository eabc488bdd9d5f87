"""Audits of the scenes with no labels: do the intervals hold the truth, and how far off is the count?"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, table

from visualgebra import Algebra, Classifier, Index, Labels
from visualgebra.common.metrics import sigmoid
from visualgebra.search.audit.sampling import Matches, odds_of_draw

ANSWERS = 100
THRESHOLDS = (0.25, 0.5, 0.75)


def simulate(
    classifier: Classifier, logits: np.ndarray, index: Index, truth: np.ndarray, seed: int
) -> dict[str, float]:
    """One audit, answered from the truth, and one uniform sample of the same size."""
    sheet = classifier.audit(index, k=ANSWERS, seed=seed)
    sheet["match"] = truth[index.rows(list(sheet["id"]))]
    estimate = classifier.estimate(index, sheet)
    count, probabilities = truth.sum(), sigmoid(logits)
    checks = {"count": (estimate.count, count)}
    for cut in THRESHOLDS:
        if (accepted := probabilities >= cut).any():
            checks[f"precision at {cut}"] = (estimate.precision(cut), truth[accepted].mean())
            checks[f"recall at {cut}"] = (estimate.recall(cut), truth[accepted].sum() / count)
    uniform = np.random.default_rng(seed).choice(len(index), ANSWERS, replace=False)
    corrected = Matches(logits, uniform, truth[uniform], odds_of_draw(logits)[uniform]).among(np.ones(len(index), bool))
    share = truth.mean()
    return {
        **{f"covers|{name}": float(found.low <= value <= found.high) for name, (found, value) in checks.items()},
        **{
            f"width|{name}": (found.high - found.low) / (count if name == "count" else 1)
            for name, (found, _) in checks.items()
        },
        "error|the audit": estimate.count.estimate - count,
        "error|a uniform sample": len(index) * truth[uniform].mean() - count,
        "error|a uniform sample, through our estimator": np.median(corrected) - count,
        "error|the sum of the probabilities, with no answers": probabilities.sum() - count,
        "uniform": len(index) * np.sqrt(share * (1 - share) / ANSWERS * (len(index) - ANSWERS) / (len(index) - 1)),
        "matches": count,
    }


def report(runs: pd.DataFrame) -> None:
    def named(prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in runs if name.startswith(prefix)]

    rare = runs["matches"] <= runs["matches"].median()
    rows = [
        [
            name,
            runs[f"covers|{name}"].count(),
            *(f"{100 * part[f'covers|{name}'].mean():.1f}" for part in (runs, runs[rare])),
            f"{runs[f'width|{name}'].median():.2f}",
        ]
        for name in named("covers|")
    ]
    rarer = f"on queries of up to {runs['matches'].median():.0f} matches"
    table("Intervals", ["of", "audits", "hold the truth", rarer, "median width"], rows)
    rows = [
        [
            name,
            f"{np.sqrt(((runs[f'error|{name}'] / runs['uniform']) ** 2).mean()):.2f}",
            f"{runs[f'error|{name}'].abs().mean():.1f}",
        ]
        for name in named("error|")
    ]
    table("The count's error", ["from", "root mean square, over a uniform sample's", "mean absolute, in images"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--index", type=Path, help="a stored index of the scenes, to save embedding them")
    parser.add_argument("--audits", type=int, default=500)
    parser.add_argument("--queries", choices=["all", "odd", "even"], default="all", help="by their line in the file")
    options = parser.parse_args()
    folder = options.data / "scenes"
    index = (
        Index.open(options.index)
        if options.index
        else Index.build(folder / "photos", backbone="siglip2", progress=True)
    )
    labels = Labels.read([folder / "labels.json", folder / "truth.json"]).select(index.ids)
    queries = (folder / "queries.txt").read_text().splitlines()
    queries = {"all": queries, "odd": queries[::2], "even": queries[1::2]}[options.queries]
    algebra = Algebra(composer=None, pretrained=False).fit(index)  # the shipped nouns know two thirds of these photos
    logits, runs = algebra.decision_function(index, queries), []
    for number, query in enumerate(queries):
        truth = labels.truth(query).astype(float)
        seeds = range(number, 20 if options.quick else options.audits, len(queries))
        runs += [simulate(algebra.compile(query), logits[:, number], index, truth, seed) for seed in seeds]
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
