"""Made-up scenes on `siglip2`: each object fills nine regions, and a made-up text tower knows each word's direction."""

import json

import numpy as np
import torch

from visualgebra import Index, Labels
from visualgebra.backbones import text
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


def misleading_scenes(count, seed, folder):
    """Scenes in which a cat is often taken for a dog, and blue for red."""
    looks = {word: 0.8 * direction(word) for word in OBJECTS} | {word: direction(word) for word in COLOURS}
    looks["cat"] += 0.76 * direction("dog")
    looks["blue"] = 0.5 * direction("blue") + 1.1 * direction("red")
    return scenes(count, seed, folder, looks=looks.get, noise=0.01)
