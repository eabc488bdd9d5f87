"""Attributes as Operators on UT-Zappos: the paper's model and its ablations, every baseline, and ours."""

from __future__ import annotations

import csv
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import arguments, by_metric, mean_ap, say, spread, table

from visualgebra import Concept
from visualgebra.evaluation import PairImages, PairSplit
from visualgebra.evaluation import pair_baselines as methods
from visualgebra.evaluation.pair_protocol import PairMethod, Scorer, Tuned, train_and_test, tune
from visualgebra.pairs import all_phrases

PUBLISHED = {  # closed, open, +obj, h-mean
    "Chance": (3.0, 0.9, 6.3, 1.3),
    "VisProd (SVM)": (46.8, 4.1, 17.8, 7.5),
    "VisProd (NN)": (49.9, 4.8, 18.1, 8.8),
    "AnalogousAttr": (18.3, 3.5, 16.9, 5.9),
    "RedWine": (40.3, 2.1, 10.5, 4.0),
    "LabelEmbed": (25.8, 5.2, 11.1, 8.7),
    "LabelEmbed+": (37.4, 9.4, 19.4, 15.0),
    "operators, all regularisers": (33.2, 23.4, 38.3, 27.5),
    "triplet only": (46.2, 13.1, "", 20.4),
    "+ auxiliary": (33.2, 26.5, "", 29.5),
    "+ auxiliary + commutative": (38.1, 29.7, "", 33.4),
}
ABLATIONS = {
    "triplet only": {"auxiliary": 0, "inverse": 0, "commutative": 0},
    "+ auxiliary": {"inverse": 0, "commutative": 0},
    "+ auxiliary + commutative": {"inverse": 0},
    "+ auxiliary + inverse": {"commutative": 0},
}
PAPER = ("closed", "open", "with_object", "h_mean", "seen")
LATER = ("biased_open", "biased_h_mean", "biased_seen", "area", "best_harmonic")
Grid = list[dict[str, Any]]


def load(folder: Path, features: str, *, quick: bool) -> PairSplit:
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    images = PairImages.of(np.load(folder / f"{features}.npy"), [(row["attribute"], row["object"]) for row in rows])
    split = PairSplit.holding_out(images, np.unique(images.pairs[[row["split"] == "test" for row in rows]]))
    if quick:  # at most 60 training images of a pair
        keep = np.concatenate([np.flatnonzero(split.train.pairs == pair)[:60] for pair in split.seen])
        return PairSplit(split.train[keep], split.test)
    return split


def contenders(glove: Path, *, ablate: bool, quick: bool) -> dict[str, tuple[PairMethod, Grid, str]]:
    """Each method, the settings to choose among, and the validation metric that chooses."""
    words = {"word_vectors": glove}
    rates: Grid = [{"rate": rate} for rate in (1e-3, 3e-4)]
    # Ten times the paper's rates, for a far shorter run than its 1,000 epochs. No antonyms exist among materials.
    paper = partial(
        methods.paper_operators,
        **words,
        learning_rate=1e-3,
        operator_learning_rate=1e-4,
        epochs=4 if quick else 8 if ablate else 12,
        every=2,
    )
    # The ablations all take the first shape. On held-out pairs, unscaled features gave almost no open accuracy.
    shapes: Grid = [{"scale": 0.1, "relu": True}, {"scale": 0.3, "relu": True}, {"scale": 0.1, "relu": False}]
    found: dict[str, tuple[PairMethod, Grid, str]] = {
        "Chance": (methods.chance, [{}], "area"),
        "VisProd (SVM)": (methods.visprod_svm, [{"penalty": penalty} for penalty in (300, 3000, 30_000)], "area"),
        "VisProd (NN)": (
            methods.visprod_nn,
            [{"dropout": 0.3}, {"dropout": 0.5}, {"dropout": 0.5, "epochs": 24}],
            "area",
        ),
        "AnalogousAttr": (methods.analogous_attr, [{"penalty": penalty} for penalty in (3000, 30_000)], "area"),
        "RedWine": (partial(methods.redwine, epochs=2 if quick else 6), rates, "area"),
        "LabelEmbed": (partial(methods.label_embed, **words, epochs=10), rates, "area"),
        "LabelEmbed+": (partial(methods.label_embed_plus, **words, epochs=12), rates, "area"),
        "operators, all regularisers": (paper, shapes[: 1 if ablate else None], "h_mean"),
    }
    for name, weights in ABLATIONS.items() if ablate else ():
        found[name] = (partial(paper, **weights), shapes[:1], "h_mean")
    if ablate and not quick:  # the weights of the authors' code, which have no costly inverse, with more time
        scales: Grid = [{"scale": scale, "relu": True} for scale in (0.15, 0.3)]
        found["+ auxiliary + commutative, up to 30 epochs"] = (partial(paper, inverse=0, epochs=30), scales, "h_mean")
    return {name: (method, grid[: 1 if quick else None], metric) for name, (method, grid, metric) in found.items()}


