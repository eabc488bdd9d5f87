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

IMAGES, DISTINCT = 100_000, 200
FAISS_IMAGES = 10_000  # all of them would take 15 GB in float32, so its time is scaled up from these
WORDS = ("dog", "kite", "bench")


def regions(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each word is new to the cache of scores. Its text is embedded beforehand, for both sides."""
    import faiss

    vectors = np.random.default_rng(0).normal(0, 768**-0.5, (DISTINCT, 49, 768))
    records, fingerprint = np.tile(pack(vectors), IMAGES // DISTINCT), resolve("siglip2").fingerprint
    whole = np.tile(vectors[:, 0].astype(np.float16), (IMAGES // DISTINCT, 1))
    Index(whole, [f"{number:06}.jpg" for number in range(IMAGES)], fingerprint, regions=records).save(scratch / "index")
    index, flat = Index.open(scratch / "index"), faiss.IndexFlatIP(768)
    flat.add(np.tile(unpack(records[:DISTINCT]).reshape(-1, 768), (FAISS_IMAGES // DISTINCT, 1)))
    algebra, times = Algebra(composer=None).fit(index), []
    for word in WORDS:
        query = Word.of(fingerprint, word).vectors.numpy()
        ours = seconds(lambda word=word: algebra.compile(word).search(index, k=100))
        times.append((ours, seconds(lambda query=query: flat.search(query, 100)) * IMAGES / FAISS_IMAGES))
    ours, theirs = np.median(times, 0)
    block = torch.ones(records.nbytes // 4)
    bandwidth = records.nbytes / seconds(block.sum, 3)
    yield [
        f"a new word over {IMAGES:,} images with regions, top 100",
        f"{theirs / ours:.2f}× FAISS's speed",
        f"{ours:.2f} s against {theirs:.2f}; {records.nbytes / ours / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s",
    ]
