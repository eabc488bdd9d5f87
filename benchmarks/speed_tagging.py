"""The row of `speed.py` about facts in `tag`."""

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from visualgebra import Algebra, Index, Labels

CONCEPTS, RULES, WIDTH = 20, 200, 128


def tagging(options: Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each rule has three concepts, and then also a price of its own."""
    for missing in (0, 0.05):
        yield _timed(20_000 if options.quick else 100_000, missing)


def _timed(count: int, missing: float) -> list[str]:
    rng = np.random.default_rng(0)
    vectors, ids = rng.normal(size=(count, WIDTH)), [f"{number:06}.jpg" for number in range(count)]
    frame = pd.DataFrame(
        {"image": ids, "price": np.where(rng.random(count) < missing, np.nan, rng.random(count) * 200)}
    )
    for at in range(CONCEPTS):
        frame[f"c{at}"] = np.where(np.arange(count) < 1000, vectors[:, at] > 0, np.nan)
    index = Index.from_embeddings(vectors, ids)
    algebra = Algebra(composer=None, adapter=False).fit(index, Labels.from_frame(frame))
    plain = ["c{} AND (c{} OR NOT c{})".format(*rng.choice(CONCEPTS, 3, replace=False)) for _ in range(RULES)]
    priced = [f"{rule} AND price < {at + 1}" for at, rule in enumerate(plain)]
    times = np.empty((3, 2))
    for run, side in np.ndindex(times.shape):
        start = time.process_time()
        algebra.tag(index, {f"rule {at}": rule for at, rule in enumerate((plain, priced)[side])})
        times[run, side] = time.process_time() - start
    without, with_facts = np.median(times, 0)
    return [
        f"`tag` with {RULES} rules on {count:,} rows, {missing:.0%} of prices missing: with a fact in each / without",
        f"{with_facts / without:.2f}×",
        f"{with_facts:.1f} and {without:.1f} s of CPU time",
    ]
