"""Speed at a million images, each figure beside a peer in the same run and with the same number of threads."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import ROLES, arguments, run_measured, say, seconds, table
from PIL import Image
from speed_embedding import embedding, large_photos, new_word, renaming
from speed_fitting import classes, fitting
from speed_regions import regions
from speed_tagging import tagging

from visualgebra import Algebra, Composer, Concept, Index, Labels
from visualgebra.storage.atomic import rows_writer

WIDTH, CONCEPTS = 512, 12
Row = list[str]
PIPELINE = """
import sys, time
from visualgebra import Algebra, Index, Labels
start = time.perf_counter()
index = Index.read(sys.argv[1] + "/vectors.npy", to=sys.argv[1] + "/index")
algebra = Algebra(adapter=False).fit(index, Labels.read(sys.argv[1] + "/labels.csv"))
algebra.compile("c0 AND (c1 OR c2) AND NOT c3").search(index, k=100)
print(time.perf_counter() - start)
algebra.save(sys.argv[1] + "/model")
"""


def generate(folder: Path, rows: int) -> Path:
    """Vectors with ids, and noisy labels for one in a hundred."""
    folder.mkdir()
    generator = torch.Generator().manual_seed(0)
    blocks = (torch.randn(10_000, WIDTH, generator=generator).half().numpy() for _ in range(rows // 10_000))
    with (folder / "vectors.npy").open("wb") as file:
        rows_writer(blocks, (rows, WIDTH), np.float16)(file)
    ids = [f"{number % 1000:03}/{number:08}.jpg" for number in range(rows)]
    (folder / "ids.txt").write_text("\n".join(ids))
    signal = np.load(folder / "vectors.npy", mmap_mode="r")[: rows // 100, :CONCEPTS]
    truth = signal + np.random.default_rng(0).normal(0, 0.5, signal.shape) > 0.7
    pd.DataFrame(truth.astype(int), index=pd.Index(ids[: len(truth)], name="image")).add_prefix("c").to_csv(
        folder / "labels.csv"
    )
    return folder


def interleaved(ours: Callable[[], object], theirs: Callable[[], object], repeats: int) -> tuple[float, float]:
    """Median times, taken in turn so that a busy moment falls on both."""
    return tuple(np.median([(seconds(ours), seconds(theirs)) for _ in range(repeats)], axis=0))


def fresh_queries(names: list[str], pattern: str) -> Iterator[str]:
    rng = np.random.default_rng(0)
    while True:
        yield pattern.format(*rng.permutation(names))


def million(options: Namespace, scratch: Path) -> Iterator[Row]:
    import faiss

    sizes = (20_000, 200_000) if options.quick else (100_000, 1_000_000)
    (small, small_memory), (large, large_memory) = (
        run_measured(PIPELINE, generate(scratch / str(rows), rows)) for rows in sizes
    )
    yield [
        f"import, fit and search: time at {sizes[1]:,} / at {sizes[0]:,} rows",
        f"{float(large) / float(small):.1f}×",
        f"{float(large):.0f} s and {float(small):.0f} s",
    ]
    yield [
        "the same: memory, mapped files aside",
        f"{large_memory - small_memory:+.0f} MB",
        f"{large_memory:.0f} and {small_memory:.0f} MB",
    ]

    index, algebra = (Index.open(scratch / str(sizes[1]) / "index"), Algebra.load(scratch / str(sizes[1]) / "model"))
    faiss.omp_set_num_threads(torch.get_num_threads())
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(np.asarray(index.embeddings, np.float32))
    vector = np.random.default_rng(0).normal(size=(1, WIDTH)).astype(np.float32)
    algebra.decision_function(index, algebra.concepts_)  # fills the columns
    for pattern in ("{} OR {} OR {} OR {}", "{} AND {} OR {} AND NOT {}", "{} AND ({} OR {}) AND NOT {}"):
        queries = fresh_queries(algebra.concepts_, pattern)
        ours, theirs = interleaved(
            lambda new=queries: algebra.compile(next(new)).search(index, k=100), lambda: flat.search(vector, 100), 21
        )
        yield [
            f"a new query `{pattern.format(*'abcd')}` on cached columns, text to top 100: FAISS / ours",
            f"{theirs / ours:.1f}×",
            f"{1000 * theirs:.0f} and {1000 * ours:.1f} ms",
        ]
    plane = algebra.compile(next(queries), method="neural")
    ours, theirs = interleaved(lambda: plane.search(index, k=100), lambda: flat.search(vector, 100), 11)
    yield [
        "one hyperplane on the stored vectors: FAISS / ours",
        f"{theirs / ours:.2f}×",
        f"{1000 * theirs:.0f} and {1000 * ours:.0f} ms",
    ]
    memory = torch.ones(index.embeddings.nbytes // 4)
    bandwidth = index.embeddings.nbytes / seconds(memory.sum, 7)
    yield [
        "the same: share of memory bandwidth",
        f"{index.embeddings.nbytes / ours / bandwidth:.0%}",
        f"of {bandwidth / 1e9:.1f} GB/s, summing as many bytes",
    ]


def plain_top(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, *, either: bool) -> np.ndarray:
    """What anyone would write on four columns of logits: `a OR b OR c OR d`, or `a AND (b OR c) AND NOT d`."""
    a, b, c, d = (1 / (1 + np.exp(-column)) for column in (a, b, c, d))
    scores = 1 - (1 - a) * (1 - b) * (1 - c) * (1 - d) if either else a * (b + c - b * c) * (1 - d)
    top = np.argpartition(-scores, 100)[:100]
    return top[np.argsort(-scores[top])]


def adapter(options: Namespace, scratch: Path) -> Iterator[Row]:
    """A new query on cached columns, where the model has an adapter. NumPy is handed its columns in memory."""
    import faiss

    folder = generate(scratch / "rows", 200_000 if options.quick else 1_000_000)
    index = Index.read(folder / "vectors.npy", to=folder / "index")
    algebra = Algebra(adapter=True).fit(index, Labels.read(folder / "labels.csv"), validation=0.1)
    filling = seconds(lambda: algebra.compile("c0").search(index))
    logits = algebra.decision_function(index, algebra.concepts_)
    columns = dict(zip(algebra.concepts_, np.ascontiguousarray(logits.T, np.float32), strict=True))
    faiss.omp_set_num_threads(torch.get_num_threads())
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(np.asarray(index.embeddings, np.float32))
    searching = seconds(lambda: flat.search(np.ones((1, WIDTH), np.float32), 100), 5)
    rng = np.random.default_rng(0)
    for pattern in ("{} AND ({} OR {}) AND NOT {}", "{} OR {} OR {} OR {}"):
        times, shared = [], []
        for names in (rng.permutation(algebra.concepts_)[:4] for _ in range(31)):
            start = time.perf_counter()
            found = algebra.compile(pattern.format(*names)).search(index, k=100)
            middle = time.perf_counter()
            top = plain_top(*(columns[name] for name in names), either="AND" not in pattern)
            times.append((middle - start, time.perf_counter() - middle))
            shared.append(len({index.ids[row] for row in top} & set(found.ids)))
        ours, theirs = np.median(times, axis=0)
        yield [
            f"a new query `{pattern.format(*'abcd')}` with an adapter, text to top 100: NumPy, FAISS / ours",
            f"{theirs / ours:.2f}×, {searching / ours:.0f}×",
            f"{1000 * theirs:.1f}, {1000 * searching:.0f} and {1000 * ours:.1f} ms; "
            f"NumPy has {np.median(shared):.0f} of our 100; the first query took {filling:.0f} s",
        ]


def compiling(options: Namespace, scratch: Path) -> Iterator[Row]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    folder = options.data / "cub"
    rows = np.array(json.loads((folder / "split-and.json").read_text())["train_rows"])
    labels, vectors = Labels.read(folder / "labels.csv").take(rows), np.load(folder / "resnet18.npy")[rows]
    labels = Labels(labels.ids, [entry for entry in labels.entries if len(entry.positives) > 2500])
    algebra = Algebra(composer=Composer(steps=50)).fit(Index.from_embeddings(vectors, labels.ids), labels)
    x = StandardScaler().fit_transform(vectors.astype(np.float32))
    queries = fresh_queries([str(Concept(name)) for name in labels.concepts], "({} OR {}) AND ({} OR {}) AND NOT {}")
    training = np.median(
        [seconds(lambda q=query: LogisticRegression(C=0.003).fit(x, labels.truth(q))) for query in islice(queries, 7)]
    )
    for method in ("exact", "neural"):
        ours = seconds(lambda method=method: algebra.compile(next(queries), method=method), 101)
        yield [
            f"a new five-concept query on CUB: training scikit-learn's logistic regression / compiling `{method}`",
            f"{training / ours:.0f}×",
            f"{1000 * training:.0f} and {1000 * ours:.2f} ms",
        ]


def indexing(options: Namespace, scratch: Path) -> Iterator[Row]:
    """With a backbone of no weights, so that the figure is the pipeline's own."""
    script = "import sys, torch, visualgebra as v; v.Index.build(sys.argv[1], backbone=torch.nn.AdaptiveAvgPool2d(16))"
    photo, peaks = Image.open(next((options.data / "shoes" / "photos").iterdir())), []
    for count, size in ((200, photo.size), (5000, photo.size), (200, (4000, 3000))):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        photo.resize(size).save(folder / "0.jpg")
        for number in range(1, count):
            # Each ends differently, as copies of one photo would be embedded once.
            (folder / f"{number}.jpg").write_bytes((folder / "0.jpg").read_bytes() + str(number).encode())
        os.environ["VISUALGEBRA_CACHE"] = str(folder / ".cache")
        peaks.append(run_measured(script, folder)[1])
    for what, peak in zip(("5,000 small photos", "200 of 12 megapixels"), peaks[1:], strict=True):
        yield [
            f"peak memory of indexing {what} / 200 small",
            f"{peak / peaks[0]:.2f}×",
            f"{peak:.0f} and {peaks[0]:.0f} MB",
        ]


