"""Exporting queries: to a torch module, to ONNX and to vectors."""

from __future__ import annotations

import random
from functools import cache, partial
from pathlib import Path

import numpy as np

from jobs import inputs
from jobs.race import Cost, Race, Races, command, job, measure
from visualgebra import Algebra, Index
from visualgebra.backbones.backbone import resolve
from visualgebra.export.vectors import export

_ON_OBJECTS = ("{colour} {}", "count({}) >= {number}", "{} {relation} {}", "{}")


def object_book(size: int) -> dict[str, str]:
    """Return rules that have in turn a colour, a count, a relation and a noun, each with one more noun."""
    rng, book = random.Random(0), {}
    for at in range(size):
        *nouns, last = rng.sample(inputs.WORDS, 3)
        colour = rng.choice(["red", "blue", "white", "black", "green", "yellow"])
        words = {"colour": colour, "number": rng.choice([2, 3]), "relation": rng.choice(["left of", "above", "on"])}
        book[f"rule{at}"] = f"{_ON_OBJECTS[at % 4].format(*nouns, **words)} AND {rng.choice(['', 'NOT '])}{last}"
    return book


@cache
def exporting(size: int, *, on_objects: bool) -> Cost:
    index, book = inputs.photos(10), object_book(size) if on_objects else inputs.random_book(size)
    rules, file = inputs.write_book(inputs.folders.shared / "exported.txt", book), inputs.folders.shared / "rules.onnx"
    return measure(command("export", index.folder, "--index", index.path, "--queries", rules, "--onnx", file))


@job(5, "rules")
def onnx(size: int, _: Path) -> Races:
    for kind, on_objects in (("nouns", False), ("colours, counts and relations", True)):
        many, one = (exporting(count, on_objects=on_objects) for count in (size, 1))
        yield Race(f"`export --onnx`, rules of {kind}", many, "the first rule alone", one, aim=1.5, grows=1)


@job(2, "nouns")
def module(size: int, _: Path) -> Races:
    classifier = Algebra(composer=None).fit(inputs.scenes(1000)).compile(" OR ".join(inputs.WORDS[:size]))
    resolve("siglip2").network()
    ours = partial(classifier.to_module, "pixels")
    yield Race("`to_module`, from pixels", ours, "loading the backbone", resolve("siglip2").network, grows=1, repeats=3)


@job(20_000, "images")
def vectors(size: int, scratch: Path) -> Races:
    index = Index.from_embeddings(inputs.vectors(size), inputs.ids(size))
    classifier = inputs.fitted().compile("c0 AND NOT c1", method="neural")
    vector = np.append(classifier.coef_[0], classifier.intercept_)
    ours = partial(export, classifier.model, classifier.query, vector, lambda: index, scratch / "out", query_only=False)

    def plain() -> None:
        mean, scale = (each.numpy() for each in (classifier.model.encoder.mean, classifier.model.encoder.scale))
        np.save(scratch / "vectors.npy", (index.embeddings - mean) / scale)

    yield Race("`export --out`, without the start", ours, "standardising and saving in NumPy", plain)
