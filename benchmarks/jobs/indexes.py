"""Importing, storing and updating an index, beside NumPy, Arrow and a look at each file."""

from __future__ import annotations

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

from jobs import inputs
from jobs.race import Cost, Race, Races, command, job
from visualgebra import Algebra, Backbone, Index


@job(20_000, "vectors")
def importing(size: int, scratch: Path) -> Races:
    array, ids = inputs.vectors(size).astype(np.float32), inputs.ids(size)
    np.save(npy := scratch / "vectors.npy", array)
    (scratch / "ids.txt").write_text("\n".join(ids))
    column = pa.FixedSizeListArray.from_arrays(array.ravel(), inputs.WIDTH)
    pq.write_table(pa.table({"id": ids, "vector": column}), parquet := scratch / "v.parquet", use_dictionary=False)

    def store(vectors: np.ndarray, names: list[str]) -> None:
        np.save(scratch / "half.npy", vectors.astype(np.float16, copy=False))
        (scratch / "ids.json").write_text(json.dumps(names))

    def from_npy() -> None:
        store(np.load(npy), (scratch / "ids.txt").read_text().splitlines())

    def from_parquet() -> None:
        table = pq.read_table(parquet)
        store(table["vector"].combine_chunks().flatten().to_numpy().reshape(size, -1), table["id"].to_pylist())

    yield Race("`Index.read`, of `.npy`", lambda: Index.read(npy), "NumPy, to half precision on disk", from_npy)
    yield Race("`Index.read`, of Parquet", lambda: Index.read(parquet), "Arrow and NumPy, the same", from_parquet)
    ours, theirs = (lambda: Index.from_embeddings(array, ids)), (lambda: array.astype(np.float16))
    yield Race("`Index.from_embeddings`", ours, "NumPy's `astype`", theirs)
    index, path = ours(), scratch / "index"
    yield Race("`Index.save`", lambda: index.save(path), "`np.save` and JSON", lambda: store(index.embeddings, ids))

    def load() -> object:
        return np.load(scratch / "half.npy", mmap_mode="r"), json.loads((scratch / "ids.json").read_text())

    def select() -> object:
        rows = {name: row for row, name in enumerate(ids)}
        return index.embeddings[[rows[name] for name in ids[::10]]]

    yield Race("`Index.open`", lambda: Index.open(path), "`np.load` and JSON", load, repeats=3)
    yield Race("`Index.select`", lambda: index.select(ids[::10]), "a dict and NumPy", select, repeats=3)
    yield Race("`Index.find`", lambda: index.find(ids[-1]), "a dict and NumPy", select, repeats=3)


@job(1000, "photos")
def updating(size: int, _: Path) -> Races:
    index = inputs.photos(size)

    def walk() -> object:
        stamps = {(root, name): os.stat(f"{root}/{name}") for root, _, names in os.walk(index.folder) for name in names}
        return stamps, Index.open(index.path)

    def ours() -> Index:
        return Index.build(index.folder, path=index.path)

    yield Race("`Index.build`, with nothing new", ours, "`os.walk`, `stat` and `Index.open`", walk, repeats=3)


@job(500, "photos")
def facts(size: int, scratch: Path) -> Races:
    """The backbone has no weights, so that indexing costs little. The headers are read as it does."""
    (folder := scratch / "photos").mkdir()
    for number in range(size):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{2015 + number % 10}:{1 + number % 12:02}:{1 + number % 28:02} 12:00:00"
        Image.new("RGB", (16, 12), (number % 256, number // 256, 0)).save(folder / f"{number}.jpg", exif=exif)
    index = Index.build(folder, backbone=Backbone(torch.nn.AdaptiveAvgPool2d(2), name="pool", size=(8, 8)))

    def by_pillow() -> list[Path]:
        return [path for path in folder.iterdir() if Image.open(path).getexif().get_ifd(0x8769)[0x9003] >= "2020"]

    def ours() -> int:
        return len(Algebra().compile("taken >= 2020").search(index, min_probability=0.5))

    what, search = "`taken`, first used after indexing", ["search", folder, "taken >= 2020"]
    yield Race(what, ours, "Pillow, reading each header", by_pillow, aim=0.5, agree=lambda a, b: a == len(b))
    yield Race("`search`, by facts alone", command(*search), "0.6 s", Cost(0.6), aim=1)
    more = ["--details", "--html", scratch / "out.html", "--link-to", scratch / "linked"]
    yield Race(
        "`search`, by facts alone, with `--details --html --link-to`", command(*search, *more), "0.6 s", Cost(0.6)
    )
