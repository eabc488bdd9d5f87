"""The seeded inputs that several jobs share. Nothing is embedded but the scenes, once: larger folders repeat them."""

from __future__ import annotations

import json
import pkgutil
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import chain, islice, repeat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import photo_index

import visualgebra
from jobs.race import Cost, Python, measure
from visualgebra import Algebra, Index, Labels
from visualgebra.backbones.images import list_images
from visualgebra.language.nouns import NOUNS
from visualgebra.storage.checksums import file_digest

WIDTH, CONCEPTS = 512, [f"c{number}" for number in range(12)]
WORDS = [noun for noun in NOUNS if " " not in noun]
folders = SimpleNamespace()  # `data`, `indexes`, and `shared`, which lasts as long as the run


def prepare(data: Path, indexes: Path, shared: Path) -> None:
    """Say where things are, and import the whole package, so that no job in Python is timed with an import."""
    vars(folders).update(data=data, indexes=indexes, shared=shared)
    for module in pkgutil.walk_packages(visualgebra.__path__, "visualgebra."):
        if module.name != "visualgebra.__main__":
            with suppress(ImportError):  # of an extra
                import_module(module.name)
    visualgebra.read_query("two red cars without peple")  # loads the grammar and the dictionary
    visualgebra.parse("a")


@cache
def importing(modules: str) -> Cost:
    """Return what it costs to start Python and import some modules."""
    return measure(Python("-c", f"import {modules}"), repeats=3)


def queries(pattern: str, names: Sequence[str]) -> Iterator[str]:
    """Return a pattern again and again, with other names for its `{}`. None comes twice until all have come."""
    rng = random.Random(pattern)
    drawn = chain.from_iterable(rng.sample(list(names), len(names)) for _ in repeat(None))
    return (pattern.format(*islice(drawn, pattern.count("{"))) for _ in repeat(None))


def random_query(rng: random.Random, clauses: int, names: Sequence[str] = WORDS) -> str:
    """Return an AND of some clauses, each an OR of one to three names, of which a third are negated."""
    groups = (rng.sample(list(names), rng.choice([1, 1, 2, 3])) for _ in range(clauses))
    return " AND ".join(f"({' OR '.join(rng.choice(['', '', 'NOT ']) + name for name in each)})" for each in groups)


def random_book(size: int, seed: int = 0, names: Sequence[str] = WORDS) -> dict[str, str]:
    """Return rules of two to four clauses. Every fifth builds on another, and every twentieth rewords one."""
    rng, book = random.Random(seed), dict[str, str]()
    for number in range(size):
        query = random_query(rng, rng.randint(2, 4), names)
        if number % 20 == 19:
            query = f"NOT NOT ({rng.choice(list(book.values()))})"
        elif number % 5 == 3:
            query = f"rule{rng.randrange(number)} {rng.choice(['AND', 'OR'])} ({query})"
        book[f"rule{number}"] = query
    return book


def write_book(path: Path, book: dict[str, str]) -> Path:
    path.write_text("".join(f"{name}: {query}\n" for name, query in book.items()))
    return path


def ids(count: int) -> list[str]:
    return [f"{number // 1000:03}/{number:08}.jpg" for number in range(count)]


