"""The rows of `speed.py` about scanning regions."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from common import seconds

from visualgebra import Algebra, Index
from visualgebra.backbones.backbone import resolve
from visualgebra.index.regions import pack, unpack
from visualgebra.models.words import Word

PACKED, SHARD, REGIONS, WIDTH = 500, 10_000, 49, 768
WORDS = ("dog", "kite", "bench", "lamp", "bridge")


def generate(count: int, folder: Path) -> Index:
    """Packing is slow, so a few images are packed, and the others are those with their values in another order."""
    vectors = np.random.default_rng(0).normal(0, WIDTH**-0.5, (PACKED, REGIONS, WIDTH))
    records, whole = np.tile(pack(vectors), count // PACKED), np.empty((count, WIDTH), np.float16)
    for shift, start in enumerate(range(0, count, PACKED)):
        records["levels"][start : start + PACKED] = np.roll(records["levels"][:PACKED], shift, 2)
        whole[start : start + PACKED] = np.roll(vectors[:, 0], shift, 1)
    ids = [f"{number:06}.jpg" for number in range(count)]
    Index(whole, ids, resolve("siglip2").fingerprint, regions=records).save(folder)
    return Index.open(folder)


def with_faiss(index: Index, queries: np.ndarray, threads: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds as threads × queries, and each query's 100 best regions' images.

    All the regions would take 15 GB in float32, so a shard at a time is held, and the times are added.
    """
    import faiss

    times, scores, images = np.zeros((len(threads), len(queries))), [], []
    for start in range(0, len(index), SHARD):
        flat = faiss.IndexFlatIP(WIDTH)
        for at in range(start, start + SHARD, PACKED):
            flat.add(unpack(index.regions[at : at + PACKED]).reshape(-1, WIDTH))
        found = flat.search(queries, 100)
        scores.append(found[0])
        images.append(start + found[1] // REGIONS)
        for row, count in zip(times, threads, strict=True):
            faiss.omp_set_num_threads(count)
            row += [seconds(lambda flat=flat, query=query: flat.search(query[None], 100)) for query in queries]
    faiss.omp_set_num_threads(threads[0])
    return times, np.take_along_axis(np.hstack(images), np.argsort(-np.hstack(scores))[:, :100], 1)


def regions(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each word is new to the cache of scores. Its text is embedded beforehand, for both sides."""
    index = generate(20_000 if options.quick else 100_000, scratch / "index")
    queries = np.stack([Word.of(index.fingerprint, word).vectors[0] for word in WORDS])
    algebra, found = Algebra(composer=None).fit(index), []
    times = [seconds(lambda word=word: found.append(algebra.compile(word).search(index, k=100))) for word in WORDS]
    peer, images = with_faiss(index, queries, [torch.get_num_threads(), 1])
    ours, (theirs, alone) = np.median(times), np.median(peer, 1)
    shared = [len({index.ids[row] for row in rows} & set(each.ids)) for rows, each in zip(images, found, strict=True)]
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
