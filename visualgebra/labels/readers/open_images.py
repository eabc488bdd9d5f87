"""Open Images: a row for each label that was checked, or for each box. What was not checked is unknown.

A class that has a box in an image has all its boxes there.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from visualgebra.common.textfiles import open_text
from visualgebra.labels.readers.box_fields import numbers_of, role_of
from visualgebra.labels.readers.object_tables import ObjectTable, table_of_objects
from visualgebra.labels.readers.objects import SHARES, ObjectArrays, all_of_size
from visualgebra.labels.spelling import spelling_key
from visualgebra.tables.delimited import split_rows
from visualgebra.tables.table import Column, Table

NAME = "Open Images"
_SIDES = ("XMin", "YMin", "XMax", "YMax")


def matches(table: Table) -> bool:
    return {"ImageID", "LabelName", "Confidence"} <= set(table.names)


def _class_names(path: Path) -> dict[str, str]:
    """Return each class's name by its code, from the descriptions beside the file. No two have the same name."""
    names: dict[str, str] = {}
    for each in sorted(file for place in (".", "../metadata") for file in (path.parent / place).glob("*class*.csv")):
        with open_text(each) as file:
            names |= {str(row[0]): str(row[1]) for _, row in split_rows(each, file)[1] if len(row) == 2}
    uses = Counter(map(spelling_key, names.values()))
    return {code: name if uses[spelling_key(name)] == 1 else f"{name} {code}" for code, name in names.items()}


def read(path: Path, table: Table) -> Table:
    names = _class_names(path) if path.is_file() else {}
    labels, confidence = table["LabelName"], table["Confidence"]
    spelled = [names.get(str(cell), str(cell)) for cell in labels.cells]
    if twin := next(
        (name for code, name in zip(labels.cells, spelled, strict=True) if name.endswith(f" {code}")), None
    ):
        table.notes.append(f"{path}: classes that share a name have their codes after it, as {twin!r} has")
    if any(name.startswith(("/m/", "/g/")) for name in spelled):
        table.notes.append(f"{path} names classes by code: put Open Images' class-descriptions.csv beside it for words")
    answers = [{0.0: "0", 1.0: "1"}.get(float(str(cell) or "nan"), "") for cell in confidence.cells]
    codes = confidence.codes.copy()
    if "Source" in table.names and "machine" in (source := table["Source"]).cells:
        codes[source.codes == source.cells.index("machine")] = len(answers)
        answers.append("")
    if guesses := int(np.isin(codes, np.flatnonzero(np.array(answers) == "")).sum()):
        table.notes.append(f"{path}: {guesses:,} labels are a machine's guesses, and were read as unknown")
    objects = ObjectArrays.of(())
    if set(_SIDES) <= set(table.names):
        corners = np.column_stack([numbers_of(table[side]) for side in _SIDES]).astype(np.float32)
        fields = {column.name: column for column in table.columns if role_of(column.name) not in ("", "attribute")}
        sizes = all_of_size(SHARES, len(corners))
        objects = ObjectArrays(table["ImageID"], Column("", list(spelled), labels.codes), corners, sizes, fields)
        if objects.is_predicted:
            return table_of_objects(path, objects)
        table.notes.append(f"{path} says only what is present: give the image-level labels too, for what is absent")
        codes[~objects.real] = len(answers)  # a box that was rejected says nothing of its image
        answers.append("")
    concepts = Column("concept", [f"label={name}" for name in spelled], labels.codes)
    table.columns = [table["ImageID"], concepts, Column("value", list(answers), codes)]
    table.id_column = "ImageID"
    return ObjectTable(**vars(table), objects=objects, by_checks=True)
