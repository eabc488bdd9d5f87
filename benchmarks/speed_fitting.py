"""The rows of speed.py about fitting. Times are CPU times, which a busy machine disturbs least."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import run_measured

from visualgebra import Algebra, Index, Labels

CLASSES = """
import sys, time, numpy as np, pandas as pd
from visualgebra import Algebra, Index, Labels
count, rows = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
centres, kinds, ids = rng.normal(size=(count, 64)), np.arange(rows) % count, [f"{n}.jpg" for n in range(rows)]
index = Index.from_embeddings(centres[kinds] + rng.normal(size=(rows, 64)), ids)
labels = Labels.from_frame(pd.DataFrame({"image": ids, "kind": [f"c{kind}" for kind in kinds]}))
start = time.process_time()
algebra = Algebra().fit(index, labels)
took, fresh = time.process_time() - start, centres[:500] + rng.normal(size=(500, 64))
named = algebra.decision_function(fresh, [f"c{kind}" for kind in range(count)]).argmax(1)
nearest = (2 * fresh @ centres.T - (centres**2).sum(1)).argmax(1)
print(took, (named == np.arange(500)).mean(), (nearest == np.arange(500)).mean(), algebra.model_.encoder.hidden)
"""


def fitting(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    """On 600 of the Zappos images, where a composer would be most of the work."""
    folder = options.data / "zappos"
    labels = Labels.read(folder / "labels.csv", columns=["attribute", "object"], attribute="attribute", object="object")
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:600])
    labels = labels.take(rows)
    index = Index.from_embeddings(np.load(folder / "resnet18.npy")[rows], labels.ids)

    def took(**settings: object) -> float:
        start = time.process_time()
        algebra = Algebra(**settings).fit(index, labels)
        algebra.compile("leather AND NOT sandals").search(index)
        return time.process_time() - start

    Algebra(composer=None, adapter=False).fit(index, labels, validation=0.9)  # imports are left out on both sides
    default, without, neural = took(), took(composer=None), took(method="neural")
    yield [
        "a default `fit`, then `exact` / the same with `composer=None`",
        f"{default / without:.2f}×",
        f"{default:.1f} and {without:.1f} s; {neural:.1f} s with `neural`",
    ]


def classes(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    few, many, rows = (100, 1000, 10_000) if options.quick else (500, 5000, 50_000)
    runs = [(*map(float, text.split()), peak) for text, peak in (run_measured(CLASSES, n, rows) for n in (few, many))]
    yield [
        f"fitting {many:,} classes on {rows:,} × 64 / {few:,} classes",
        f"{runs[1][0] / runs[0][0]:.1f}× the time, in {runs[1][-1] / 1000:.1f} GB",
        "; ".join(
            f"{took:.0f} s, {peak:.0f} MB, {'an' if hidden else 'no'} adapter, "
            f"top-1 {right:.1%} (true centres: {best:.1%})"
            for took, right, best, hidden, peak in reversed(runs)
        ),
    ]