def command(options: Namespace, scratch: Path) -> Iterator[Row]:
    folder = options.data / "shoes"
    roles = [text for role, column in ROLES.items() for text in (f"--{role}", column)]
    search = [
        "-m",
        "visualgebra",
        "search",
        folder / "photos",
        "leather boots AND (zipper OR buckle) AND NOT ankle",
        "--labels",
        folder / "labels.csv",
        *roles,
    ]

    def run(words: list[object]) -> None:
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)

    search += ["--index", options.index] if options.index else ["--backbone", "dinov2-small"]
    run(search)
    ours, theirs = interleaved(lambda: run(search), lambda: run(["-c", "import torch"]), 7)
    yield [
        "a repeated `search` command on the shoes / `import torch`",
        f"{ours / theirs:.2f}×",
        f"{ours:.2f} and {theirs:.2f} s",
    ]


def main() -> None:
    parts = {
        part.__name__: part
        for part in (
            million,
            adapter,
            regions,
            tagging,
            fitting,
            classes,
            compiling,
            embedding,
            large_photos,
            renaming,
            new_word,
            indexing,
            command,
        )
    }
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=list(parts), action="append")
    parser.add_argument("--index", type=Path, help="an index of the shoes, to spare embedding them")
    parser.add_argument("--scenes-index", type=Path, help="the same for the scenes, with siglip2")
    options = parser.parse_args()
    rows = []
    for name in options.only or parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["VISUALGEBRA_CACHE"] = scratch
            for row in parts[name](options, Path(scratch)):
                say(*row)
                rows.append(row)
    table(f"With {torch.get_num_threads()} threads", ["what", "result", "measured"], rows)


if __name__ == "__main__":
    main()
