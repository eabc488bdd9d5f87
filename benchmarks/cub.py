"""Neural Algebra of Classifiers on CUB-200, with the authors' splits: the paper, its baselines, and ours."""

from __future__ import annotations

import copy
import json
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import OUT, arguments, by_metric, say, spread, table

from visualgebra import Algebra, Composer, Concept, Expression, Index, Labels
from visualgebra.evaluation import average_precision, pooled_metrics
from visualgebra.papers import baselines
from visualgebra.papers.baselines import best_composer, truth_table
from visualgebra.papers.splits import mixed_depths, normal_forms

METRICS = ("pooled_map", "auc", "eer", "mean_ap", "ece")
COMPLEXITIES = (2, 4, 6, 8, 10)
PUBLISHED = {  # MAP, AUC and EER on unknown expressions, then MAP on known ones
    "and": {
        "chance": (4.59, "", "", 4.55),
        "supervised": ("", "", "", 22.87),
        "independent": (19.16, 78.00, 29.28, 17.23),
        "neural algebra": (23.87, 81.98, 25.85, 23.09),
    },
    "or": {
        "chance": (40.60, "", "", 39.70),
        "supervised": ("", "", "", 65.25),
        "independent": (60.66, 69.28, 36.10, 58.73),
        "neural algebra": (71.18, 77.76, 29.04, 70.10),
    },
}
AS_WRITTEN, NETWORK = "paper as written (hinge)", "paper's network (logistic loss)"
TAUGHT, CALIBRATED = "paper's network (our expressions and loss)", "paper's network (our calibration too)"
FOLD_ALONE = "our neural, the fold alone"
# Chosen on validation images, over whitened inputs, weight decay and other batches. Each split chooses its own rate.
LOGISTIC = Composer.paper(loss="logistic", norm_weight=0, weight_decay=0, batch=64, epochs=None, steps=2400)
Runs = defaultdict[str, list[dict[str, float]]]


class Task:
    """One of the authors' two splits. Nothing that is fitted ever gets `test` or `unknown`."""

    def __init__(self, folder: Path, operator: str, labels: Labels, index: Index, *, quick: bool) -> None:
        split = json.loads((folder / f"split-{operator}.json").read_text())
        self.operator, self.quick = operator, quick
        self.known_pairs, self.unknown_pairs = split["known"], split["unknown"][:: 5 if quick else 1]
        self.known, self.unknown = (list(map(self.join, pairs)) for pairs in (self.known_pairs, self.unknown_pairs))
        self.primitives = split["primitives"]
        labels = Labels(labels.ids, [entry for entry in labels.entries if entry.column in set(self.primitives)])
        self.labels = labels.take(np.array(split["train_rows"][:: 3 if quick else 1] + split["val_rows"]))
        self.index = index.select(self.labels.ids)
        self.validation = [labels.ids[row] for row in split["val_rows"]]
        self.test_labels = labels.take(np.array(split["test_rows"]))
        self.test = index.select(self.test_labels.ids)
        self.truth = truth_table(self.test_labels, self.unknown)
        self.some_known = self.known[:: 30 if quick else 8]
        self.validation_images = index.select(self.validation)
        self.known_truth = truth_table(labels.select(self.validation), self.some_known)
        self.chosen: dict[str, dict[str, float]] = {}

    def join(self, pair: list[str]) -> Expression:
        first, second = map(Concept, pair)
        return first & second if self.operator == "and" else first | second

    def score(self, model: baselines.Method, **method: str) -> dict[str, float]:
        known = model.decision_function(self.validation_images, self.some_known, **method)
        metrics = pooled_metrics(self.truth, model.decision_function(self.test, self.unknown, **method))
        return metrics | {"known": pooled_metrics(self.known_truth, known)["pooled_map"]}

    def compose(self, base: Algebra, composer: Composer, expressions: list[Expression]) -> Algebra:
        composer = replace(composer, epochs=None, steps=60) if self.quick else composer
        return base.fit_composer(
            self.index, self.labels, composer=composer, expressions=expressions, validation=self.validation
        )

    def restaged(self, algebra: Algebra, *, calibrate: bool) -> Algebra:
        """The same trained network, with or without the calibration of each query."""
        network = algebra.model_.composer.conjunction
        composer = replace(algebra.composer, network=network, epochs=None, steps=0, calibrate=calibrate)
        return algebra.fit_composer(
            self.index, self.labels, composer=composer, expressions=self.some_known, validation=self.validation
        )

    def tuned(
        self,
        name: str,
        base: Algebra,
        composer: Composer,
        options: list[dict[str, float]],
        steps: int = 500,
        expressions: list[Expression] | None = None,
    ) -> Algebra:
        """The options are compared once, after `steps`, by pooled MAP of known expressions on validation images."""
        expressions = expressions or self.known
        if name not in self.chosen:
            short = [replace(composer, epochs=None, steps=steps, **option) for option in options]
            best = 0
            if not self.quick:
                best = short.index(
                    best_composer(base, short, self.index, self.labels, expressions, self.validation).composer
                )
            self.chosen[name] = options[best]
            say(self.operator, name, "chose", options[best])
        return self.compose(base, replace(composer, **self.chosen[name]), expressions)

    def deepened(self, name: str, algebra: Algebra, seed: int) -> Algebra:
        """The paper's second stage: the trained network goes on to train on CNFs of four known disjunctions."""
        network = copy.deepcopy(algebra.model_.composer.conjunction).requires_grad_(True)
        composer = replace(algebra.composer, network=network, epochs=None, steps=600)
        deeper = normal_forms(self.known_pairs, 4, 300 if self.quick else 3000, np.random.default_rng(seed))
        rates = [{"learning_rate": rate} for rate in (3e-4, 1e-3)]
        return self.tuned(f"{name} at depth", algebra, composer, rates, 600, deeper)


