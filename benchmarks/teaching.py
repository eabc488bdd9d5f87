"""What answers in the app are worth, and how soon each shows in the ranking, on the 3,000 scenes.

Accuracy: one query at a time, from words alone, with questions about the 2,000 photos of labels.json and scores on
the 1,000 of truth.json. Time: the app's own calls, from an answer (written to disk) to the new top 100.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, say, table

from visualgebra import Algebra, Index, Labels
from visualgebra.common.metrics import average_precision
from visualgebra.web.api import results, teaching
from visualgebra.web.pictures import key_of
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.options import Options, Task
from visualgebra.workspace.places import Places
from visualgebra.workspace.workspace import Workspace

CHECKPOINTS = (0, 10, 30, 100)
Question = tuple[str, str]
Chooser = Callable[[Algebra, str, Labels | None, dict[Question, float]], list[Question]]


def lesson(start: Algebra, pool: Index, oracle: Labels, query: str, choose: Chooser) -> Iterator[Algebra]:
    """The model at each checkpoint, as the teach view would have it."""
    algebra, labels, answers = start, None, dict[Question, float]()
    truths = {name: dict(zip(oracle.ids, oracle.truth(f'"{name}"'), strict=True)) for name in concepts(start, query)}
    while True:
        if len(answers) in CHECKPOINTS:
            yield algebra
        if len(answers) >= CHECKPOINTS[-1]:
            return
        asked = choose(algebra, query, labels, answers)
        answers |= {(image, name): truths[name][image] for image, name in asked}
        rows = [(image, name, int(value)) for (image, name), value in answers.items()]
        labels = Labels.from_frame(pd.DataFrame(rows, columns=["id", "concept", "value"]))
        algebra = algebra.update(pool, labels, {name for _, name in asked})


def concepts(algebra: Algebra, query: str) -> list[str]:
    return [atom.name for atom in algebra.vocabulary.bind(query).atoms()]


def accuracy(index: Index, labels: Labels, truth: Labels, queries: list[str]) -> None:
    pool, test, rng = index.select(labels.ids), index.select(truth.ids), np.random.default_rng(0)
    start = Algebra(composer=None).fit(pool)

    def suggested(algebra: Algebra, query: str, given: Labels | None, _: object) -> list[Question]:
        wanted = algebra.suggest(pool, query, labels=given, k=teaching.QUESTIONS)
        return list(zip(wanted["id"], wanted["concept"], strict=True))[: teaching.QUESTIONS]

    def at_random(algebra: Algebra, query: str, _: object, answers: dict[Question, float]) -> list[Question]:
        left = [(image, name) for image in pool.ids for name in concepts(start, query) if (image, name) not in answers]
        count = min(each for each in CHECKPOINTS if each > len(answers)) - len(answers)
        return [left[at] for at in rng.choice(len(left), count, replace=False)]

    scores = {}
    for name, choose in (("suggest", suggested), ("random", at_random)):
        scores[name] = 100 * np.array(
            [
                [
                    average_precision(truth.truth(query), algebra.compile(query).decision_function(test))
                    for algebra in lesson(start, pool, labels, query, choose)
                ]
                for query in queries
            ]
        )
        say(name, scores[name].mean(0).round(1))

    def change(values: np.ndarray) -> str:
        return f"{values.mean():+.1f} ± {values.std(ddof=1) / np.sqrt(len(values)):.1f}"

    rows = [
        [name, f"{each[:, 0].mean():.1f}", *(f"{at.mean():.1f} ({change(at - each[:, 0])})" for at in each.T[1:])]
        for name, each in scores.items()
    ]
    rows.append(["suggest less random", "", *map(change, (scores["suggest"] - scores["random"]).T[1:])])
    title = f"Mean AP of {len(queries)} queries after so many answers (the change, ± its standard error)"
    table(title, ["questions", *map(str, CHECKPOINTS)], rows)


def timed(work: Callable[..., object], *given: object) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    start = time.perf_counter(), time.process_time()
    work(*given)
    return time.perf_counter() - start[0], time.process_time() - start[1]


def top_100(bench: Workbench, query: str) -> None:
    ranking = results.search(bench, query)["id"]
    results.page(bench, ranking, ranking, [], 0, 100)


def click(bench: Workbench, query: str, image: str, concept: str, value: bool) -> None:
    teaching.answer(bench, key_of(image), concept, value, "grid")
    top_100(bench, query)


def speed(folder: Path, index: Index, labels: Labels, truth: Labels, queries: list[str]) -> None:
    fitted = Algebra()
    fit = timed(fitted.fit, index, labels)
    rows = [["a full `fit` on the 2,000 labelled photos", f"{fit[0]:.1f} s", f"{fit[1]:.1f} s", ""]]
    for name, given in (("words alone", None), ("2,000 labelled photos", labels)):
        with tempfile.TemporaryDirectory() as scratch:
            places = Places(*(Path(scratch, each) for each in ("home", "answers", "queries", "out")))
            workspace = Workspace(Options(folder, index=index.path), given, Task("teach"), places)
            if given is not None:
                workspace.algebra = fitted
            bench = Workbench(workspace)
            bench.loader.start()
            bench.loader.wait()
            times = []
            for number, query in enumerate(queries):
                top_100(bench, query)
                for turn, concept in enumerate(concepts(workspace.algebra, query)):
                    row = 10 * number + turn
                    value = bool(truth.truth(f'"{concept}"')[row])
                    times.append(timed(click, bench, query, truth.ids[row], concept, value))
        (clock, cpu), slow = np.median(times, 0), np.quantile(times, 0.9, axis=0)
        cells = [f"{1000 * median:.0f} ms ({1000 * most:.0f})" for median, most in zip((clock, cpu), slow, strict=True)]
        rows.append([f"an answer, with {name}", *cells, f"{fit[1] / cpu:.0f}×"])
    title = f"From an answer to the new top 100: the median of {len(times)} (and the 90th percentile)"
    table(title, ["", "clock", "CPU", "faster than `fit`, by CPU"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--queries", type=int, default=25, help="how many, spread evenly over queries.txt")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--index", type=Path, help="where the scenes' siglip2 index is kept (default: the cache)")
    options = parser.parse_args()
    folder = options.data / "scenes"
    index = Index.build(folder / "photos", backbone="siglip2", path=options.index, progress=True)
    labels, truth = (Labels.read(folder / name).align(index.ids)[0] for name in ("labels.json", "truth.json"))
    queries = (folder / "queries.txt").read_text(encoding="utf-8").splitlines()
    count = 3 if options.quick else options.queries
    queries = queries[:: len(queries) // count][:count]
    if options.only != "speed":
        accuracy(index, labels, truth, queries)
    if options.only != "accuracy":
        speed(folder / "photos", index, labels, truth, queries[:10])


if __name__ == "__main__":
    main()
