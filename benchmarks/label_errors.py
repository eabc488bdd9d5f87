"""Finding flipped labels on the scenes, beside cleanlab given the same probabilities."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from cleanlab.multilabel_classification.filter import find_multilabel_issues_per_class
from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
from common import arguments, photo_index, say, spread, table

from visualgebra import Algebra, Labels
from visualgebra.common.metrics import sigmoid
from visualgebra.labels.entries import ConceptLabels
from visualgebra.search.label_errors import predict_unseen, rank_suspects

SHARE = 0.01


def any_labels(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flag 1% of all labels. Nearly all of those say that a thing is absent."""
    flips = np.zeros(truth.size, bool)
    flips[rng.choice(truth.size, round(SHARE * truth.size), replace=False)] = True
    return flips.reshape(truth.shape)


def balanced(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flag 1% of the labels that say that a thing is there, and as many of the others."""
    flips, count = np.zeros(truth.size, bool), round(SHARE * truth.sum())
    for side in (0, 1):
        flips[rng.choice(np.flatnonzero(truth == side), count, replace=False)] = True
    return flips.reshape(truth.shape)


def cleanlab_orders(given: np.ndarray, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return the places of all labels, the most doubtful first, by each of cleanlab's ways."""
    tags = [np.flatnonzero(row).tolist() for row in given]
    quality = get_label_quality_scores_per_class(tags, probabilities).ravel()
    adjusted = get_label_quality_scores_per_class(tags, probabilities, adjust_pred_probs=True).ravel()
    flagged = find_multilabel_issues_per_class(tags, probabilities, n_jobs=1).ravel()
    return {
        "cleanlab, by label quality": np.argsort(quality),
        "cleanlab, with adjusted probabilities": np.argsort(adjusted),
        "cleanlab, confident learning's issues first": np.lexsort((quality, ~flagged)),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="where the indexes are kept between runs")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    folder = options.data / "scenes"
    # The shipped nouns learned from labels.json, so they would know its flips.
    index, clean = photo_index(folder, "siglip2", options.indexes), Labels.read(folder / "truth.json")
    truth = np.stack([entry.truth() for entry in clean.entries], 1)
    shares: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for flip in (any_labels, balanced):
        for seed in range(1 if options.quick else options.seeds):
            flips = flip(truth, np.random.default_rng(seed))
            given, count = np.abs(truth - flips), int(flips.sum())
            # The boxes would give the flips away, so only the labels of whole photos are kept.
            entries = [ConceptLabels.from_targets(name, None, given[:, at]) for at, name in enumerate(clean.concepts)]
            predicted = predict_unseen(Algebra(seed=seed), index, Labels(clean.ids, entries))
            rows = {name: row for row, name in enumerate(predicted.labels.ids)}
            assert len(rows) == len(clean)
            ours = [
                flips[rows[each.id], clean.concepts.index(each.concept)] for each in rank_suspects(predicted, count)
            ]
            found = {"find_label_errors": float(np.mean(ours))}
            for name, order in cleanlab_orders(given, sigmoid(predicted.logits.astype(np.float64))).items():
                found[name] = float(flips.ravel()[order[:count]].mean())
            say(flip.__name__, seed, count, found)
            for name, share in found.items():
                shares[name][f"{flip.__name__.replace('_', ' ')}: {count:,} flips"].append(share)
    cases = list(shares["find_label_errors"])
    cells = [[name, *(spread(each[case]) for case in cases)] for name, each in shares.items()]
    table("The share of flips among as many suspects", ["method", *cases], cells)


if __name__ == "__main__":
    main()