def vectors(count: int) -> np.ndarray:
    """Return normal vectors in half precision. Each block after the first is the first with its columns turned."""
    block = np.random.default_rng(0).standard_normal((min(count, 20_000), WIDTH), np.float32).astype(np.float16)
    return np.concatenate([np.roll(block, turn, 1) for turn in range(-(-count // len(block)))])[:count]


def tags(embeddings: np.ndarray) -> pd.DataFrame:
    """Return noisy labels of the `CONCEPTS` for some of the `vectors`. Each is true of about a quarter."""
    signal = embeddings[:, : len(CONCEPTS)]
    truth = signal + np.random.default_rng(0).normal(0, 0.5, signal.shape) > 0.7
    return pd.DataFrame(truth.astype(int), columns=CONCEPTS).assign(image=ids(len(truth)))


@cache
def fitted(*, adapter: bool = False) -> Algebra:
    """Return an algebra of the `CONCEPTS`, from 2,000 of the `vectors`."""
    embeddings = vectors(2000)
    index, labels = Index.from_embeddings(embeddings, ids(2000)), Labels.from_frame(tags(embeddings))
    return Algebra(adapter=adapter).fit(index, labels, validation=0.2)


@cache
def _real() -> tuple[Index, dict]:
    """Return the scenes' index, with the labelled photos first, and those labels."""
    index = photo_index(folders.data / "scenes", "siglip2", folders.indexes)
    coco = json.loads((folders.data / "scenes" / "labels.json").read_text())
    labelled = [Path(image["file_name"]).name for image in coco["images"]]
    return index.select([*labelled, *sorted({*index.ids} - {*labelled})]), coco


def _tiled(count: int) -> Index:
    """Return the scenes, over and over. A little noise on each repeat keeps it from counting as a copy."""
    real = _real()[0]
    rows = np.arange(count) % len(real)
    embeddings = real.embeddings[rows]
    repeats = embeddings[len(real) :]
    repeats[:, :16] += np.random.default_rng(0).normal(0, 0.01, (len(repeats), 16))
    columns = {name: column[rows] for name, column in real.columns.items()}
    return Index(embeddings, ids(count), real.fingerprint, regions=real.regions[rows], columns=columns)


@cache
def scenes(count: int) -> Index:
    """Return a stored index of everyday photos with `siglip2`, and with no files."""
    _tiled(count).save(path := folders.shared / f"scenes-{count}")
    return Index.open(path)


def write_photos(folder: Path, count: int, path: Path) -> Index:
    """Fill a folder with photos, and store in `path` the index that `Index.build` would make. Others there stay."""
    real, index = _real()[0], _tiled(count)
    for number, name in enumerate(index.ids):
        if not (file := folder / name).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            content = (folders.data / "scenes" / "photos" / real.ids[number % len(real)]).read_bytes()
            file.write_bytes(content + name.encode())  # so that no two files are the same
    stamps = list_images(folder).files
    index.folder, index.stamps = folder.resolve(), np.array([stamps[name] for name in index.ids])
    index.digests = np.array([file_digest(folder / name) for name in index.ids], "S32")
    index.save(path)
    return Index.build(folder, path=path)


@cache
def photos(count: int) -> Index:
    """Return the index of a folder of everyday photos, which no job may change. It has a `folder` and a `path`."""
    return write_photos(folders.shared / f"photos-{count}", count, folders.shared / f"photos-{count}-index")


@cache
def boxes_file(count: int) -> Path:
    """Return a COCO file for the first photos of `scenes` and `photos`: at most 2,000."""
    coco = _real()[1]
    images = [image | {"file_name": name} for image, name in zip(coco["images"][:count], ids(count), strict=True)]
    kept = {image["id"] for image in images}
    annotations = [each for each in coco["annotations"] if each["image_id"] in kept]
    path = folders.shared / f"boxes-{count}.json"
    path.write_text(json.dumps(coco | {"images": images, "annotations": annotations}))
    return path


@cache
def tags_file(count: int) -> Path:
    """Return a CSV file of what `boxes_file` says, without the boxes: a column of 1 and 0 for each noun that occurs."""
    coco = json.loads(boxes_file(count).read_text())
    files = {image["id"]: image["file_name"] for image in coco["images"]}
    nouns = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = pd.DataFrame(coco["annotations"])
    counts = pd.crosstab(boxes["image_id"].map(files), boxes["category_id"].map(nouns))
    path = folders.shared / f"tags-{count}.csv"
    counts.reindex(ids(count), fill_value=0).clip(upper=1).rename_axis("image").to_csv(path)
    return path
