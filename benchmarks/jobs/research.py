"""The `evaluation` module and fine-tuning, beside scikit-learn or the fits that they consist of."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.svm import LinearSVC

from jobs import inputs
from jobs.race import Cost, Race, Races, command, job, measure
from visualgebra import Algebra, Backbone, Composer, Index, Labels, evaluation
from visualgebra.language.names import quote


@job(30_000, "scores")
def measures(size: int, _: Path) -> Races:
    rng = np.random.default_rng(0)
    logits = rng.normal(size=size)
    truth, probabilities = logits + rng.normal(size=size) > 1, 1 / (1 + np.exp(-logits))

    def ours() -> object:
        pooled = evaluation.pooled_metrics(truth[:, None], logits[:, None]), evaluation.precision_at(20, truth, logits)
        return pooled, evaluation.average_precision(truth, logits), evaluation.calibration_error(truth, probabilities)

    def theirs() -> object:
        curves = metrics.roc_curve(truth, logits), calibration_curve(truth, probabilities, n_bins=15)
        return curves, metrics.average_precision_score(truth, logits), metrics.roc_auc_score(truth, logits)

    yield Race("the metrics of `evaluation`", ours, "scikit-learn's", theirs)


@job(200, "labelled vectors")
def studies(size: int, _: Path) -> Races:
    embeddings = inputs.vectors(size)[:, :64]
    index, labels = Index.from_embeddings(embeddings, inputs.ids(size)), Labels.from_frame(inputs.tags(embeddings))
    algebra = Algebra(method="neural", composer=Composer(steps=40), adapter=False)
    fit = "`fit`, with its composer", measure(lambda: algebra.fit(index, labels))
    ours = "`compare`", lambda: evaluation.compare({"ours": algebra}, index, labels, baselines=["chance"], count=20)
    yield Race(*ours, *fit)
    ours = partial(evaluation.complexity_study, index, labels, algebra=algebra, count=3)
    yield Race("`complexity_study`", ours, *fit)
    x, pairs = embeddings.astype(np.float32), (embeddings[:, :4].argmax(1), embeddings[:, 4:8].argmax(1))
    images = evaluation.PairImages.of(x, [(f"a{a}", f"o{o}") for a, o in zip(*pairs, strict=True)])
    split, method = evaluation.PairSplit.holding_out(images, unseen=[0, 5]), evaluation.pair_baselines.visprod_svm

    def theirs() -> object:
        return [LinearSVC().fit(x, y).decision_function(x) for y in pairs]

    yield Race("`run_pair_method`", lambda: evaluation.run_pair_method(method, split), "scikit-learn's SVMs", theirs)


@job(32, "pictures")
def finetuning(size: int, scratch: Path) -> Races:
    """The backbone is small, so that what is timed is the loop around it."""
    drawing = measure(lambda: evaluation.draw_objects(scratch, count=size))
    yield Race("`draw_objects`", drawing, "5 ms for each object", Cost(size / 200))
    ours = partial(evaluation.draw_scenes, scratch / "scenes", count=size // 8)
    yield Race("`draw_scenes`", ours, "5 ms for each object", Cost(size / 8 * 3 / 200))
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 7, 4), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(2))
    backbone = Backbone(network, name="small")
    index, labels = Index.build(scratch / "photos", backbone=backbone), Labels.read(scratch / "truth.csv")
    algebra = Algebra(method="neural", composer=Composer(steps=10), adapter=False).fit(index, labels, validation=0.2)

    asked = [" OR ".join(map(quote, algebra.concepts_[:2]))] * (size // 8)  # each brings ten photos

    def plain() -> None:
        optimiser = torch.optim.Adam(network.parameters())
        for names in np.array_split(np.resize(index.ids, 10 * len(asked)), len(asked)):
            pictures = [Image.open(index.file(name)).resize((224, 224)) for name in names]
            optimiser.zero_grad()
            network.requires_grad_()(torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255).mean().backward()
            optimiser.step()

    torch.optim.Adam(network.parameters())  # which imports much of torch
    ours = partial(algebra.finetune, index, labels, backbone=backbone, expressions=asked, epochs=1)
    yield Race("`finetune`, an epoch", ours, "a plain torch loop over as many photos", plain)


@job(120, "pictures")
def demo(size: int, scratch: Path) -> Races:
    if size > 120:  # its parts are timed at larger sizes
        return
    first = measure(command("demo", "--out", scratch / "demo", "--count", size, "--scenes", 0))
    again = command("index", scratch / "demo" / "photos", "--backbone", "resnet18", "--index", scratch / "index")
    os.environ["VISUALGEBRA_CACHE"] = str(scratch / "empty")  # or the vectors would be taken from the cache
    yield Race("`demo`", first, "`index`, of its pictures", again)