def run_ours(
    split: PairSplit, tuning: PairSplit, seeds: range, glove: Path
) -> tuple[dict[str, list[dict[str, float]]], list[list[str]]]:
    """What `fit` trains, with nothing tuned but the bias; the product rule on its primitives; and retrieval."""

    def scorers(images: PairImages, seed: int) -> dict[str, Scorer]:
        algebra = methods.fit_algebra(images, seed, word_vectors=glove)
        phrases = all_phrases(algebra.model_)
        products = [Concept(phrase.words[0]) & Concept(phrase.words[1]) for phrase in phrases]
        return {
            name: lambda x, queries=queries: -np.logaddexp(0, -algebra.decision_function(x, queries))
            for name, queries in (("VisProd on our primitives", products), ("ours", phrases))
        }

    tuned = {name: Tuned.of(tuning, scorer, {}, 0) for name, scorer in scorers(tuning.train, 0).items()}
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in tuned}
    retrieval: dict[str, list[float]] = {name: [] for name in tuned}
    for seed in seeds:
        for name, scorer in scorers(split.train, seed).items():
            runs[name].append(tuned[name].test(split, scorer))
            scores = scorer(split.test.embeddings)[:, split.unseen]
            retrieval[name].append(mean_ap(split.test.pairs[:, None] == split.unseen, scores))
            say(name, by_metric(runs[name][-1:], PAPER + LATER), retrieval[name][-1])
    return runs, [
        [query, spread(found)] for query, found in zip(("a AND o", "the phrase a o"), retrieval.values(), strict=True)
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--features", choices=["dinov2-small", "resnet18"], help="run one kind of features only")
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # decayed weights otherwise slow the large networks down severalfold
    folder, seeds = options.data / "zappos", range(1 if options.quick else 3)
    header = ["method", "closed", "open", "+obj", "h-mean"]
    table("Published", header, [[name, *values] for name, values in PUBLISHED.items()])
    for features in [options.features] if options.features else ["dinov2-small", "resnet18"]:
        split = load(folder, features, quick=options.quick)
        tuning, runs = split.for_tuning(), {}
        ours, retrieval = run_ours(split, tuning, seeds, folder / "glove-300.txt")
        for name, (method, grid, metric) in contenders(
            folder / "glove-300.txt", ablate=features == "resnet18", quick=options.quick
        ).items():
            tuned = tune(method, grid, tuning, metric)
            runs[name] = [train_and_test(method, tuned, split, seed) for seed in seeds]
            say(features, name, "chose", tuned.settings, "at stage", tuned.stage, by_metric(runs[name], PAPER + LATER))
        rows = [[name, *by_metric(each, PAPER + LATER)] for name, each in (runs | ours).items()]
        table(f"On {features}", [*header, "seen", "open*", "h-mean*", "seen*", "area", "best HM"], rows)
        table(f"Retrieval of the unseen pairs among the test images, on {features}", ["query", "mean AP"], retrieval)


if __name__ == "__main__":
    main()
