"""How soon an answer shows in the app, on the 3,000 scenes.

Each time runs from an answer to the new top 100, through the app's own calls without HTTP: the write to disk, the
refit, the ranking of every photo, and the reading of the query. The earlier answers are true ones, about photos and
nouns that are drawn at random.
"""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from common import arguments, photo_index, say, table

from visualgebra import Algebra, Concept, Index, Labels
from visualgebra.index.contents import Contents
from visualgebra.labels.readers.answers import Answer, answer_rows, header_row
from visualgebra.web.api import queries, results, teaching
from visualgebra.web.pictures import key_of
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.options import Options
from visualgebra.workspace.places import Places
from visualgebra.workspace.snapshot import Snapshot
from visualgebra.workspace.workspace import Workspace

QUERIES = ("chair", "dog AND NOT person", "car OR bus", "cup AND dining table", "red car")
CLICKS = 4  # for each query


def timed(work: Callable[..., object], *given: object) -> tuple[float, float]:
    """Return the seconds that a call takes: by the clock, and of CPU."""
    start = time.perf_counter(), time.process_time()
    work(*given)
    return time.perf_counter() - start[0], time.process_time() - start[1]


def earlier_answers(index: Index, labels: Labels, count: int) -> list[Answer]:
    contents, names = Contents(index), labels.concepts
    truths = [labels.truth(Concept(name)) == 1 for name in names]
    held = [contents.of(contents.rows[image]) for image in labels.ids]
    drawn = np.random.default_rng(0).choice(len(labels) * len(names), count, replace=False)
    return [
        Answer(0, labels.ids[row], names[at], bool(truths[at][row]), "grid", content=held[row])
        for row, at in (divmod(int(each), len(names)) for each in drawn)
    ]


def top_100(bench: Workbench, query: str) -> list[dict]:
    ranking, parts = results.search(bench, query)["id"], queries.read(bench, query)["parts"]
    return results.page(bench, ranking, ranking, [part["name"] for part in parts], 0, 100)["items"]


def click(bench: Workbench, query: str, key: str, concept: str, value: bool) -> None:
    teaching.answer(bench, key, concept, value, "grid")
    top_100(bench, query)


def session(index: Index, algebra: Algebra, labels: Labels | None, answers: Sequence[Answer]) -> np.ndarray:
    """Return the times of some answers about each query's first part, on photos near the top."""
    with tempfile.TemporaryDirectory() as scratch:
        places = Places(*(Path(scratch, each) for each in ("home", "answers.csv", "queries.txt", "out")))
        places.answers.write_bytes(header_row() + answer_rows(answers))
        workspace = Workspace(Options(Path(str(index.path))), labels, places=places)
        workspace.snapshot = Snapshot(workspace.index, algebra, labels)
        bench, times = Workbench(workspace), []
        bench.loader.start()
        bench.loader.wait()
        for query in QUERIES:
            part = queries.read(bench, query)["parts"][0]["name"]
            for turn, item in enumerate(top_100(bench, query)[-CLICKS:]):
                value = not item["answers"].get(part, turn % 2)
                times.append(timed(click, bench, query, key_of(item["name"]), part, value))
        return np.array(times)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that holds scenes-siglip2 (default: build it)")
    options = parser.parse_args()
    index = photo_index(options.data / "scenes", "siglip2", options.indexes)
    labels = Labels.read(options.data / "scenes" / "labels.json").align(index.ids)[0]
    words, fitted, rows = Algebra().fit(index), Algebra(composer=None), []
    cases = [("nothing", words, None, 0), ("50,000 earlier answers", words, None, 50_000)]
    if not options.quick:
        fit = timed(fitted.fit, index, labels)
        rows.append(["a whole `fit` on the 2,000 labelled photos", *(f"{1000 * each:,.0f}" for each in fit)])
        cases.insert(1, ("2,000 labelled photos", fitted, labels, 0))
    for name, algebra, given, count in cases:
        times = 1000 * session(index, algebra, given, earlier_answers(index, labels, count))
        usual, slow = np.quantile(times, [0.5, 0.9], axis=0)
        rows.append([f"an answer, beside {name}", *map("{:.0f} ({:.0f})".format, usual, slow)])
        say(*rows[-1])
    title = f"Milliseconds to the new top 100: the median of {len(times)} answers (and the 90th percentile)"
    table(title, ["", "clock", "CPU"], rows)


if __name__ == "__main__":
    main()
