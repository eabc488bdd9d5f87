"""Run the CUDA tests, then embedding, the object head, searches over objects and fits, on a GPU and on the CPU.

It needs no network and no data: the backbones have random weights, and the pictures are drawn. So it shows speed and
agreement, and nothing of accuracy.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import say, seconds, table

from visualgebra import Algebra, Index, Labels
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.object_head import LAYERS
from visualgebra.errors import VisualgebraWarning

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from random_weights import OBJECT_QUERIES, random_weights, scenes  # noqa: E402

PICTURES, ROWS, LABELLED = 32, 20_000, 5_000
WIDTH, CONCEPTS = 768, 12
Work = Callable[[], np.ndarray]  # gives a row of numbers for each image. Fetching them waits for the device
Tasks = Iterator[tuple[str, Callable[[str], Work]]]  # each has a function from a device to its work there


def embedding(index: Index) -> Tasks:
    pixels = np.stack([resolve("siglip2").preprocessing.read(index.folder / name) for name in index.ids])
    for name in ("resnet18", "dinov2-small", "siglip2"):
        yield (
            f"{name}: vectors of {PICTURES} pictures",
            lambda on, name=name: partial(resolve(name).embedder(on), pixels),
        )

    backbone = resolve("siglip2")
    finder = backbone.region_network(backbone.network()).requires_grad_(False)
    normalised = backbone.preprocessing(torch.from_numpy(pixels))
    tokens = finder.network.tokens(normalised, LAYERS)

    def head(device: str) -> Work:
        there, inputs = copy.deepcopy(finder).to(device), (tokens.to(device), normalised.to(device))

        def work() -> np.ndarray:
            found = there.from_tokens(*inputs)
            weights = found["objectness"][..., None]  # so that the order of the objects does not count
            sums = [(weights * found[name]).sum(1) for name in ("boxes", "regions", "colours")]
            return torch.cat(sums, 1).cpu().numpy()

        return work

    yield f"the object head: boxes, vectors and colours of {PICTURES} pictures", head


def searching(drawn: Index) -> Tasks:
    rows = np.arange(ROWS) % len(drawn)
    columns, ids = {name: each[rows] for name, each in drawn.columns.items()}, list(map(str, range(ROWS)))
    index = Index(drawn.embeddings[rows], ids, drawn.fingerprint, regions=drawn.regions[rows], columns=columns)

    def search(query: str, device: str) -> Work:
        return partial(Algebra(composer=None, device=device).fit(index).compile(query).decision_function, index)

    for kind, query in OBJECT_QUERIES.items():
        yield f"{kind}, `{query}`: logits of {ROWS:,} images", partial(search, query)


def fitting(drawn: Index, boxes: Labels) -> Tasks:
    rng = np.random.default_rng(0)
    index = Index.from_embeddings(rng.standard_normal((LABELLED, WIDTH), np.float32), map(str, range(LABELLED)))
    truth = index.embeddings[:, :CONCEPTS] + rng.normal(0, 0.5, (LABELLED, CONCEPTS)) > 0.7
    tags = Labels.from_frame(pd.DataFrame(truth.astype(int)).add_prefix("c").assign(image=index.ids))

    def fit(index: Index, labels: Labels, queries: list[str], device: str) -> Work:
        return lambda: Algebra(composer=None, device=device).fit(index, labels).decision_function(index, queries)

    yield f"a fit of {CONCEPTS} tags on {LABELLED:,} images: logits", partial(fit, index, tags, ["c0", "c1 AND NOT c2"])
    yield f"a fit of boxes on {PICTURES} pictures: logits", partial(fit, drawn, boxes, [*OBJECT_QUERIES.values()])


def compared(prepare: Callable[[str], Work], device: str) -> list[str]:
    """Return the times of a second run on the CPU and on the device, their ratio, and how far their numbers differ."""
    (cpu, wanted), (ours, found) = (
        (seconds(work), result) for work in map(prepare, ("cpu", device)) for result in [work()]
    )
    spread = np.ptp(wanted, axis=0).max()
    return [f"{cpu:.3f}", f"{ours:.3f}", f"{cpu / ours:.1f}×", f"{np.abs(found - wanted).max():.1e}", f"{spread:.2g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="'cpu' checks the script itself, and runs no tests")
    name = device = parser.parse_args().device
    status, rows = 0, []
    if device.startswith("cuda"):
        if not torch.cuda.is_available():
            raise SystemExit("there is no CUDA device")
        name = torch.cuda.get_device_name(device)
        status = subprocess.run([sys.executable, "-m", "pytest", "tests/test_cuda.py"], cwd=ROOT).returncode
    warnings.simplefilter("ignore", VisualgebraWarning)
    warnings.filterwarnings("error", "the CPU is used")  # or the CPU would be timed in the card's place
    with tempfile.TemporaryDirectory() as scratch, random_weights(Path(scratch)):
        os.environ.update(VISUALGEBRA_DATA=f"{scratch}/data", VISUALGEBRA_COLUMNS_MB="0")  # every search scans
        boxes = scenes(Path(scratch, "drawn"), PICTURES)
        drawn = Index.build(Path(scratch, "drawn", "photos"), device=device)
        for tasks in (embedding(drawn), searching(drawn), fitting(drawn, boxes)):
            for what, prepare in tasks:
                rows.append([what, *compared(prepare, device)])
                say(*rows[-1])
    header = ["what", "CPU, s", f"{name}, s", "speed", "largest gap", "widest range over the images"]
    table(f"With {torch.get_num_threads()} CPU threads", header, rows)
    if status:
        raise SystemExit("the CUDA tests failed")


if __name__ == "__main__":
    main()
