"""Time and peak memory of reading labels, at 100,000 and 1,000,000 rows, beside pandas' bare read of the file.

A large COCO file is read beside `json.load`: for the first time, and then from the cache.
"""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import run_measured, table

READ = """
import sys, time
{setup}
start = time.process_time()
kept = {call}
print(time.process_time() - start)
"""
OURS = READ.format(setup="from visualgebra import Labels", call="Labels.read(sys.argv[1]).concepts")
PANDAS = READ.format(setup="import pandas", call="pandas.read_csv(sys.argv[1], dtype=str)")
JSON = READ.format(setup="import json", call="json.load(open(sys.argv[1]))")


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


def write_coco(path: Path, images: int = 118_000, boxes: int = 860_000) -> None:
    """Write as many images and boxes as COCO's training set has, with short outlines."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(images, size=boxes), rng.integers(80, size=boxes), (230 * rng.random((boxes, 4))).round(2)
    content = {
        "images": [{"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480} for n in range(images)],
        "categories": [{"id": n, "name": f"thing{n}"} for n in range(80)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": kind, "bbox": box, "segmentation": [2 * box]}
            | {"area": 702.1057, "iscrowd": 0}
            for n, (image, kind, box) in enumerate(zip(*(each.tolist() for each in drawn), strict=True))
        ],
    }
    path.write_text(json.dumps(content))


def coco() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["VISUALGEBRA_CACHE"] = scratch
        write_coco(path := Path(scratch) / "instances.json")
        runs = {"json.load": JSON, "the first read": OURS, "later reads": OURS}
        measured = {name: run_measured(script, path) for name, script in runs.items()}
        rows = [[name, f"{float(seconds):.1f}", f"{memory:.0f}"] for name, (seconds, memory) in measured.items()]
        table(f"A COCO file of {path.stat().st_size / 1e6:.0f} MB", ["", "CPU seconds", "peak MB"], rows)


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
    coco()
