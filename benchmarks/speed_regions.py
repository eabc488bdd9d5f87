"""The rows of `speed.py` about scanning regions."""

import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from common import seconds

from visualgebra import Algebra, Index
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.colours import BINS
from visualgebra.backbones.regions import OBJECTS, WINDOWS
from visualgebra.errors import VisualgebraWarning
from visualgebra.index.regions import pack, unpack
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.words.vectors import directions

PACKED, REGIONS, WIDTH = 500, OBJECTS + WINDOWS, 768
REST = 0.5  # seconds, until another library's idle threads have stopped spinning
WORDS = ("dog", "kite", "bench", "lamp", "bridge", "fence", "helmet", "towel", "clock", "piano")


def generate(count: int, folder: Path) -> Index:
    """Packing is slow, so a few images are packed, and the others are those with their values in another order."""
    vectors = np.random.default_rng(0).normal(0, WIDTH**-0.5, (PACKED, REGIONS, WIDTH))
    records, whole = np.tile(pack(vectors), count // PACKED), np.empty((count, WIDTH), np.float16)
    for shift, start in enumerate(range(0, count, PACKED)):
        records["levels"][start : start + PACKED] = np.roll(records["levels"][:PACKED], shift, 2)
        whole[start : start + PACKED] = np.roll(vectors[:, 0], shift, 1)
    ids = [f"{number:06}.jpg" for number in range(count)]
    shares = np.random.default_rng(1).random((count, REGIONS, 5), np.float32).astype(np.float16)
    columns = {"boxes": (shares[..., :4] + np.float16([0, 0, 1, 1])) / 2, "objectness": shares[..., 4]}
    columns["colours"] = np.full((count, REGIONS, len(BINS)), 28, np.uint8)
    Index(whole, ids, resolve("siglip2").fingerprint, regions=records, columns=columns).save(folder)
    return Index.open(folder)


def with_faiss(records: np.ndarray, queries: np.ndarray) -> tuple[list[list[float]], np.ndarray, np.ndarray]:
    """Each query's seconds on one thread and on as many as ours, and its 100 best regions' scores and rows."""
    import faiss

    flat, times = faiss.IndexFlatIP(WIDTH), []
    for part in np.array_split(records, len(records) // PACKED):
        flat.add(unpack(part).reshape(-1, WIDTH))
    for threads in (1, torch.get_num_threads()):
        faiss.omp_set_num_threads(threads)
        time.sleep(REST)
        times.append([seconds(lambda query=query: flat.search(query[None], 100)) for query in queries])
    scores, found = flat.search(queries, 100)
    return times, scores, found // REGIONS


def regions(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each word is new to the cache of scores. Its text is embedded beforehand, for both sides.

    All the regions would take 10 GB in float32. So FAISS holds a tenth of them at a time, and its times are added.
    One of our searches follows each tenth, so that a busy moment falls on both.
    """
    index = generate(20_000 if options.quick else 100_000, scratch / "index")
    queries = directions(index.fingerprint, WORDS).numpy()
    algebra, size = Algebra(composer=None, pretrained=False).fit(index), len(index) // len(WORDS)
    found, times, parts = [], [], []
    warnings.filterwarnings("ignore", "no image seems to show", VisualgebraWarning)
    for word, start in zip(WORDS, range(0, len(index), size), strict=True):
        took, scores, rows = with_faiss(index.regions[start : start + size], queries)
        parts.append((took, scores, start + rows))
        time.sleep(REST)
        times.append(seconds(lambda word=word: found.append(algebra.compile(word).search(index, k=100))))
    took, scores, rows = zip(*parts, strict=True)
    ours, (alone, theirs) = np.median(times), np.median(np.sum(took, 0), 1)
    best = np.take_along_axis(np.hstack(rows), np.argsort(-np.hstack(scores))[:, :100], 1)
    shared = [len({index.ids[row] for row in top} & set(each.ids)) for top, each in zip(best, found, strict=True)]
    yield [
        f"a new word over {len(index):,} images with regions, top 100: FAISS / ours",
        f"{theirs / ours:.1f}×",
        f"{theirs:.2f} and {ours:.2f} s; our first word {times[0]:.2f} s; FAISS on one thread {alone:.2f} s; "
        f"its best regions are in {np.median(shared):.0f} of our 100",
    ]
    bandwidth = index.regions.nbytes / seconds(torch.ones(index.regions.nbytes // 4).sum, 7)
    yield [
        "the same: share of memory bandwidth",
        f"{index.regions.nbytes / ours / bandwidth:.0%}",
        f"of {bandwidth / 1e9:.1f} GB/s, summing as many bytes",
    ]
    yield from _operators(index)


def _operators(index: Index) -> Iterator[list[str]]:
    """Each query is about nouns that are new to the cache. The first of each kind is left out, as it warms up."""
    shipped, bare = (Algebra(composer=None, pretrained=flag).fit(index) for flag in (True, False))
    patterns = ["{0}", "{0}", "red {0}", "close-up {0}", "count({0}) >= 2", "{0} left of {1}"]
    nouns, times = iter(noun for noun in NOUNS if noun not in WORDS), np.empty((6, len(patterns)))
    for run, at in np.ndindex(times.shape):
        query, algebra = patterns[at].format(next(nouns), next(nouns)), shipped if at else bare
        times[run, at] = seconds(lambda query=query, algebra=algebra: algebra.compile(query).search(index, k=100))
    word, *others = np.median(times[1:], 0)
    for pattern, took in zip(patterns[1:], others, strict=True):
        yield [
            f"`{pattern.format('dog', 'car')}` / a word with `--no-pretrained`",
            f"{took / word:.2f}×",
            f"{took:.2f} s",
        ]
