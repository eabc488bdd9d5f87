"""Made-up scenes on `siglip2`: each object fills nine regions, and a made-up text tower knows each word's direction."""

import json

import numpy as np
import torch

from visualgebra import Index, Labels
from visualgebra.backbones import text
from visualgebra.backbones.colours import BINS
from visualgebra.index.regions import pack
from visualgebra.scorers import shipped
from visualgebra.scorers.words import vectors as words

OBJECTS = ("car", "bus", "dog", "cat")
COLOURS = ("red", "blue", "old")
_CORNERS = ((0, 0), (0, 4), (4, 0), (4, 4))


def direction(word):
    vector = np.random.default_rng(list(word.encode())).normal(size=768)
    return vector / np.linalg.norm(vector)


def tower(fingerprint, texts):
    filler = {"a", "photo", "of", "with", "in", "it", "the", "background"}
    named = ([word for word in each.lower().replace(".", "").split() if word not in filler] for each in texts)
    return np.array([sum(map(direction, each)) / len(each) ** 0.5 for each in named], np.float32)


def use_tower(monkeypatch, tower=tower):
    monkeypatch.setattr(text, "embed_text", tower)
    monkeypatch.setattr(words, "everyday", lambda fingerprint: torch.zeros(768))
    # The package's own vectors and weights belong to the real tower.
    monkeypatch.setattr(words, "stored_vectors", lambda fingerprint: {})
    monkeypatch.setattr(shipped, "shipped_file", lambda fingerprint: None)


def scenes(count, seed, folder, *, objects=OBJECTS, looks=direction, noise=0.02):
    """An index with regions, and its truth with boxes. `looks` gives how a word really shows."""
    rng = np.random.default_rng(seed)
    regions = rng.normal(0, noise, (count, 7, 7, 768))
    ids, boxes = [f"{seed}-{number}.jpg" for number in range(count)], []
    for number in range(count):
        for corner, kind in zip(rng.permutation(4)[:2], rng.integers(len(objects), size=2), strict=True):
            (top, left), colour = _CORNERS[corner], str(rng.choice(COLOURS))
            regions[number, top : top + 3, left : left + 3] += 0.3 * looks(objects[kind]) + 0.25 * looks(colour)
            box = {"image_id": number, "category_id": int(kind), "bbox": [left, top, 3, 3]}
            boxes.append({"id": len(boxes), **box, "attributes": {"colour": colour}})
    coco = {
        "images": [{"id": at, "file_name": name, "width": 7, "height": 7} for at, name in enumerate(ids)],
        "categories": [{"id": at, "name": name} for at, name in enumerate(objects)],
        "annotations": boxes,
    }
    (path := folder / f"scenes-{seed}.json").write_text(json.dumps(coco))
    regions = regions.reshape(count, 49, 768)
    return Index.from_embeddings(4 * regions.mean(1), ids, backbone="siglip2", regions=regions), Labels.read(path)


def object_scenes(count, seed, folder, *, shift=0.0):
    """An index of objects, and its truth. Each of a photo's three has one region. A `shift` moves their boxes."""
    rng = np.random.default_rng(seed)
    regions, objectness = rng.normal(0, 0.012, (count, 31, 768)), np.full((count, 31), 0.05)
    corners = np.array([[x, y, x + 1, y + 1] for y in range(6) for x in range(6)][:31]) / 6
    ids, rows = [f"{seed}-{number}.jpg" for number in range(count)], []
    for number, name in enumerate(ids):
        for place in rng.permutation(22)[:3]:
            kind, colour = (str(rng.choice(each)) for each in (OBJECTS, COLOURS))
            regions[number, place] += 0.45 * direction(kind) + 0.25 * direction(colour)
            objectness[number, place] = 0.8
            rows.append([name, 6, 6, kind, *6 * corners[place]])
    objectness[:, 22:] = 0
    (path := folder / f"objects-{seed}.csv").write_text(
        "file,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    )
    boxes = np.tile((corners + shift).clip(0, 1), (count, 1, 1))
    columns = {"vectors": 8 * regions.mean(1), "boxes": boxes, "objectness": objectness}
    columns = {name: each.astype(np.float16) for name, each in columns.items()}
    columns |= {"regions": pack(regions), "colours": np.zeros((count, 31, len(BINS)), np.uint8)}
    fingerprint = Index.from_embeddings(columns["vectors"], ids, backbone="siglip2").fingerprint
    return Index._of_columns(columns, ids, fingerprint), Labels.read(path)


def misleading_scenes(count, seed, folder):
    """Scenes in which a cat is often taken for a dog, and blue for red."""
    looks = {word: 0.8 * direction(word) for word in OBJECTS} | {word: direction(word) for word in COLOURS}
    looks["cat"] += 0.76 * direction("dog")
    looks["blue"] = 0.5 * direction("blue") + 1.1 * direction("red")
    return scenes(count, seed, folder, looks=looks.get, noise=0.01)
