"""`like=`: how well it ranks, how far its probabilities can be trusted, and the slope that fits labelled data.

Alike means the same material and kind (shoes), the same species (birds), or half of the objects in common (scenes).
The slope is fitted on 100 examples of each set, and the table is measured on 100 others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, table
from sklearn.linear_model import LogisticRegression

from visualgebra import Index, Labels
from visualgebra.common.kernels import view
from visualgebra.common.metrics import average_precision, sigmoid
from visualgebra.scorers.example.likeness import SLOPE, Likeness

EXAMPLES = 100
Alike = Callable[[int], np.ndarray]


def catalogues(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, Alike]]:
    shoes, birds = pd.read_csv(data / "zappos" / "labels.csv"), pd.read_csv(data / "cub" / "labels.csv", usecols=[0])
    train, pairs = shoes["split"] == "train", (shoes["attribute"] + shoes["object"]).to_numpy()
    for name, file, kinds, allowed in (
        ("shoes, resnet18", "zappos/resnet18", pairs, train),
        ("shoes, dinov2-small", "zappos/dinov2-small", pairs, train),
        ("boots alone, dinov2-small", "zappos/dinov2-small", pairs, train & (shoes["Category"] == "Boots")),
        ("birds, resnet18", "cub/resnet18", birds["image"].str.split("/").str[0].to_numpy(), np.ones(len(birds))),
    ):
        rows = rng.choice(np.flatnonzero(allowed), 3000, replace=False)
        codes = pd.factorize(kinds[rows])[0]
        yield name, np.load(data / f"{file}.npy", mmap_mode="r")[rows], lambda at, codes=codes: codes == codes[at]


def scenes(data: Path, index: Index, rng: np.random.Generator) -> tuple[str, np.ndarray, Alike]:
    labels = Labels.read(data / "scenes" / "labels.json")
    labels, rows, _ = labels.take(rng.permutation(len(labels))).align(index.ids)
    shown = np.stack([entry.truth() == 1 for entry in labels.entries if entry.value != "person"], 1)

    def alike(at: int) -> np.ndarray:
        return (shown & shown[at]).sum(1) / np.maximum(1, (shown | shown[at]).sum(1)) >= 0.5

    return "scenes, siglip2", index.embeddings[rows], alike


def trials(vectors: np.ndarray, alike: Alike, examples: range) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each example that has a match: the other images' distances, and which of them are alike."""
    both = ((Likeness(vectors[at], vectors).distances(view(vectors)).numpy(), alike(at), at) for at in examples)
    return [(np.delete(d, at), np.delete(truth, at)) for d, truth, at in both if truth.sum() > 1]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scenes", type=Path, metavar="INDEX", help="the scenes' siglip2 index (default: build it)")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    photos = options.data / "scenes" / "photos"
    index = Index.open(options.scenes) if options.scenes else Index.build(photos, backbone="siglip2", progress=True)
    slopes, rows = [], []
    for name, vectors, alike in [*catalogues(options.data, rng), scenes(options.data, index, rng)]:
        distances, truth = map(np.concatenate, zip(*trials(vectors, alike, range(EXAMPLES)), strict=True))
        slopes.append(float(LogisticRegression().fit(distances[:, None], truth).coef_[0, 0]))
        figures = []
        for distances, truth in trials(vectors, alike, range(EXAMPLES, 2 * EXAMPLES)):
            chances, top = sigmoid(SLOPE * distances), np.argsort(-distances)[:20]
            shares = average_precision(truth, distances), truth.mean(), (chances > 0.5).mean()
            figures.append([*shares, chances[top].mean(), truth[top].mean()])
        rows.append([name, f"{len(vectors):,}", f"{slopes[-1]:.2f}", *(f"{100 * x:.1f}" for x in np.mean(figures, 0))])
    header = ["set", "images", "best slope", "mean AP", "chance", "% over 0.5", "top 20: probability", "precision"]
    table(f"Example images (slope in use: {SLOPE}; mean of the best: {np.mean(slopes):.2f})", header, rows)


if __name__ == "__main__":
    main()
