"""Queries on a detector's boxes: their accuracy beside a filter at a threshold, and their speed beside Polars.

    python benchmarks/detections.py speed
    python benchmarks/detections.py accuracy --data ../shared --detections detr-voc.json

The second takes any detector's output for data/voc, with the classes under COCO's or VOC's names.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra import Detections, Labels, LimitError
from visualgebra.labels.possible_worlds import MAX_TRIED

os.environ["POLARS_MAX_THREADS"] = "1"
LEAST = 10  # positive images, and negative ones, for a query to count
POWERS = (1, 2, 4, 8, 16)  # of the scores, which temper an overconfident detector
THRESHOLDS = np.r_[np.arange(0.05, 0.96, 0.05), 0.97, 0.98, 0.99, 0.995]


def seconds(function: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def filtered(detections: Detections, threshold: float) -> Detections:
    """Return the boxes that reach a threshold, as certain objects."""
    kept = detections.boxes.keep(detections.boxes.scores >= threshold)
    return Detections(detections.ids, replace(kept, scores=np.ones(len(kept), np.float32)))


def table(images: int) -> Any:
    """Return ten boxes for each image, in 20 classes. Three in ten are people, and one in ten is a car."""
    import polars as pl

    rng, count = np.random.default_rng(0), 10 * images
    names = ["person", "car", *(f"thing{number}" for number in range(18))]
    classes = rng.choice(20, count, p=[0.3, 0.1, *[0.6 / 18] * 18]).astype(np.uint8)
    columns = {
        "image": pl.Series(np.repeat(np.arange(images, dtype=np.uint32), 10)),
        "class": pl.Series(names, dtype=pl.Enum(names)).gather(classes),
        "score": rng.random(count, np.float32),
    }
    for low, high in (("xmin", "xmax"), ("ymin", "ymax")):
        columns[low] = 0.6 * rng.random(count, np.float32)
        columns[high] = columns[low] + 0.01 + 0.39 * rng.random(count, np.float32)
    return pl.DataFrame(columns)


def speed(images: int) -> None:
    import polars as pl

    frame = table(images)
    loading, detections = seconds(lambda: Detections.from_frame(frame), 1)
    print(f"{detections}: from_frame takes {loading:.2f} s\n\n| query | ours, exact | Polars at 0.5 |\n|---|---|---|")
    is_small = (pl.col("xmax") - pl.col("xmin")) * (pl.col("ymax") - pl.col("ymin")) < 0.01
    found = {}
    for noun in ("car", "person"):
        query = f"count(person) >= 2 AND {noun}[area < 0.01]"
        plan = (
            frame.lazy()
            .filter(pl.col("score") >= 0.5, pl.col("class").is_in(["person", noun]))
            .select("image", person=pl.col("class") == "person", small=(pl.col("class") == noun) & is_small)
            .set_sorted("image")
            .group_by("image")
            .agg(pl.col("person").sum(), pl.col("small").any())
            .filter(pl.col("person") >= 2, pl.col("small"))
        )
        (ours, _), (theirs, matches) = seconds(lambda q=query: detections.probability(q)), seconds(plan.collect)
        print(f"| `{query}` | {ours:.2f} s | {theirs:.2f} s |")
        found[query] = len(matches)
    print(f"\npeak memory, with the frame: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
    certain = filtered(detections, 0.5)
    for query, matches in found.items():
        print(f"at 0.5, {query} matches {certain.probability(query).sum():,.0f} images, and in Polars {matches:,}")
    crowded = Detections.from_frame(frame[:100_000].with_columns(image=0))
    start = time.process_time()
    try:
        crowded.probability("person[overlaps car]")
    except LimitError as error:
        print(f"refused in {time.process_time() - start:.3f} s: {error}")


def families(names: list[str]) -> dict[str, list[str]]:
    pairs = list(permutations(names, 2))
    return {
        "nouns": names,
        "counts": [f"count({name}) {test}" for name in names for test in ("= 1", "= 2", ">= 2", ">= 3")],
        "sides": [f"{a} {side} {b}" for a, b in pairs for side in ("left of", "above")],
        "conditions": [
            f"{name}[{test}]" for name in names for test in ("area < 0.02", "area > 0.3", "overlaps person")
        ],
        "Booleans": [
            form.format(a, b)
            for a, b in pairs
            for form in ("{} AND {}", "{} AND NOT {}", "count({}) = 1 AND {}", "({} XOR {}) AND NOT car")
        ],
    }


def accuracy(data: Path, path: Path) -> None:
    from sklearn.metrics import average_precision_score

    labels, detections = Labels.read(data / "data/voc/truth.json"), Detections.read(path)
    labels = labels.select(detections.ids)
    names = [f'"{name}"' for name in labels.boxes.names if detections.vocabulary.find(name)]
    filters = [filtered(detections, threshold) for threshold in THRESHOLDS]
    boxes = detections.boxes
    tempered = [Detections(detections.ids, replace(boxes, scores=boxes.scores**power)) for power in POWERS]
    print(f"{detections}; {len(names)} of the {len(labels.boxes.names)} labelled classes\n")
    print("| queries | how many | exact | exact (power) | filter (threshold) | sweep |\n|---|---|---|---|---|---|")
    for family, queries in families(names).items():
        rows = []
        for query in queries:
            # Two nouns that never meet would make `a AND NOT b` the plain `a`.
            nouns = [f'"{word}"' for word in query.split('"')[1::2]]
            if len(nouns) > 1 and np.nansum(labels.truth(" AND ".join(nouns))) < LEAST:
                continue
            truth = labels.truth(query)
            if min((truth == 1).sum(), (truth == 0).sum()) >= LEAST:
                passes = [each.probability(query).to_numpy() for each in filters]
                scores = [np.mean(passes, 0), *passes, *(each.probability(query).to_numpy() for each in tempered)]
                rows.append([average_precision_score(truth[truth >= 0], each[truth >= 0]) for each in scores])
        (swept,), by_threshold, by_power = np.split(100 * np.mean(rows, 0), [1, 1 + len(THRESHOLDS)])
        best = (
            f"{ap.max():.1f} ({of[ap.argmax()]:.3g})" for ap, of in ((by_power, POWERS), (by_threshold, THRESHOLDS))
        )
        print(f"| {family} | {len(rows)} | {by_power[0]:.1f} | {' | '.join(best)} | {swept:.1f} |")
    gap(detections)


def gap(detections: Detections, draws: int = 10_000, at_once: int = 1_000) -> None:
    """Compare with the share of randomly drawn worlds in which a query holds, where too many boxes are shared."""
    print("\n| query | images | mean gap | largest | mean noise of the draws |\n|---|---|---|---|---|")
    boxes, rng = detections.boxes, np.random.default_rng(0)
    for query, shared in {
        "person[overlaps person]": ["person"],
        "count(car[NOT near person]) = 1": ["person"],
        "person left of car AND NOT person right of car": ["person", "car"],
        "person above car AND count(person) <= 3": ["person"],
    }.items():
        named = [name for name in ("person", "car") if name in query]
        is_named, is_shared = (np.isin(boxes.classes, list(map(boxes.names.index, each))) for each in (named, shared))
        wanted = np.bincount(boxes.rows[is_shared], minlength=len(detections)) > MAX_TRIED
        own, drawn = boxes.keep(is_named & wanted[boxes.rows]), np.zeros(len(detections))
        for _ in range(draws // at_once):
            worlds, real = np.nonzero(rng.random((at_once, len(own)), np.float32) < own.scores)
            rows, ones = worlds * len(detections) + own.rows[real], np.ones(len(real), np.float32)
            certain = Detections(detections.ids * at_once, replace(own.take(real), rows=rows, scores=ones))
            drawn += certain.probability(query).to_numpy().reshape(at_once, -1).sum(0) / draws
        gaps = abs(detections.probability(query).to_numpy() - drawn)[wanted]
        noise = np.sqrt(2 / np.pi * (drawn * (1 - drawn)).clip(min=0) / draws)[wanted].mean()
        print(f"| `{query}` | {len(gaps)} | {gaps.mean():.4f} | {gaps.max():.3f} | {noise:.4f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "accuracy"])
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--detections", type=Path)
    arguments = parser.parse_args()
    if arguments.part == "speed":
        speed(arguments.images)
    else:
        accuracy(arguments.data, arguments.detections)
