"""A table with a row for each box, as TensorFlow, Roboflow, supervision and people's own scripts write it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.box_fields import Values, compact, decimal_mark, numbers_in, role_of
from visualgebra.labels.readers.object_tables import Ballot, ObjectTable, table_of_objects, table_of_votes
from visualgebra.labels.readers.objects import NO_SIZE, SHARES, ObjectArrays, all_of_size
from visualgebra.labels.readers.votes import is_annotator_name
from visualgebra.tables.ids import guess_id_column
from visualgebra.tables.table import Cell, Column, Table

NAME = "a table of boxes"
COLUMNS = "an image, a class, and a box, such as xmin, ymin, xmax and ymax"
_CLASSES = (
    *("class", "label", "classname", "labelname", "category", "categoryname", "name", "object"),
    *("classid", "categoryid", "labelid", "cls"),
)
_PREDICTED = ("class", "label", "classname", "labelname", "prediction", "predictedclass", "predictedlabel")
_FORMS = {
    "corners": "left, top, right and bottom",
    "size": "left, top, width and height",
    "centre": "centre, width and height",
}
# The columns that may hold a box, each as a pattern, and the forms that they may mean, the usual one first.
_WIDTH, _HEIGHT = "w|width", "h|height"
_PLACES = [
    (("xmin|xtl|left", "ymin|ytl|top", "xmax|xbr|right", "ymax|ybr|bottom"), ("corners",)),
    (("x0", "y0", "x1", "y1"), ("corners",)),
    (("x1", "y1", "x2", "y2"), ("corners",)),
    (("xcent(er|re)|cent(er|re)x|cx|xc", "ycent(er|re)|cent(er|re)y|cy|yc", _WIDTH, _HEIGHT), ("centre",)),
    (("xmin|left|x0|x1", "ymin|top|y0|y1", _WIDTH, _HEIGHT), ("size",)),
    (("x", "y", _WIDTH, _HEIGHT), ("size", "centre")),
    (("xyxyn?",), ("corners",)),
    (("xywhn?",), ("size", "centre")),
    (("b?box|boundingbox",), ("size", "corners", "centre")),
]
_PREFIX, _UNIT = "(b?box|bndbox|boundingbox)", "(px|pixels)?"
_LARGEST_SHARE = 1.5  # a detector's box may reach past the picture
_OVERHANG = 0.05  # the share of the picture that a box may reach past it, and still fit its form
_ENOUGH_TO_TELL = 20  # boxes whose last two numbers all exceed their first two, which sizes would not


@dataclass(frozen=True)
class BoxColumns:
    """Which columns of a table hold what."""

    image: str
    label: str
    place: list[str]  # four columns of numbers, or one of lists
    forms: tuple[str, ...]
    size: list[str]  # the image's width and height, if they are there
    others: list[str]


def layout_of(table: Table) -> BoxColumns | None:
    """Return the layout of a table, or of its first rows, or None if it holds no boxes."""
    keys = {name: compact(name) for name in table.names}

    def find(pattern: str, taken: list[str]) -> list[str]:
        options = (f"{_PREFIX}({pattern}){_UNIT}", f"({pattern}){_UNIT}")
        return [n for option in options for n, key in keys.items() if re.fullmatch(option, key) and n not in taken][:1]

    for patterns, forms in _PLACES:
        place = [name for pattern in patterns for name in find(pattern, [])]
        if len(place) < len(patterns) or not _hold_boxes([table[name] for name in place]):
            continue
        image = table.names[guess_id_column(table)]
        if not _may_name_images(table[image]):
            return None
        labels = [table[name] for key in _CLASSES for name in keys if keys[name] == key and name != image]
        if not labels or image in place:
            return None
        twins = [each for each in labels if len(each.cells) == len(labels[0].cells)]  # a class's number and its name
        label = next((each for each in twins if any(re.search(r"\D", str(cell)) for cell in each.cells)), labels[0])
        sides = [find(f"(image|img)({side})", place) or find(side, place) for side in (_WIDTH, _HEIGHT)]
        size = [*sides[0], *sides[1]] if all(sides) else []
        outline = {name for name in keys if re.fullmatch("[xy][1-4]", keys[name])}
        if len(outline) == 8:  # an oriented box
            place, forms = sorted(outline, key=lambda name: keys[name][::-1]), ("corners",)
        used = {image, label.name, *place, *size, *(each.name for each in twins if cells.is_class_name(each.name))}
        return BoxColumns(image, label.name, place, forms, size, [name for name in keys if name and name not in used])
    return None


def _may_name_images(column: Column) -> bool:
    """Say whether a column can hold ids. A table that has none gives its first as the guess."""
    is_taken = compact(column.name) in _CLASSES or role_of(column.name) == "score"
    return not is_taken or compact(column.name) == "name" or any(is_image_name(str(cell)) for cell in column.cells[:9])


def _hold_boxes(columns: list[Column]) -> bool:
    """Say whether columns that are named like a box hold one. `left` and `box` may also be concepts."""
    filled = [cell for column in columns for cell in column.cells[:200] if not cells.is_blank(cell)]
    if len(columns) == 1:
        return bool(filled) and len(_parts(filled[0])) == 4 and not np.isnan(numbers_in(_parts(filled[0]))).any()
    if "xmin" in compact(columns[0].name):
        return True
    numbers = numbers_in(filled)
    return 2 * int(np.isnan(numbers).sum()) < len(numbers) and not np.isin(numbers, (-1, 0, 1)).all()


def may_list_boxes(name: str) -> bool:
    """Say whether a column of lists is named like one of boxes."""
    return any(re.fullmatch(patterns[0], compact(name)) for patterns, _ in _PLACES if len(patterns) == 1)


def _parts(cell: Cell) -> list[Cell]:
    return list(re.findall(r"[^][(),;\s]+", cell) if isinstance(cell, str) else cell)


def require_no_scores(table: Table) -> None:
    """Refuse a table of classes and their scores that has no boxes. Each row would be read as a true label."""
    scores = [name for name in table.names if role_of(name) == "score"]
    scores = [name for name in scores if cells.guess_kind(table[name], unique_ids=False) == "shares"]
    if not scores or isinstance(table, ObjectTable):
        return
    repeats = len(table.columns[guess_id_column(table)].cells) < len(table.lines)
    classes = (*_PREDICTED, *_CLASSES, "tag", "concept") if repeats else _PREDICTED
    if label := next((name for name in table.names if compact(name) in classes), None):
        raise DataError(
            f"{table.source} has a {scores[0]!r} for each {label!r}, and predictions are not labels: keep the rows "
            f"that you trust, and drop that column. If every row is true, pass --facts {scores[0]!r}"
        )


def matches(table: Table) -> bool:
    return layout_of(table) is not None


def read(path: Path, table: Table) -> ObjectTable:
    layout = layout_of(table)
    assert layout is not None
    objects, kept = read_objects(table, layout, table.__getitem__, table.__getitem__)
    image, label = layout.image, layout.label
    if (annotator := next(filter(is_annotator_name, layout.others), None)) and not objects.is_predicted:
        ballots: dict[str, dict[int, Ballot]] = {}
        voters, drawn = table[annotator].codes.tolist(), dict(zip(np.flatnonzero(kept).tolist(), objects, strict=True))
        for row, code in enumerate(table[image].codes.tolist()):
            _, own = ballots.setdefault(str(table[image].cells[code]), {}).setdefault(voters[row], ({label: []}, []))
            own += [drawn[row]] if row in drawn else []
        by_image = {name: list(given.values()) for name, given in ballots.items()}
        found = table_of_votes(path, by_image, id_column=image, object_column=label)
    else:
        found = table_of_objects(path, objects, id_column=image, object_column=label)
    found.notes += table.notes
    return found


def read_objects(
    table: Table, layout: BoxColumns, texts: Callable[[str], Column], values: Callable[[str], Values]
) -> tuple[ObjectArrays, np.ndarray]:
    """Return the objects, and which rows hold one. A row with neither a class nor a box only lists its image.

    `texts` gives a column's cells, and `values` may give its numbers instead. `table` names the rows, and takes notes.
    """
    image, label = texts(layout.image), texts(layout.label)
    mark = decimal_mark(table, [*layout.place, *layout.size, *(n for n in layout.others if role_of(n) == "score")])
    box = _stacked(table, layout.place, values, mark)
    size = _stacked(table, layout.size, values, mark) if layout.size else None
    is_blank = np.array([cells.is_blank(cell) for cell in label.cells], bool)[label.codes]
    kept = ~is_blank
    kept[is_blank] = np.nan_to_num(box[is_blank]).any(1)
    last_two = [is_image_name(str(image.cells[code])) for code in image.codes[-2:]]
    if last_two == [True, False] and is_blank[-1]:
        kept[-1] = False  # a row of totals
    for column in (image, label):
        if (missing := kept & np.array([not cell for cell in column.cells], bool)[column.codes]).any():
            raise DataError(f"{_row(table, int(missing.argmax()))}: the box has no {column.name!r}")
    rows = slice(None) if kept.all() else kept
    fields = {name: _at(values(name), rows) for name in layout.others if role_of(name)}
    box = box[rows]
    if np.fmax.reduce(box, None, initial=0) <= _LARGEST_SHARE:
        size = all_of_size(SHARES, len(box))
    elif size is not None:
        size = size[rows]
        size[~(size > 0).all(1)] = np.nan
    else:
        size = all_of_size(NO_SIZE, len(box))
    corners = _corners(box, _form(table, layout, box, size))
    label = label if kept.all() else label.take(kept)
    return ObjectArrays(replace(image, codes=image.codes[rows]), label, corners, size, fields), kept


def _at(values: Values, rows: slice | np.ndarray) -> Values:
    return values[rows] if isinstance(values, np.ndarray) else replace(values, codes=values.codes[rows])


def _row(table: Table, row: int) -> str:
    return f"{table.source}, {table.unit} {table.lines[row] if row < len(table.lines) else row}"


def _stacked(table: Table, names: list[str], values: Callable[[str], Values], mark: str) -> np.ndarray:
    """Return the numbers in some columns side by side. A lone column holds lists of four."""
    if len(names) == 1:
        return _numbers(table, values(names[0]), 4, ".").astype(np.float32)
    return np.hstack([_numbers(table, values(name), 1, mark) for name in names], dtype=np.float32)


def _numbers(table: Table, values: Values, width: int, mark: str) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values.reshape(len(values), width)
    split = [[cell] if width == 1 else _parts(cell) for cell in values.cells]
    flat = [part for parts in split for part in (parts if len(parts) == width else [""] * width)]
    numbers = numbers_in(flat, mark).reshape(-1, width)
    for code in np.flatnonzero(~np.isfinite(numbers).all(1)).tolist():
        if split[code] and not cells.is_blank(cell := values.cells[code]) and cell != "None":
            place, wanted = _row(table, int((values.codes == code).argmax())), "a number" if width == 1 else "a box"
            raise DataError(f"{place}: {values.name!r} holds {str(cell)[:60]!r}, which is not {wanted}")
    return numbers[values.codes]


def _form(table: Table, layout: BoxColumns, box: np.ndarray, size: np.ndarray) -> str:
    """Return the form of the boxes. Where their columns' names leave a doubt, it is the one that fits the pictures."""
    if len(layout.forms) == 1:
        return layout.forms[0]
    step = max(1, len(box) // 100_000)
    box, size = box[::step], size[::step]

    def misfits(form: str) -> int:
        corners = _corners(box.copy(), form)
        margin = np.where(np.isnan(size), corners[:, 2:] - corners[:, :2], size) * _OVERHANG
        outside = (corners[:, :2] < -margin) | (corners[:, 2:] > size + margin)
        return int((outside | ((box[:, 2:] < box[:, :2]) & (form == "corners"))).any(1).sum())

    counts = {form: misfits(form) for form in layout.forms}
    best = [form for form in layout.forms if counts[form] == min(counts.values())]
    if "corners" in best and len(box) >= _ENOUGH_TO_TELL and not counts["corners"]:
        return "corners"
    if len(best) > 1:
        table.notes.append(
            f"{table.source}: the boxes in {', '.join(layout.place)} were read as {_FORMS[best[0]]}. If they are "
            f"{_FORMS[best[1]]}, give the columns xmin, ymin, xmax and ymax"
        )
    return best[0]


def _corners(box: np.ndarray, form: str) -> np.ndarray:
    """Return the corners of boxes in one of `_FORMS`, or round outlines. `box` is overwritten, to spare memory."""
    if form == "centre":
        box[:, :2] -= box[:, 2:] / 2
    if form != "corners":
        box[:, 2:] += box[:, :2]
    if box.shape[1] > 4 or (box[:, 2:] < box[:, :2]).any():
        return np.column_stack([end(box[:, axis::2], 1) for end in (np.min, np.max) for axis in (0, 1)])
    return box
