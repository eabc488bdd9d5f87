"""Attributes as Operators on UT-Zappos: the paper's model and its ablations, every baseline, and ours."""

from __future__ import annotations

import csv
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import arguments, by_metric, mean_ap, say, table
from operator_variants import variants, with_space

from visualgebra import Algebra, Concept
from visualgebra.evaluation import PairImages, PairSplit, pair_metrics
from visualgebra.papers import pair_baselines as methods
from visualgebra.papers.pair_protocol import PairMethod, Scorer, Tuned, train_and_test, tune
from visualgebra.search.describing import phrase_log_probabilities
from visualgebra.search.scanning import Scan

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
TUNED_FOR = {  # a validation metric, and the figures of the run that it chooses
    "closed": ("closed",),
    "open": ("open", "with_object"),
    "h_mean": ("h_mean", "seen"),
    "area": ("area",),
    "best_harmonic": ("biased_open", "biased_h_mean", "biased_seen", "best_harmonic"),
}
NAMED = ("open", "seen", "harmonic")
BOOSTS = (1, 10, 17, 25, 35, 50)
Grid = list[dict[str, Any]]
Runs = dict[str, list[dict[str, float]]]


def load(folder: Path, features: str, *, quick: bool) -> PairSplit:
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    images = PairImages.of(np.load(folder / f"{features}.npy"), [(row["attribute"], row["object"]) for row in rows])
    split = PairSplit.holding_out(images, np.unique(images.pairs[[row["split"] == "test" for row in rows]]))
    if quick:  # at most 60 training images of a pair
        keep = np.concatenate([np.flatnonzero(split.train.pairs == pair)[:60] for pair in split.seen])
        return PairSplit(split.train[keep], split.test)
    return split


def contenders(glove: Path, *, ablate: bool, quick: bool) -> dict[str, tuple[PairMethod, Grid]]:
    """Each method, and the settings to choose among."""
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
    found: dict[str, tuple[PairMethod, Grid]] = {
        "Chance": (methods.chance, [{}]),
        "VisProd (SVM)": (methods.visprod_svm, [{"penalty": penalty} for penalty in (300, 3000, 30_000)]),
        "VisProd (NN)": (methods.visprod_nn, [{"dropout": 0.3}, {"dropout": 0.5}, {"dropout": 0.5, "epochs": 24}]),
        "AnalogousAttr": (methods.analogous_attr, [{"penalty": penalty} for penalty in (3000, 30_000)]),
        "RedWine": (partial(methods.redwine, epochs=2 if quick else 6), rates),
        "LabelEmbed": (partial(methods.label_embed, **words, epochs=10), rates),
        "LabelEmbed+": (partial(methods.label_embed_plus, **words, epochs=12), rates),
        "operators, all regularisers": (paper, shapes[: 1 if ablate else None]),
    }
    for name, weights in ABLATIONS.items() if ablate else ():
        found[name] = (partial(paper, **weights), shapes[:1])
    if ablate and not quick:  # the weights of the authors' code, which have no costly inverse, with more time
        scales: Grid = [{"scale": scale, "relu": True} for scale in (0.15, 0.3)]
        found["+ auxiliary + commutative, up to 30 epochs"] = (partial(paper, inverse=0, epochs=30), scales)
    return {name: (method, grid[: 1 if quick else None]) for name, (method, grid) in found.items()}


def scorers(algebra: Algebra) -> dict[str, Scorer]:
    model = algebra.model_
    phrases, words = list(model.pairs), [model.leaf(Concept(term.name)) for term in model.learned.values()]
    attributes = sum(term.role == "attribute" for term in model.learned.values())

    def product(x: np.ndarray) -> np.ndarray:
        primitives = Scan(model, x).leaves(words, slice(0, len(x))).cpu().numpy()
        logs = -np.logaddexp(0, -primitives.T)
        return (logs[:, :attributes, None] + logs[:, None, attributes:]).reshape(len(x), -1)

    def of_phrases(each: Algebra) -> Scorer:
        return lambda x: phrase_log_probabilities(Scan(each.model_, x), phrases, slice(0, len(x)))

    return {
        "VisProd on our primitives": product,
        "ours, with `share=0.15`": of_phrases(with_space(algebra, None, 0.15)),
        "ours": of_phrases(algebra),
    }


def retrieval(split: PairSplit, scores: np.ndarray) -> float:
    return mean_ap(split.test.pairs[:, None] == split.unseen, scores[:, split.unseen])


