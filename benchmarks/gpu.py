"""Run the CUDA tests, then time embedding, fitting and scanning on the GPU beside the CPU of the same machine."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import arguments, say, seconds, table

from visualgebra import Algebra, Index, Labels
from visualgebra.backbones.backbone import resolve

WIDTH, CONCEPTS = 768, 12
QUERY = "c0 AND (c1 OR c2) AND NOT c3"
Prepare = Callable[[str], Callable[[], object]]  # from a device to the work that is timed on it


def tasks(quick: bool) -> Iterator[tuple[str, Prepare]]:
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (2 if quick else 128, 224, 224, 3), dtype=np.uint8)
    for name in ("resnet18",) if quick else ("resnet18", "dinov2-small", "siglip2"):
        backbone = resolve(name)
        yield (
            f"embedding {len(pixels)} decoded images with {name}",
            lambda device, backbone=backbone: partial(backbone.embedder(device, regions=backbone.has_regions), pixels),
        )

    rows, labelled = (2_000, 200) if quick else (500_000, 10_000)
    index = Index.from_embeddings(rng.standard_normal((rows, WIDTH), np.float32), map(str, range(rows)))
    truth = index.embeddings[:labelled, :CONCEPTS] + rng.normal(0, 0.5, (labelled, CONCEPTS)) > 0.7
    labels = Labels.from_frame(pd.DataFrame(truth.astype(int)).add_prefix("c").assign(image=index.ids[:labelled]))

    def fit(device: str) -> Algebra:
        return Algebra(adapter=True, composer=None, device=device).fit(index, labels)

    yield f"fitting {CONCEPTS} concepts on {labelled:,} images, with the adapter", lambda device: partial(fit, device)
    yield f"scanning {rows:,} images, top 100", lambda device: partial(fit(device).compile(QUERY).search, index, k=100)


def timed(prepare: Prepare, device: str) -> float:
    work = prepare(device)

    def finished() -> None:
        work()
        if device.startswith("cuda"):
            torch.cuda.synchronize(device)

    finished()
    return seconds(finished, 3)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--device", default="cuda", help="'cpu' checks the script itself, and runs no tests")
    options = parser.parse_args()
    name = options.device
    if name.startswith("cuda"):
        if not torch.cuda.is_available():
            raise SystemExit("there is no CUDA device")
        if subprocess.run(
            [sys.executable, "-m", "pytest", "tests/test_cuda.py"], cwd=Path(__file__).parents[1]
        ).returncode:
            raise SystemExit("the CUDA tests failed")
        name = torch.cuda.get_device_name(name)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"VISUALGEBRA_CACHE": scratch, "VISUALGEBRA_COLUMNS_MB": "0"}  # every search scans
        for what, prepare in tasks(options.quick):
            cpu, ours = timed(prepare, "cpu"), timed(prepare, options.device)
            rows.append([what, f"{cpu / ours:.1f}×", f"{cpu:.3f} and {ours:.3f} s"])
            say(*rows[-1])
    table(f"{torch.get_num_threads()} CPU threads / {name}", ["what", "result", "measured"], rows)


if __name__ == "__main__":
    main()
