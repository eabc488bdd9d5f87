"""Colours, Boolean queries, counts, sides and boxes on PASCAL VOC, with no labels from the user.

Nothing was trained or chosen on these photos. `--detr FILE` adds a detector, and keeps its boxes in FILE.
"""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import arguments, mean_ap, photo_index, say, table
from PIL import Image
from scipy.special import expit

from visualgebra import Algebra, Concept, Detections, Expression, Index, Labels, Number, Phrase, Relation
from visualgebra.backbones.devices import CPU, fast_precision
from visualgebra.backbones.text import embed_text
from visualgebra.common.objects import ious
from visualgebra.language.nouns import concept_key

PLAIN = 600  # the first photos by name are a plain sample, and the rest all show cars
COLOURS = ("black", "white", "gray", "red", "blue", "yellow", "green")
DETR = "facebook/detr-resnet-50"
_DETR_SIDE = 512  # its own default is 800, but these photos have a short side of about 240
_POWERS = (1, 4, 16, 64)  # of its scores, which are too sure
_THRESHOLDS = (0.5, 0.7, 0.9, 0.95)
_LEAST = 5  # matches, for a query to be scored
BOXES, CARS = "best boxes that overlap their object by half", "seven colours of car"
Families = dict[str, list[Expression]]
_FORMS = (
    lambda a, b, c: a & b,
    lambda a, b, c: a & ~b,
    lambda a, b, c: a & (b | c),
    lambda a, b, c: a & ~(b | c),
    lambda a, b, c: (a | b) & ~c,
    lambda a, b, c: a & b & ~c,
)


def boolean_queries(truth: Labels, count: int = 200) -> list[Expression]:
    """Return seeded queries of two or three nouns, each of which changes the answer for some photo."""
    shown = {Concept(name): truth.truth(Concept(name)) == 1 for name in sorted(truth.concepts)}
    found: dict[bytes, Expression] = {}
    for form in _FORMS:
        for nouns in permutations(shown, 3):
            answer, query = form(*map(shown.get, nouns)), form(*nouns)
            others = [
                form(*(np.full(len(truth), value) if each == noun else shown[each] for each in nouns))
                for noun in query.atoms()
                for value in (False, True)
            ]
            if answer.sum() >= _LEAST and all((other != answer).any() for other in others):
                found.setdefault(answer.tobytes(), query)
    queries = list(found.values())
    return [queries[at] for at in np.random.default_rng(0).permutation(len(queries))[:count]]


def families(truth: Labels) -> Families:
    """Return the queries of each kind that have enough matches."""
    nouns = sorted(truth.concepts)
    asked = {
        "nouns": list(map(Concept, nouns)),
        "Boolean queries": boolean_queries(truth),
        "two or more": [Number(noun) >= 2 for noun in nouns],
        "exactly two": [Number(noun) == 2 for noun in nouns],
        "left of": [Relation("left of")(*pair) for pair in permutations(nouns, 2)],
        "close-up": [Phrase("close-up", noun) for noun in nouns],
    }
    return {
        name: [each for each in queries if np.nansum(truth.truth(each)) >= _LEAST] for name, queries in asked.items()
    }


def car_colours(folder: Path) -> tuple[list[str], np.ndarray]:
    """Return the photos of cars, and whether each has a car of each colour. NaN is for one that may have."""
    cars = pd.read_csv(folder / "cars.csv")
    is_large = (cars.x1 - cars.x0) * (cars.y1 - cars.y0) > 0.05
    is_open = ((cars.colour == "mixed") | (cars.colour == "unclear") & is_large).groupby(cars.image).any()
    shown = np.stack([(cars.colour == colour).groupby(cars.image).any() for colour in COLOURS], 1)
    return list(is_open.index), np.where(shown, 1, np.where(is_open.to_numpy()[:, None], np.nan, 0))


def overlaps_by_half(truth: Labels, best_boxes: Callable[[str, list[str]], Sequence[Sequence[float] | None]]) -> float:
    """Return how often the best box for a noun that a photo shows has an IoU over 0.5 with such an object."""
    hits = []
    for noun in truth.concepts:
        own, rows = truth.box_truth(noun) == 1, np.flatnonzero(truth.truth(Concept(noun)) == 1)
        for row, box in zip(rows, best_boxes(noun, [truth.ids[row] for row in rows]), strict=True):
            if box is not None:
                hits.append(ious(np.array([box]), truth.boxes.corners[own & (truth.boxes.rows == row)]).max() > 0.5)
    return float(np.mean(hits))


def scored(truth: Labels, asked: Families, probabilities: Callable[[list[Expression]], np.ndarray]) -> dict[str, float]:
    found = {}
    for name, queries in asked.items():
        answers, chances = np.stack([truth.truth(each) for each in queries], 1), probabilities(queries)
        found[f"{len(queries)} of {name}"] = mean_ap(answers, chances)
        if name == "exactly two":
            found["photos of exactly two that pass 0.5"] = (chances[answers == 1] > 0.5).mean()
    return found


def ours(algebra: Algebra, index: Index, truth: Labels, asked: Families, folder: Path) -> dict[str, float]:
    def best_boxes(noun: str, ids: list[str]) -> list[Sequence[float] | None]:
        results = algebra.compile(Concept(noun)).search(index.select(ids), k=len(ids))
        by_id = {name: next(iter(boxes.values()), None) for name, boxes in zip(results.ids, results.boxes, strict=True)}
        return [by_id[name] for name in ids]

    plain, (ids, answers) = index.select(truth.ids), car_colours(folder)
    found = scored(truth, asked, lambda queries: expit(algebra.decision_function(plain, queries).astype(np.float64)))
    logits = algebra.decision_function(index.select(ids), [Phrase(colour, "car") for colour in COLOURS])
    say(
        "by colour:", {name: round(100 * mean_ap(answers[:, [at]], logits[:, [at]])) for at, name in enumerate(COLOURS)}
    )
    return found | {BOXES: overlaps_by_half(truth, best_boxes), CARS: mean_ap(answers, logits)}


