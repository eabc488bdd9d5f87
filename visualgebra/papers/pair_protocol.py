"""The protocols of Attributes as Operators, and of the work after it, for naming unseen attribute-object pairs.

A pair is numbered attribute × (number of objects) + object. Scores are images × pairs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.index import Index
from visualgebra.labels.readers.pairs import PairFolder

Scorer = Callable[[np.ndarray], np.ndarray]
Checkpoint = Callable[[int, Scorer], bool]  # shown each stage of training; False stops it
PairMethod = Callable[..., None]  # (training images, seed, checkpoint, **settings)


@dataclass(frozen=True)
class PairImages:
    """Images that each show one attribute-object pair. `PairImages.of` makes one from names.

    Args:
        embeddings: a row for each image.
        pairs: each image's pair, numbered attribute × (number of objects) + object.
        attributes: their names.
        objects: their names.

    >>> images = PairImages.of(np.eye(3), [("old", "car"), ("old", "bus"), ("red", "car")])
    >>> len(images[images.pairs > 0]), images.objects
    (2, ['bus', 'car'])
    """

    embeddings: np.ndarray
    pairs: np.ndarray  # of each image
    attributes: list[str]
    objects: list[str]

    @classmethod
    def of(cls, embeddings: np.ndarray, pairs: Sequence[tuple[str, str]]) -> PairImages:
        """From `embeddings` and, for each row, `pairs` of an attribute's name and an object's."""
        (attributes, first), (objects, second) = (np.unique(side, return_inverse=True) for side in np.transpose(pairs))
        return cls(embeddings, first * len(objects) + second, attributes.tolist(), objects.tolist())

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, rows: np.ndarray) -> PairImages:
        return replace(self, embeddings=self.embeddings[rows], pairs=self.pairs[rows])

    def name(self, pair: int) -> tuple[str, str]:
        """The attribute and the object of the `pair` with this number."""
        return self.attributes[pair // len(self.objects)], self.objects[pair % len(self.objects)]


@dataclass(frozen=True)
class PairSplit:
    """`train` and `test` images. The test shows the `seen` pairs, which are those in `train`, and `unseen` ones."""

    train: PairImages
    test: PairImages

    @property
    def seen(self) -> np.ndarray:
        return np.unique(self.train.pairs)

    @property
    def unseen(self) -> np.ndarray:
        return np.setdiff1d(self.test.pairs, self.seen)

    @classmethod
    def holding_out(cls, images: PairImages, unseen: Iterable[int], *, seed: int = 0) -> PairSplit:
        """Split `images`: test on all of the `unseen` pairs, and on a tenth of each other pair, chosen by `seed`.

        >>> PairSplit.holding_out(split.train, unseen=[1]).unseen.tolist()
        [1]
        """
        rng, test = np.random.default_rng(seed), np.isin(images.pairs, list(unseen))
        for pair in np.unique(images.pairs[~test]):
            rows = np.flatnonzero(images.pairs == pair)
            test[rng.permutation(rows)[: round(len(rows) / 10)]] = True
        return cls(images[~test], images[test])

    @classmethod
    def from_folder(cls, folder: PairFolder, index: Index, *, seed: int = 0) -> PairSplit:
        """A data set's own split. Where its test images show no seen pair, a tenth of each is held out.

        Args:
            folder: from `read_pair_folder`.
            index: built on the data set's `images/`.
            seed: chooses that tenth.

        >>> PairSplit.from_folder(read_pair_folder("ut-zappos"), Index.build("ut-zappos/images"))  # doctest: +SKIP
        """
        present = set(index.ids)
        rows = [row for row, name in enumerate(folder.ids) if name in present and folder.splits[row] != "val"]
        if not rows:
            raise DataError(f"the index has none of the images of {folder.folder}: build it on that folder's images/")
        images = PairImages.of(
            index.select(folder.ids[row] for row in rows).embeddings, [folder.pairs[row] for row in rows]
        )
        train = np.array([folder.splits[row] == "train" for row in rows])
        if np.isin(images.pairs[~train], images.pairs[train]).any():
            return cls(images[train], images[~train])
        return cls.holding_out(images, np.unique(images.pairs[~train]), seed=seed)

    def for_tuning(self, *, seed: int = 0) -> PairSplit:
        """The same problem within the training images: a quarter of their pairs, chosen by `seed`, is held out.

        Each attribute and object keeps two pairs, and the commonest tenth of the pairs stays.
        """
        sizes = Counter(self.train.pairs.tolist())
        candidates = [pair for pair, _ in sizes.most_common()[len(sizes) // 10 :]]
        uses = [Counter(self.train.name(pair)[side] for pair in sizes) for side in (0, 1)]
        held: list[int] = []
        for least in (2, 1):
            for pair in np.random.default_rng(seed).permutation(candidates).tolist() if not held else ():
                words = list(zip(uses, self.train.name(pair), strict=True))
                if len(held) < max(1, len(sizes) // 4) and all(count[word] > least for count, word in words):
                    held.append(pair)
                    for count, word in words:
                        count[word] -= 1
        if not held:
            raise DataError("no training pair can be held out: each is the only one of its attribute or its object")
        return self.holding_out(self.train, held, seed=seed)


def _harmonic(a: Any, b: Any) -> Any:
    return 2 * a * b / np.maximum(a + b, 1e-12)


def pair_metrics(split: PairSplit, scores: np.ndarray, *, bias: float = 0.0) -> dict[str, float]:
    """How often scores name the right pair.

    Args:
        split: says which pairs are seen.
        scores: test images × pairs.
        bias: is added to the scores of unseen pairs.

    Returns:
        On images of unseen pairs: `closed` (choosing among unseen pairs), `open` (among all), `with_object`, and
        the `h_mean` of the first two. On images of seen pairs: `seen`. Over every bias: the `area` under the
        seen/unseen curve, `best_seen`, `best_unseen`, `best_harmonic` and the `best_bias` that gives it.

    >>> pair_metrics(split, np.eye(12)[split.test.pairs])["area"]
    1.0
    """
    seen, unseen, truth = split.seen, split.unseen, split.test.pairs
    novel = np.isin(truth, unseen)
    if novel.all() or not novel.any():
        raise DataError("the test images must show both seen and unseen pairs")
    (right_seen, top_seen), (right_unseen, top_unseen) = (
        (pairs[scores[:, pairs].argmax(1)] == truth, scores[:, pairs].max(1).astype(np.float64))
        for pairs in (seen, unseen)
    )
    lead = top_seen - top_unseen  # an image turns to an unseen pair once the bias passes this
    turns, group = np.unique(lead, return_inverse=True)
    unseen_curve = np.r_[0, np.bincount(group, right_unseen).cumsum()] / novel.sum()
    seen_curve = (right_seen.sum() - np.r_[0, np.bincount(group, right_seen).cumsum()]) / (~novel).sum()
    harmonic = _harmonic(seen_curve, unseen_curve)
    edges = np.r_[turns[0] - 1, turns, turns[-1] + 1]

    listed, kinds = np.r_[seen, unseen], len(split.test.objects)
    biased = scores[novel][:, listed] + bias * np.isin(listed, unseen)
    same_object = np.where(listed % kinds == truth[novel, None] % kinds, biased, -np.inf)
    closed, opened = right_unseen[novel].mean(), (right_unseen & (lead < bias))[novel].mean()
    values = {
        "closed": closed,
        "open": opened,
        "with_object": (listed[same_object.argmax(1)] == truth[novel]).mean(),
        "h_mean": _harmonic(closed, opened),
        "seen": (right_seen & (lead >= bias))[~novel].mean(),
        "area": np.trapezoid(seen_curve, unseen_curve),
        "best_seen": seen_curve[0],
        "best_unseen": unseen_curve[-1],
        "best_harmonic": harmonic.max(),
        "best_bias": edges[harmonic.argmax() :][:2].mean(),
    }
    return {name: float(value) for name, value in values.items()}


def _leads(split: PairSplit, scorer: Scorer) -> np.ndarray:
    """On a sample of the training images: by how much the best seen pair beats the best unseen one."""
    scores = scorer(split.train.embeddings[:: max(1, len(split.train) // 3000)])
    return scores[:, split.seen].max(1) - scores[:, split.unseen].max(1)


@dataclass(frozen=True)
class Tuned:
    """What validation chose. A bias does not carry over to a longer or likelier list of unseen pairs, so it is
    kept as `turned`: the share of the training images that it would turn to an unseen pair."""

    settings: Mapping[str, Any]
    stage: int
    turned: float
    validation: dict[str, float]

    @classmethod
    def of(cls, split: PairSplit, scorer: Scorer, settings: Mapping[str, Any], stage: int) -> Tuned:
        metrics = pair_metrics(split, scorer(split.test.embeddings))
        return cls(settings, stage, float((_leads(split, scorer) < metrics["best_bias"]).mean()), metrics)

    def test(self, split: PairSplit, scorer: Scorer) -> dict[str, float]:
        """`pair_metrics` with no bias, as in the paper, and again as `biased_…` with the tuned one."""
        scores = scorer(split.test.embeddings)
        biased = pair_metrics(split, scores, bias=float(np.quantile(_leads(split, scorer), self.turned)))
        return pair_metrics(split, scores) | {
            f"biased_{name}": biased[name] for name in ("open", "with_object", "h_mean", "seen")
        }


def tune(
    method: PairMethod, grid: Sequence[Mapping[str, Any]], split: PairSplit, criteria: Sequence[str], patience: int = 8
) -> list[Tuned]:
    """For each criterion, the settings, stage of training and bias that do best on a split made by `for_tuning`."""
    tried: list[Tuned] = []
    for settings in grid:
        run: list[Tuned] = []

        def checkpoint(
            stage: int, scorer: Scorer, settings: Mapping[str, Any] = settings, run: list[Tuned] = run
        ) -> bool:
            run.append(Tuned.of(split, scorer, settings, stage))
            best = max(int(np.argmax([each.validation[name] for each in run])) for name in criteria)
            return len(run) - best <= patience

        method(split.train, 0, checkpoint, **settings)
        tried += run
    return [tried[int(np.argmax([each.validation[name] for each in tried]))] for name in criteria]


def train_and_test(method: PairMethod, choices: Sequence[Tuned], split: PairSplit, seed: int) -> list[dict[str, float]]:
    """The test metrics of each choice. Choices that differ only in their stage share one training."""
    results: dict[int, dict[str, float]] = {}
    for position, first in enumerate(choices):
        waiting = {at: each for at, each in enumerate(choices) if each.settings == first.settings}

        def checkpoint(stage: int, scorer: Scorer, waiting: dict[int, Tuned] = waiting) -> bool:
            results.update({at: each.test(split, scorer) for at, each in waiting.items() if each.stage == stage})
            return not waiting.keys() <= results.keys()

        if position not in results:
            method(split.train, seed, checkpoint, **first.settings)
    return [results[at] for at in range(len(choices))]


def run_pair_method(
    method: PairMethod,
    split: PairSplit,
    *,
    grid: Sequence[Mapping[str, Any]] = ({},),
    criterion: str = "area",
    seeds: Sequence[int] = (0,),
) -> list[dict[str, float]]:
    """Tune a method on pairs held out of the training images, train it again on all of them, and test it.

    Args:
        method: one of `pair_baselines`, or your own function with their first three arguments.
        split: the images.
        grid: the settings to try, each as the method's keyword arguments.
        criterion: the one of `pair_metrics` that chooses among the settings and the stages of training.
        seeds: a run for each.

    Returns:
        For each seed, the `pair_metrics` with no bias, and some again as `biased_…` with the tuned bias.

    >>> from visualgebra.evaluation.pair_baselines import visprod_svm
    >>> run_pair_method(visprod_svm, split, grid=[{"penalty": 30}])[0]["closed"] > 0.9
    True
    """
    tuned = tune(method, grid, split.for_tuning(), [criterion])
    return [train_and_test(method, tuned, split, seed)[0] for seed in seeds]
