"""Time and peak memory of reading labels, at 100,000 and 1,000,000 rows, beside pandas' bare read of the file."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import run_measured, table

READ = """
import sys, time
{setup}
start = time.perf_counter()
kept = {call}
print(time.perf_counter() - start)
"""
OURS = READ.format(setup="from visualgebra import Labels", call="Labels.read(sys.argv[1]).concepts")
PANDAS = READ.format(setup="import pandas", call="pandas.read_csv(sys.argv[1], dtype=str)")


def layouts(rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    ids = np.array([f"photos/{number % 1000:03}/{number:08}.jpg" for number in range(rows)], object)
    words = np.array([f"word{number}" for number in range(60)], object)
    wide = {
        "kind": rng.choice(words[:10], rows),
        "tags": rng.choice(words[10:], rows) + ";" + rng.choice(words[10:], rows),
        **{f"flag{number}": rng.choice(["0", "1", ""], rows) for number in range(6)},
    }
    long = {"concept": np.resize(words[:5], rows), "value": rng.integers(2, size=rows)}
    tags = np.resize([f"tag{number}" for number in range(20_000)], rows)
    return {
        "wide": pd.DataFrame({"image": ids, **wide}),
        "id, concept, value": pd.DataFrame({"id": ids[np.arange(rows) // 5], **long}),
        "id, concept, value; 20,000 concepts": pd.DataFrame({"id": ids[np.arange(rows) // 5], **long, "concept": tags}),
    }


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "labels.csv"
        for count in (100_000, 1_000_000):
            for name, frame in layouts(count).items():
                frame.to_csv(path, index=False)
                (ours, memory), (theirs, their_memory) = run_measured(OURS, path), run_measured(PANDAS, path)
                ratios = f"{float(ours) / float(theirs):.1f}×", f"{memory / their_memory:.1f}×"
                rows.append([name, f"{count:,}", f"{float(ours):.2f}", f"{memory:.0f}", *ratios])
    table(
        "Reading labels",
        ["layout", "rows", "seconds", "peak MB", "time / pandas", "memory / pandas"],
        sorted(rows, key=lambda row: row[0]),
    )


if __name__ == "__main__":
    main()
