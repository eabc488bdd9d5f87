"""A table with a row for each box, in pixels: TensorFlow's object detection CSV, which Roboflow also writes."""

from pathlib import Path

from visualgebra.labels.readers.objects import Ballot, Object, ObjectTable, corners_of, table_of_votes
from visualgebra.labels.readers.votes import is_annotator_name
from visualgebra.language.names import normalize_name
from visualgebra.tables.ids import guess_id_column
from visualgebra.tables.table import Table

NAME = "a table of boxes"
_SIDES = ("xmin", "xmax", "ymin", "ymax")
_SIZES = ("width", "height", "imagewidth", "imageheight")
_CLASSES = ("class", "label", "classname", "category", "name")


def _columns(table: Table) -> dict[str, str]:
    return {normalize_name(name).replace(" ", ""): name for name in table.names}


def matches(table: Table) -> bool:
    columns = _columns(table)
    return all(side in columns for side in _SIDES) and any(name in columns for name in _CLASSES)


def read(path: Path, table: Table) -> ObjectTable:
    columns = _columns(table)
    image = table.names[guess_id_column(table)]
    label = next(columns[name] for name in _CLASSES if name in columns and columns[name] != image)
    used = {image, label, *(columns.get(name) for name in (*_SIDES, *_SIZES))}
    width, height = (columns.get(f"image{side}") or columns.get(side) for side in ("width", "height"))
    annotator = next(filter(is_annotator_name, table.names), "")
    ballots: dict[str, dict[str, Ballot]] = {}
    for row in table.records():
        _, objects = ballots.setdefault(row[image], {}).setdefault(
            row[annotator] if annotator else "", ({label: []}, [])
        )
        if row[label]:
            x0, x1, y0, y1 = (row[columns[side]].replace(",", ".") or "nan" for side in _SIDES)
            corners = corners_of((x0, x1), (y0, y1), row.get(width or ""), row.get(height or ""))
            others = {name: cell for name, cell in row.items() if name not in used and name}
            objects.append(Object(row[image], row[label], corners, others))
    by_image = {name: list(given.values()) for name, given in ballots.items()}
    found = table_of_votes(path, by_image, id_column=image, object_column=label)
    found.notes += table.notes
    if not (width and height):
        found.notes.append(f"{path} has no columns width and height for the images, so its boxes count as tags")
    return found
