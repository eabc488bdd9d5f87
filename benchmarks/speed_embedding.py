"""The rows of speed.py on embedding: beside a plain float32 loop, after a renaming, and for one new word."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from common import ROLES, mean_ap, seconds
from PIL import Image

from visualgebra import Algebra, Concept, Index, Labels
from visualgebra.backbones.backbone import resolve
from visualgebra.index.shards import as_columns

Row = list[str]
BATCH = 32
PHOTOS = 1000  # on a few hundred, chance alone moves the mean AP by a point


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def plain_loop(name: str) -> Callable[[Sequence[Path]], tuple[dict[str, np.ndarray], np.ndarray]]:
    """The loop that anyone would write, on the library's own float32 model. It gives the vectors and its times.

    The regions, which only the comparison of accuracy needs, are pooled after the clock has stopped.
    """
    from torchvision import transforms

    backbone = resolve(name)
    network = backbone.network()
    resize = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
    normalise = transforms.Normalize(backbone.preprocessing.mean, backbone.preprocessing.std)
    prepare = transforms.Compose([resize, transforms.ToTensor(), normalise])
    finder = backbone.region_network(network) if backbone.has_regions else None

    @torch.inference_mode()
    def embed(paths: Sequence[Path]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        start = clocks()
        vectors = network(pixels := torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths]))
        times = clocks() - start
        found = finder(pixels) if finder else {"embeddings": vectors}
        return as_columns({name: each.numpy() for name, each in found.items()}, [path.name for path in paths]), times

    return embed


def both_ways(name: str, paths: Sequence[Path], scratch: Path) -> tuple[Index, Index, np.ndarray]:
    """The plain loop's index, ours, and their times. They take turns, and loading is left out on both sides."""
    plain, backbone = plain_loop(name), resolve(name)
    ready = backbone.embedder("cpu", regions=backbone.has_regions)
    backbone.embedder = lambda device, regions: ready
    folder, parts, times = Path(tempfile.mkdtemp(dir=scratch)), [], np.zeros((2, 2))
    for at in range(0, len(paths), BATCH):
        vectors, taken = plain([Path(shutil.copy(path, folder)) for path in paths[at : at + BATCH]])
        start = clocks()
        ours = Index.build(folder, backbone=backbone, device="cpu")
        times += [taken, clocks() - start]
        parts.append(vectors)
    columns, ids = (
        {key: np.concatenate([each[key] for each in parts]) for key in parts[0]},
        [each.name for each in paths],
    )
    vectors, regions = columns.pop("vectors"), columns.pop("regions", None)
    return Index(vectors, ids, backbone.fingerprint, regions=regions, columns=columns), ours.select(ids), times


def accuracies(plain: Index, ours: Index, truth: Labels, listed: Path) -> tuple[float, float, str]:
    """The mean AP of one model, made from the float32 vectors, on those vectors and on ours."""
    truth = truth.align(plain.ids)[0]
    plain, ours = plain.select(truth.ids), ours.select(truth.ids)
    if plain.fingerprint.reads_text:
        queries = [line for line in listed.read_text().splitlines() if line]
        queries = [query for query in queries if np.nansum(truth.truth(query)) > 0]
        algebra = Algebra(composer=None).fit(plain)
        scores = [algebra.decision_function(index, queries) for index in (plain, ours)]
        what = f"{len(queries)} queries, no labels"
    else:
        queries = [
            Concept(term.qualified) for term in truth.vocabulary.terms if min(term.positives, term.negatives) >= 12
        ]
        scores = list(np.zeros((2, len(plain), len(queries))))
        for fold in range(4):
            test = np.arange(len(plain)) % 4 == fold
            algebra = Algebra(composer=None).fit(plain, truth.select(np.array(truth.ids)[~test].tolist()))
            for each, index in zip(scores, (plain, ours), strict=True):
                each[test] = algebra.decision_function(index, queries)[test]
        what = f"{len(queries)} concepts, four folds"
    answers = np.stack([truth.truth(query) for query in queries], 1)
    return 100 * mean_ap(answers, scores[0]), 100 * mean_ap(answers, scores[1]), what