def sentence(index: Index, folder: Path) -> dict[str, float]:
    ids, answers = car_colours(folder)
    texts = embed_text(index.fingerprint, [f"a photo of a {colour} car." for colour in COLOURS])
    return {CARS: mean_ap(answers, index.select(ids).embeddings @ texts.T)}


@torch.inference_mode()
def run_detr(folder: Path, ids: Sequence[str], path: Path) -> None:
    """Write DETR's boxes as a COCO file with scores, and with the CPU time that a photo took."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    processor = AutoImageProcessor.from_pretrained(DETR, size={"shortest_edge": _DETR_SIDE, "longest_edge": 1333})
    model = AutoModelForObjectDetection.from_pretrained(DETR).eval().to(memory_format=torch.channels_last)
    images, boxes, start = [], [], time.process_time()
    for at, name in enumerate(ids):
        photo = Image.open(folder / "photos" / name).convert("RGB")
        with torch.autocast("cpu", torch.bfloat16, enabled=fast_precision(CPU) == torch.bfloat16):
            states = model.model(**processor(photo, return_tensors="pt")).last_hidden_state[0].float()
        scores, classes = model.class_labels_classifier(states).softmax(1)[:, :-1].max(1)
        middles, sizes = (model.bbox_predictor(states).sigmoid() * torch.tensor(2 * photo.size)).chunk(2, 1)
        images.append({"id": at, "file_name": name, "width": photo.width, "height": photo.height})
        for score, kind, box in zip(
            scores.tolist(), classes.tolist(), torch.cat([middles - sizes / 2, sizes], 1).tolist(), strict=True
        ):
            if score > 0.01:
                boxes.append({"id": len(boxes), "image_id": at, "category_id": kind, "bbox": box, "score": score})
    categories = [{"id": at, "name": name} for at, name in model.config.id2label.items() if name != "N/A"]
    info = {"seconds_per_photo": (time.process_time() - start) / len(ids)}
    path.write_text(json.dumps({"info": info, "images": images, "categories": categories, "annotations": boxes}))


def detr(path: Path, truth: Labels, asked: Families) -> dict[str, dict[str, float]]:
    """Score a filter and the exact probabilities, at the threshold or power that is best for each row here."""
    coco, names = json.loads(path.read_bytes()), {concept_key(name): name for name in truth.concepts}
    say("DETR's CPU seconds for a photo:", round(coco["info"]["seconds_per_photo"], 2))
    categories = [each | {"name": names.get(concept_key(each["name"]), each["name"])} for each in coco["categories"]]

    def of(boxes: list[dict]) -> tuple[Detections, dict[str, float]]:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, "boxes.json")).write_text(
                json.dumps(coco | {"categories": categories, "annotations": boxes})
            )
            found = Detections.read(file)
        return found, scored(
            truth, asked, lambda queries: np.stack([found.probability(q)[truth.ids] for q in queries], 1)
        )

    def best_boxes(noun: str, ids: list[str]) -> list[Sequence[float] | None]:
        boxes = detections.boxes
        order = np.argsort(boxes.scores)
        own = order[boxes.classes[order] == boxes.names.index(noun)]
        best = {detections.ids[row]: corners for row, corners in zip(boxes.rows[own], boxes.corners[own], strict=True)}
        return [best.get(name) for name in ids]

    runs = [of([each | {"score": each["score"] ** power} for each in coco["annotations"]]) for power in _POWERS]
    detections, exact = runs[0][0], pd.DataFrame([run[1] for run in runs]).max().to_dict()
    filters = [
        of([each | {"score": 0.999} for each in coco["annotations"] if each["score"] > least])[1]
        for least in _THRESHOLDS
    ]
    boxes = {BOXES: overlaps_by_half(truth, best_boxes)}
    return {"DETR and a filter": pd.DataFrame(filters).max().to_dict() | boxes, "DETR as `Detections`": exact | boxes}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--indexes", type=Path, help="a folder that keeps the indexes")
    parser.add_argument("--detr", type=Path, help="the file of DETR's boxes, which is made if it is missing")
    options = parser.parse_args()
    folder, truth = options.data / "voc", Labels.read(options.data / "voc" / "truth.json")
    index, truth = photo_index(folder, "siglip2", options.indexes), truth.select(sorted(truth.ids)[:PLAIN])
    asked, columns = families(truth), {}
    for name, pretrained in (("ours", True), ("`--no-pretrained`", False)):
        columns[name] = ours(Algebra(composer=None, pretrained=pretrained).fit(index), index, truth, asked, folder)
    columns["the sentence"] = sentence(index, folder)
    if options.detr:
        if not options.detr.exists():
            run_detr(folder, truth.ids, options.detr)
        columns |= detr(options.detr, truth, asked)
    rows = [
        [row, *(f"{100 * each[row]:.1f}" if row in each else "" for each in columns.values())]
        for row in columns["ours"]
    ]
    table("PASCAL VOC: mean AP, or a share", ["", *columns], rows)


if __name__ == "__main__":
    main()
