"""Reading labels and detections, and asking queries of them and of tables, beside pandas and the standard library."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from jobs.inputs import WORDS, ids, importing
from jobs.race import Race, Races, command, job
from visualgebra import Detections, Labels, parse

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def catalogue(size: int) -> pd.DataFrame:
    """Return a table with a category, two tags, a price and six columns of 1, 0 and blanks."""
    rng, words = np.random.default_rng(0), np.array(WORDS, object)
    kinds, tags = rng.choice(words[:10], size), rng.choice(words[10:], size) + ";" + rng.choice(words[10:], size)
    flags = {f"flag{number}": rng.choice([0, 1, np.nan], size) for number in range(6)}
    columns = {"image": ids(size), "kind": kinds, "tags": tags, "price": rng.random(size).round(4) * 200}
    return pd.DataFrame(columns | flags)


def by_concept(frame: pd.DataFrame) -> list[object]:
    """Return the rows of each kind and of each tag, which is what labels hold."""
    tags = frame["tags"].str.split(";").explode()
    return [frame.set_index("image").index.is_unique, frame.groupby("kind").indices, tags.groupby(tags).indices]


@job(20_000, "rows")
def tables(size: int, scratch: Path) -> Races:
    frame, wide, long = catalogue(size), scratch / "wide.csv", scratch / "long.csv"
    frame.to_csv(wide, index=False, float_format="%g")
    theirs = "pandas, grouping the rows by concept"
    yield Race("`Labels.read`, of a wide CSV", lambda: Labels.read(wide), theirs, lambda: by_concept(pd.read_csv(wide)))
    yield Race("`Labels.from_frame`", lambda: Labels.from_frame(frame), theirs, lambda: by_concept(frame))
    concepts = np.resize([f"tag{number}" for number in range(size // 50)], size)
    rows = {"id": np.repeat(ids(size // 5), 5), "concept": concepts, "value": np.arange(size) % 7 % 2}
    pd.DataFrame(rows).to_csv(long, index=False)

    def grouped() -> object:
        read = pd.read_csv(long)
        return pd.factorize(read["id"]), read.groupby(["concept", "value"]).indices

    yield Race("`Labels.read`, of `id, concept, value`", lambda: Labels.read(long), theirs, grouped)
    labels, query = Labels.from_frame(frame), parse(f"{WORDS[0]} AND ({WORDS[11]} OR flag0) AND price < 100")

    def mask() -> pd.Series:
        tagged = frame["tags"].str.contains(rf"(?:^|;){WORDS[11]}(?:;|$)")
        return (frame["kind"] == WORDS[0]) & (tagged | (frame["flag0"] == 1)) & (frame["price"] < 100)

    def same_rows(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
        return ours.index.equals(theirs.index)

    yield Race("`Labels.truth`", lambda: labels.truth(query), "a pandas mask", mask, repeats=3)
    ours, theirs = (lambda: query.filter(frame)), (lambda: frame[mask()])
    yield Race("`Expression.filter`", ours, "a pandas mask", theirs, repeats=3, agree=same_rows)
    yield Race("`Expression.to_sql`", lambda: query.to_sql("duckdb", frame), "`filter`", ours, repeats=3)
    half, indexed = labels.ids[::2], frame.set_index("image")
    other = labels.select(half)
    yield Race("`Labels.select`", lambda: labels.select(half), "pandas' `loc`", lambda: indexed.loc[half])
    part = indexed.iloc[::2]
    yield Race("`Labels.join`", lambda: labels.join(other), "`combine_first`", lambda: part.combine_first(indexed))


def drawn_boxes(images: int) -> pd.DataFrame:
    """Return about seven boxes for each image, as COCO has."""
    rng, count = np.random.default_rng(0), int(7.3 * images)
    boxes = pd.DataFrame((1 + 230 * rng.random((count, 4))).round(2), columns=["x", "y", "width", "height"])
    return boxes.assign(image=rng.integers(images, size=count), kind=rng.integers(len(WORDS), size=count))


def write_coco(path: Path, images: int, *, scored: bool = False) -> Path:
    """Write a COCO file with short outlines. That of 118,000 images, as in its training set, takes 180 MB."""
    boxes = drawn_boxes(images)
    rows = zip(boxes["image"].tolist(), boxes["kind"].tolist(), boxes.iloc[:, :4].to_numpy().tolist(), strict=True)
    annotations = [
        {"id": n, "image_id": image, "category_id": kind, "bbox": box, "area": 702.1057, "iscrowd": 0}
        | ({"score": n % 97 / 100 + 0.01} if scored else {"segmentation": [2 * box]})
        for n, (image, kind, box) in enumerate(rows)
    ]
    listed = [{"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480} for n in range(images)]
    categories = [{"id": n, "name": word} for n, word in enumerate(WORDS)]
    path.write_text(json.dumps({"images": listed, "categories": categories, "annotations": annotations}))
    return path


@job(11_800, "images")
def coco(size: int, scratch: Path) -> Races:
    path = write_coco(scratch / "instances.json", size)
    ours, theirs = (lambda: Labels.read(path).concepts), (lambda: json.loads(path.read_bytes()))
    yield Race("`Labels.read`, of a COCO file", ours, "`json.load`", theirs, aim=1)
    yield Race("`Labels.read`, of that file again", ours, "`json.load`", theirs, aim=1 / 8)
    equiv = command("equiv", "NOT (dog OR cat)", "NOT dog AND NOT cat", "--labels", path)
    yield Race("`equiv --labels`, with that file", equiv, "`import pandas`", importing("pandas"))


@job(3000, "images")
def boxes(size: int, scratch: Path) -> Races:
    labels, frame = Labels.read(write_coco(scratch / "instances.json", size)), drawn_boxes(size)
    frame["kind"] = np.array(WORDS)[frame["kind"]]

    def pairs() -> Any:
        dogs, cars = frame[frame["kind"] == "dog"], frame[frame["kind"] == "car"]
        both = dogs.merge(cars, on="image")
        is_left = both["x_x"] + both["width_x"] / 2 < both["x_y"] + both["width_y"] / 2
        return is_left.groupby(both["image"]).any().reindex(range(size)) | (dogs.groupby("image").size() >= 2)

    query = "count(dog) >= 2 OR dog left of car"
    yield Race("`Labels.truth`, of a count and a relation", lambda: labels.truth(query), "a pandas join", pairs)
    path = write_coco(scratch / "detections.json", size, scored=True)
    yield Race("`Detections.read`", lambda: Detections.read(path), "`json.load`", lambda: json.loads(path.read_bytes()))
    detections, frame["score"] = Detections.read(path), np.arange(len(frame)) % 97 / 100 + 0.01

    def noisy_or() -> Any:
        dog, car, cat = (
            1 - (1 - own["score"]).groupby(own["image"]).prod().reindex(range(size), fill_value=1)
            for own in (frame[frame["kind"] == kind] for kind in ("dog", "car", "cat"))
        )
        return (dog * (1 - (1 - car) * cat)).to_numpy()

    def ours() -> Any:
        return detections.probability("dog AND (car OR NOT cat)").to_numpy()

    yield Race("`Detections.probability`", ours, "pandas", noisy_or, agree=lambda a, b: np.allclose(a, b, atol=1e-4))


@job(300, "files")
def folders(size: int, scratch: Path) -> Races:
    voc, yolo = scratch / "voc" / "Annotations", scratch / "yolo"
    for folder in (voc, yolo / "labels", yolo / "images"):
        folder.mkdir(parents=True)
    (yolo / "classes.txt").write_text("\n".join(WORDS))
    by_image: dict[int, list[tuple]] = {}
    for box in drawn_boxes(size).itertuples():
        by_image.setdefault(box.image, []).append(box)
    for image, own in by_image.items():
        corners = [zip(CORNERS, (b.x, b.y, b.x + b.width, b.y + b.height), strict=True) for b in own]
        sides = ["".join(f"<{name}>{value:.0f}</{name}>" for name, value in each) for each in corners]
        things = [f"<name>{WORDS[b.kind]}</name><bndbox>{s}</bndbox>" for b, s in zip(own, sides, strict=True)]
        head = f"<filename>{image}.jpg</filename><size><width>640</width><height>480</height></size>"
        body = "".join(f"<object>{thing}</object>" for thing in things)
        (voc / f"{image}.xml").write_text(f"<annotation>{head}{body}</annotation>")
        lines = (f"{b.kind} {0.3 + b.x / 640} {0.3 + b.y / 640} {b.width / 640} {b.height / 640}\n" for b in own)
        (yolo / "labels" / f"{image}.txt").write_text("".join(lines))
        (yolo / "images" / f"{image}.jpg").write_bytes(b"\xff\xd8\xff")

    def xml() -> pd.DataFrame:
        found = ((path.stem, each) for path in voc.iterdir() for each in ElementTree.parse(path).iter("object"))
        return pd.DataFrame([(n, o.findtext("name"), *(float(side.text) for side in o[1])) for n, o in found])

    def text() -> pd.DataFrame:
        files = (yolo / "labels" / f"{image.stem}.txt" for image in (yolo / "images").iterdir())
        return pd.DataFrame([(f.stem, *map(float, ln.split())) for f in files for ln in f.read_text().splitlines()])

    yield Race("`Labels.read`, of a VOC folder", lambda: Labels.read(voc.parent), "ElementTree into a frame", xml)
    yield Race("`Labels.read`, of a YOLO folder", lambda: Labels.read(yolo), "a loop into a frame", text)