def described(algebra: Algebra, split: PairSplit, *, listed: bool, **options: float) -> dict[str, float]:
    """The accuracy of `describe`'s first pair, among the data set's `listed` pairs or among all."""
    pairs = [split.test.name(pair) for pair in (*split.seen, *split.unseen)] if listed else None
    found = algebra.describe(split.test.embeddings, k=1, pairs=pairs, **options)
    named = zip(*(found[role].map(algebra.model_.words) for role in ("attribute", "object")), strict=True)
    right = np.array([pair == split.test.name(truth) for pair, truth in zip(named, split.test.pairs, strict=True)])
    novel = np.isin(split.test.pairs, split.unseen)
    opened, seen = right[novel].mean(), right[~novel].mean()
    return {"open": opened, "seen": seen, "harmonic": 2 * opened * seen / (opened + seen)}


def validate_ours(tuning: PairSplit, glove: Path) -> dict[str, Tuned]:
    """Prints what the validation pairs say of `describe`'s boost and of the operators, and tunes each bias."""
    algebra = methods.fit_algebra(tuning.train, 0, word_vectors=glove)
    rows = [[boost, *by_metric([described(algebra, tuning, listed=False, boost=boost)], NAMED)] for boost in BOOSTS]
    table("Validation: `describe` among all pairs", ["boost", *NAMED], rows)
    rows = []
    for name, space in variants(algebra, tuning.train, glove):
        for share in (0, 0.15, 0.5) if space is None else (0.15, 0.5):
            scores = scorers(with_space(algebra, space, share))["ours"](tuning.test.embeddings)
            found = pair_metrics(tuning, scores) | {"ap": retrieval(tuning, scores)}
            rows.append([name, share, *by_metric([found], ("closed", "seen", "area", "ap"))])
    table("Validation: the operators", ["operators", "share", "closed", "seen", "area", "mean AP"], rows)
    return {name: Tuned.of(tuning, scorer, {}, 0) for name, scorer in scorers(algebra).items()}


def run_ours(split: PairSplit, tuning: PairSplit, seeds: range, glove: Path) -> Runs:
    """What `fit` trains, with nothing tuned but the bias. Prints the tables of `describe` and of retrieval."""
    tuned = validate_ours(tuning, glove)
    runs: Runs = defaultdict(list)
    named: Runs = defaultdict(list)
    for seed in seeds:
        algebra = methods.fit_algebra(split.train, seed, word_vectors=glove)
        for name, scorer in scorers(algebra).items():
            runs[name].append(tuned[name].test(split, scorer) | {"ap": retrieval(split, scorer(split.test.embeddings))})
        named["`pairs=` the listed pairs"].append(described(algebra, split, listed=True))
        named["all pairs"].append(described(algebra, split, listed=False))
        named["all pairs, `boost=1`"].append(described(algebra, split, listed=False, boost=1))
    table("Test: `describe`", ["options", *NAMED], [[name, *by_metric(each, NAMED)] for name, each in named.items()])
    rows = [[name, *by_metric(each, ["ap"])] for name, each in runs.items()]
    table("Test: retrieval of the unseen pairs", ["method", "mean AP"], rows)
    return runs


def run_baseline(
    method: PairMethod, grid: Grid, split: PairSplit, tuning: PairSplit, seeds: range
) -> list[dict[str, float]]:
    """Each figure comes from the settings and the stage that validation chose for it."""
    choices = tune(method, grid, tuning, list(TUNED_FOR))
    say(*(f"{name}: {each.settings} at {each.stage};" for name, each in zip(TUNED_FOR, choices, strict=True)))
    tested = (zip(TUNED_FOR.values(), train_and_test(method, choices, split, seed), strict=True) for seed in seeds)
    return [{name: found[name] for names, found in each for name in names} for each in tested]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--features", choices=["dinov2-small", "resnet18"], help="run one kind of features only")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", metavar="METHOD", help="run this row only; ours are 'ours'")
    options = parser.parse_args()
    torch.set_flush_denormal(True)  # decayed weights otherwise slow the large networks down severalfold
    folder, seeds = options.data / "zappos", range(1 if options.quick else options.seeds)
    header, glove = ["method", "closed", "open", "+obj", "h-mean"], folder / "glove-300.txt"
    table("Published", header, [[name, *values] for name, values in PUBLISHED.items()])
    for features in [options.features] if options.features else ["dinov2-small", "resnet18"]:
        split = load(folder, features, quick=options.quick)
        tuning, runs = split.for_tuning(), {}
        for name, (method, grid) in contenders(glove, ablate=features == "resnet18", quick=options.quick).items():
            if name in (options.only or [name]):
                runs[name] = run_baseline(method, grid, split, tuning, seeds)
                say(features, name, by_metric(runs[name], PAPER + LATER))
        if "ours" in (options.only or ["ours"]):
            runs |= run_ours(split, tuning, seeds, glove)
        rows = [[name, *by_metric(each, PAPER + LATER)] for name, each in runs.items()]
        table(f"On {features}", [*header, "seen", "open*", "h-mean*", "seen*", "area", "best HM"], rows)


if __name__ == "__main__":
    main()
