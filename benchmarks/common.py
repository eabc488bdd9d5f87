"""What the benchmarks share: arguments, timing, tables, and the seeded queries on the shoes."""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra import Concept, Expression, Index, Labels
from visualgebra.common.metrics import average_precision
from visualgebra.compiler.composer.examples import random_tree
from visualgebra.language.expression import Atom, Phrase, signed
from visualgebra.language.walk import walk
from visualgebra.scorers.training_data import usable_vocabulary

OUT = Path(__file__).with_name("out")
ROLES: dict[str, Any] = {"attribute": "Material", "object": "Category"}


def arguments(description: str | None, quick: str = "one seed and less training") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds shoes/, cub/ and zappos/")
    parser.add_argument("--quick", action="store_true", help=f"{quick}: a check, not a result")
    return parser


def say(*parts: object) -> None:
    print(time.strftime("%H:%M:%S"), *parts, file=sys.stderr, flush=True)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def spread(values: Sequence[float], scale: float = 100, digits: int = 1) -> str:
    """The mean, and the standard deviation over seeds where there are several."""
    mean = f"{scale * np.mean(values):.{digits}f}"
    return f"{mean} ± {scale * np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else mean


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)


def mean_ap(truth: np.ndarray, scores: np.ndarray) -> float:
    return float(np.mean([average_precision(*pair) for pair in zip(truth.T, scores.T, strict=True)]))


def photo_index(folder: Path, backbone: str, kept: Path | None) -> Index:
    """The index of a data set's photos. One that is in the folder `kept` already is taken as it is."""
    path = kept and kept / f"{folder.name}-{backbone}"
    if path is not None and (path / "index.json").exists():
        return Index.open(path)
    return Index.build(folder / "photos", backbone=backbone, path=path, progress=True)


class Shoes:
    """The shoes' index, the labels of 2,000 photos, and the truth of the other 1,000."""

    def __init__(self, data: Path, backbone: str, path: Path | None = None) -> None:
        folder = data / "shoes"
        self.index = Index.build(folder / "photos", backbone=backbone, path=path, progress=True)
        self.labels = Labels.read(folder / "labels.csv", **ROLES)
        truth, labelled = Labels.read(folder / "truth.csv", **ROLES), set(self.labels.ids)
        self.truth = truth.select(name for name in truth.ids if name not in labelled)
        self.test = self.index.select(self.truth.ids)


def shoe_queries(labels: Labels, truth: Labels, count: int = 200, seed: int = 0) -> list[Expression]:
    """Queries of two to five concepts (a phrase is two), each of which matters, with ten matches or more in `truth`.

    A concept matters when it does in logic, and when leaving it out would change the answer for some photo.
    """
    rng, vocabulary = np.random.default_rng(seed), usable_vocabulary(labels, reads_text=False)
    # Spelled with their columns, as a value can be unique in one file and not in the other.
    terms = [term for term in vocabulary.terms if not term.problem]
    weights = np.sqrt([term.positives for term in terms])
    pairs = list(product(*([term for term in terms if term.role == role] for role in ("attribute", "object"))))
    pair_weights = np.sqrt([attribute.positives * target.positives for attribute, target in pairs])
    found: dict[Expression, None] = {}
    while len(found) < count:
        size, chosen = 2 + len(found) % 4, list[Atom]()
        while (room := size - sum(len(atom.words) for atom in chosen)) > 0:
            if room > 1 and rng.random() < 0.25:
                chosen.append(
                    Phrase(*(t.qualified for t in pairs[rng.choice(len(pairs), p=pair_weights / pair_weights.sum())]))
                )
            else:
                chosen.append(Concept(terms[rng.choice(len(terms), p=weights / weights.sum())].qualified))
        query = random_tree([signed(atom, rng.random() > 0.25) for atom in chosen], rng)
        answer = truth.truth(query)
        if (
            len({word for atom in chosen for word in atom.words}) == size
            and 10 <= np.nansum(answer) <= 0.5 * np.isfinite(answer).sum()
            and _each_matters(query, labels)
            and all(_changes_a_photo(query, atom, truth, answer) for atom in chosen)
        ):
            found[query] = None
    return list(found)


def _each_matters(query: Expression, labels: Labels) -> bool:
    """Whether each atom alone can change the answer, where the objects of one image exclude each other."""
    bound, columns = labels.vocabulary.bind(query), labels.vocabulary.theory.columns
    parts = bound.atoms()
    heads = [Concept(atom.words[-1]) for atom in parts]

    def possible(values: tuple[bool, ...]) -> bool:
        shown = {head.key for head, value in zip(heads, values, strict=True) if value and head.key in columns}
        return len({columns[key] for key in shown}) == len(shown)

    answers = {
        values: bound.evaluate({atom.name: value for atom, value in zip(parts, values, strict=True)})
        for values in filter(possible, product((False, True), repeat=len(parts)))
    }
    return all(
        any(answers.get((*row[:at], not row[at], *row[at + 1 :]), answer) != answer for row, answer in answers.items())
        for at in range(len(parts))
    )


def _changes_a_photo(query: Expression, atom: Atom, truth: Labels, answer: np.ndarray) -> bool:
    def without(node: Expression, below: list[Expression | None]) -> Expression | None:
        kept = [part for part in below if part is not None]
        if node == atom or (below and not kept):
            return None
        return kept[0] if len(kept) == 1 and len(below) > 1 else node.with_operands(kept)

    rest = walk(query, without)
    return rest is None or bool((truth.truth(rest) == 1 - answer).any())


def by_metric(runs: Sequence[Mapping[str, float]], names: Sequence[str]) -> list[str]:
    return [spread([run[name] for run in runs], *((1, 3) if name == "ece" else ())) for name in names]