def scene_photos(scenes: Path, count: int) -> list[Path]:
    return [scenes / "photos" / Path(name).name for name in sorted(Labels.read(scenes / "truth.json").ids)[:count]]


def speed_row(what: str, times: np.ndarray) -> Row:
    (wall, cpu), (theirs, ours) = times[0] / times[1], times[:, 1]
    return [
        f"{what}: plain float32 loop / ours",
        f"{wall:.2f}×",
        f"{cpu:.2f}× in CPU time, {theirs:.1f} and {ours:.1f} s",
    ]


def embedding(options: Namespace, scratch: Path) -> Iterator[Row]:
    """The shoes stand on plain white, which is the harder case for 8 bits."""
    truths = {
        "scenes": Labels.read(options.data / "scenes" / "truth.json"),
        "shoes": Labels.read(options.data / "shoes" / "truth.csv", **ROLES),
    }
    for name, data in (("dinov2-small", "scenes"), ("dinov2-small", "shoes"), ("siglip2", "scenes")):
        folder, ids = options.data / data, sorted(truths[data].ids)[: BATCH if options.quick else PHOTOS]
        plain, ours, times = both_ways(name, [folder / "photos" / Path(each).name for each in ids], scratch)
        yield speed_row(f"embedding {len(ours):,} {data} with {name}", times)
        if not options.quick:
            before, after, what = accuracies(plain, ours, truths[data], folder / "queries.txt")
            least = torch.cosine_similarity(*(torch.tensor(each.embeddings).float() for each in (plain, ours))).min()
            measured = f"{after:.1f} and {before:.1f}; {what}; least cosine {least:.4f}"
            yield ["the same: mean AP, ours - float32", f"{after - before:+.2f}", measured]
    plain, ours, times = both_ways("resnet18", scene_photos(options.data / "scenes", 4 * BATCH), scratch)
    yield speed_row(f"embedding {len(ours)} scenes with resnet18", times)


def large_photos(options: Namespace, scratch: Path) -> Iterator[Row]:
    paths = [scratch / f"{number}.jpg" for number in range(BATCH)]
    for path, scene in zip(paths, scene_photos(options.data / "scenes", BATCH), strict=True):
        Image.open(scene).convert("RGB").resize((4000, 3000), Image.Resampling.BICUBIC).save(path, quality=92)
    for name in ("resnet18", "dinov2-small"):
        yield speed_row(f"embedding 12-megapixel JPEGs with {name}", both_ways(name, paths, scratch)[2])


def renaming(options: Namespace, scratch: Path) -> Iterator[Row]:
    (folder := scratch / "photos").mkdir()
    for path in scene_photos(options.data / "scenes", 64):
        shutil.copy(path, folder)
    resolve("dinov2-small").network()  # so that importing libraries does not count towards the first time
    first = seconds(lambda: Index.build(folder, device="cpu"))
    again = seconds(lambda: Index.build(folder.rename(scratch / "renamed"), device="cpu"))
    yield ["indexing a renamed folder / the first time", f"{again / first:.4f}×", f"{again:.3f} and {first:.1f} s"]


def new_word(options: Namespace, scratch: Path) -> Iterator[Row]:
    def run(*words: object) -> np.ndarray:
        before, start = os.times(), time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
        return np.array([time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])])

    place = ["--index", options.scenes_index] if options.scenes_index else []
    search = ["-m", "visualgebra", "search", options.data / "scenes" / "photos", *place]
    run(*search, "dog AND frisbee")
    words = ("lamp", "fence", "helmet", "bridge", "towel")
    ours, theirs = np.median([(run(*search, f"dog AND {word}"), run("-c", "import torch")) for word in words], axis=0)
    wall, cpu = ours / theirs
    measured = f"{cpu:.2f}× in CPU time, {ours[1]:.2f} and {theirs[1]:.2f} s"
    yield ["a repeated `search` of the scenes with one new word / `import torch`", f"{wall:.2f}×", measured]