def run_seed(task: Task, seed: int, runs: Runs, supervised: dict[str, float]) -> dict[str, tuple[Algebra, str]]:
    """Fits and scores every method, and returns those that go on to the complexity study."""
    rng = np.random.default_rng(seed)
    data = {"index": task.index, "labels": task.labels, "validation": task.validation}

    def record(name: str, model: baselines.Method, **method: str) -> None:
        runs[name].append(task.score(model, **method))
        say(task.operator, seed, name, {key: round(value, 4) for key, value in runs[name][-1].items()})

    record("chance", baselines.Chance(seed=seed))
    runs["supervised (an SVM for each expression, unknown ones too)"].append(supervised)
    svm = baselines.independent(seed=seed).fit(**data)
    record("independent (SVM)", svm)
    rates = [{"learning_rate": rate} for rate in (3e-4, 1e-3)]
    if task.operator == "and":
        record(
            "RedWine's network",
            task.tuned("redwine", svm, baselines.redwine_composer(steps=1000), rates),
            method="neural",
        )
    options = [{"learning_rate": 1e-4}, *({"learning_rate": 1e-3, "norm_weight": weight} for weight in (0.1, 0.01))]
    paper = task.tuned(AS_WRITTEN, svm, Composer.paper(), options)
    record(AS_WRITTEN, paper, method="neural")
    if task.operator == "or":
        record(
            "the same with its own OR network",
            task.compose(svm, replace(paper.composer, own_or=True), task.known),
            method="neural",
        )
    rates = [{"learning_rate": rate} for rate in (1e-4, 2e-4, 5e-4)]
    network = task.tuned(NETWORK, svm, LOGISTIC, rates, LOGISTIC.steps)
    record(NETWORK, network, method="neural")
    record("the same with our calibration", task.restaged(network, calibrate=True), method="neural")

    # Deeper training expressions are built from known disjunctions only, as in the paper's complexity study.
    examples = task.known + (mixed_depths(task.known_pairs, 3000, rng, forms=["cnf"]) if task.operator == "or" else [])
    ours = task.compose(
        Algebra(composer=None, seed=seed).fit(**data), Composer(steps=800), examples[:: 10 if task.quick else 1]
    )
    fold_alone = task.restaged(ours, calibrate=False)
    record(FOLD_ALONE, fold_alone, method="neural")
    record("our neural", ours, method="neural")
    half = set(rng.permutation(task.primitives)[: len(task.primitives) // 2])
    apart = np.array([half.isdisjoint(pair) for pair in task.unknown_pairs])
    blind = task.compose(ours, Composer(), [task.join(pair) for pair in task.known_pairs if half.issuperset(pair)])
    for name, algebra in (("trained on other primitives", blind), ("trained on all", ours)):
        logits = algebra.decision_function(
            task.test, [q for q, keep in zip(task.unknown, apart, strict=True) if keep], method="neural"
        )
        runs[f"half: {name}"].append(pooled_metrics(task.truth[:, apart], logits))
    record("our exact", ours)
    if task.operator == "and":
        return {}
    studied = {"independent (SVM)": (svm, "independent")}
    for name, algebra in ((AS_WRITTEN, paper), (NETWORK, network)):
        studied[name] = (task.deepened(name, algebra, seed), "neural")
    # The paper's recipe does badly at depth, so its network also gets our expressions, our loss and our calibration.
    taught = task.compose(svm, Composer.of("mlp"), examples[:: 10 if task.quick else 1])
    for name, algebra in ((TAUGHT, task.restaged(taught, calibrate=False)), (CALIBRATED, taught)):
        studied[name] = (algebra, "neural")
        record(name, algebra, method="neural")
    return studied | {FOLD_ALONE: (fold_alone, "neural"), "our neural": (ours, "neural"), "our exact": (ours, "exact")}


def study_complexity(task: Task, studied: dict[str, tuple[Algebra, str]], seed: int, deep: Runs) -> None:
    for c in COMPLEXITIES:
        queries = normal_forms(task.unknown_pairs, c, 40 if task.quick else 1000, np.random.default_rng([seed, c]))
        truth = truth_table(task.test_labels, queries)
        for name, (algebra, method) in studied.items():
            logits = algebra.decision_function(task.test, queries, method=method)
            deep[f"{name}|{c}"].append(pooled_metrics(truth, logits))
        say("c =", c, {name: round(deep[f"{name}|{c}"][-1]["pooled_map"], 4) for name in studied})


def trace_gain(task: Task, seed: int, runs: Runs) -> None:
    """From the product rule on SVMs to `exact`, one change at a time."""
    data = {"index": task.index, "labels": task.labels, "validation": task.validation}
    linear, ours = (Algebra(composer=None, adapter=each, seed=seed).fit(**data) for each in (False, None))
    index, test = (Index.from_embeddings(ours.transform(each), each.ids) for each in (task.index, task.test))
    steps = {
        "product rule, SVMs": (baselines.independent(seed=seed).fit(**data), "independent", task.test),
        "product rule, our primitives with no adapter": (linear, "independent", task.test),
        "product rule, SVMs on our adapter's features": (
            baselines.independent(seed=seed).fit(**data | {"index": index}),
            "independent",
            test,
        ),
        "product rule, our primitives": (ours, "independent", task.test),
        "our exact": (ours, "exact", task.test),
    }
    cases = {task.operator.upper(): (task.unknown, task.truth)}
    if task.operator == "or":
        deep = normal_forms(task.unknown_pairs, 10, 40 if task.quick else 1000, np.random.default_rng([seed, 10]))
        cases["CNF, c=10"] = deep, truth_table(task.test_labels, deep)
    for name, (algebra, method, images) in steps.items():
        for case, (queries, truth) in cases.items():
            logits = algebra.decision_function(images, queries, method=method)
            runs[f"{name}|{case}"].append({"pooled_map": average_precision(truth, logits)})
            say(seed, name, case, runs[f"{name}|{case}"][-1])


def report_gain(runs: Runs) -> None:
    names, cases = (list(dict.fromkeys(key.split("|")[side] for key in runs)) for side in (0, 1))
    rows = [[name, *(by_metric(runs[f"{name}|{case}"], ["pooled_map"])[0] for case in cases)] for name in names]
    table("Where the gain comes from: pooled MAP of unknown expressions", ["method", *cases], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--operator", choices=["and", "or"], help="run one split only")
    parser.add_argument("--only", choices=["gain"], help="just the table of where the gain comes from")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "one hyperplane cannot")
    torch.set_flush_denormal(True)  # decayed weights otherwise slow the large networks down severalfold
    folder = options.data / "cub"
    labels = Labels.read(folder / "labels.csv")
    index = Index.from_embeddings(np.load(folder / "resnet18.npy"), labels.ids)
    seeds, gains = range(1 if options.quick else options.seeds), Runs(list)
    for operator in [options.operator] if options.operator else ["and", "or"]:
        task = Task(folder, operator, labels, index, quick=options.quick)
        for seed in seeds:
            trace_gain(task, seed, gains)
        if options.only:
            continue
        runs: Runs = defaultdict(list)
        deep: Runs = defaultdict(list)
        supervised = task.score(
            baselines.Supervised().fit(task.index, task.labels, expressions=task.known, validation=task.validation)
        )
        for seed in seeds:
            if studied := run_seed(task, seed, runs, supervised):
                study_complexity(task, studied, seed, deep)
        report(operator, runs, deep)
    report_gain(gains)


def report(operator: str, runs: Runs, deep: Runs) -> None:
    rows = [[f"published: {name}", *values[:3], "", "", values[3]] for name, values in PUBLISHED[operator].items()]
    rows += [
        [name, *by_metric(each, [*METRICS, "known"])] for name, each in runs.items() if not name.startswith("half")
    ]
    header = ["method", "pooled MAP", "AUC", "EER", "mean AP", "ECE"]
    table(f"{operator.upper()}, unknown expressions on test images", [*header, "known: MAP"], rows)
    halves = [
        [name.removeprefix("half: "), *by_metric(each, METRICS)]
        for name, each in runs.items()
        if name.startswith("half")
    ]
    table(f"{operator.upper()}, our neural on unknown expressions within one half of the primitives", header, halves)
    if not deep:
        return
    import pandas as pd
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(key.split("|")[0] for key in deep))
    for metric, scale in (("pooled_map", (100, 1)), ("ece", (1, 3))):
        cells = [
            [name, *(spread([run[metric] for run in deep[f"{name}|{c}"]], *scale) for c in COMPLEXITIES)]
            for name in names
        ]
        table(f"CNFs of c unknown disjunctions: {metric}", ["method", *(f"c={c}" for c in COMPLEXITIES)], cells)
    figure = Figure(figsize=(12, 4), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 3), METRICS, strict=False):
        for name in names:
            axes.plot(
                COMPLEXITIES,
                [pd.DataFrame(deep[f"{name}|{c}"])[metric].mean() for c in COMPLEXITIES],
                marker="o",
                label=name,
            )
        axes.set(xlabel="c", title=metric)
    axes.legend(fontsize="small")
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / "cub-complexity.png")


if __name__ == "__main__":
    main()
