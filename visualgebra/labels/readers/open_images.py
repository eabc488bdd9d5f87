"""Open Images: a row for each label that was checked, or for each box. What was not checked is unknown."""

from pathlib import Path

import numpy as np

from visualgebra.common.textfiles import open_text
from visualgebra.labels.readers.objects import Object, ObjectTable, corners_of
from visualgebra.tables.delimited import split_rows
from visualgebra.tables.table import Column, Table

NAME = "Open Images"


def matches(table: Table) -> bool:
    return {"ImageID", "LabelName", "Confidence"} <= set(table.names)


def read(path: Path, table: Table) -> Table:
    described = sorted(file for place in (".", "../metadata") for file in (path.parent / place).glob("*class*.csv"))
    names: dict[str, str] = {}
    for each in described:
        with open_text(each) as file:
            names |= {str(row[0]): str(row[1]) for _, row in split_rows(each, file)[1] if len(row) == 2}
    labels, confidence = table["LabelName"], table["Confidence"]
    spelled = [names.get(str(cell), str(cell)) for cell in labels.cells]
    if any(name.startswith(("/m/", "/g/")) for name in spelled):
        table.notes.append(f"{path} names classes by code: put Open Images' class-descriptions.csv beside it for words")
    answers = [{0.0: "0", 1.0: "1"}.get(float(str(cell) or "nan"), "") for cell in confidence.cells]
    if guesses := int(np.isin(confidence.codes, np.flatnonzero(np.array(answers) == "")).sum()):
        table.notes.append(f"{path}: {guesses:,} labels with a confidence between 0 and 1 were read as unknown")
    objects = []
    if {"XMin", "XMax", "YMin", "YMax"} <= set(table.names):
        table.notes.append(f"{path} says only what is present: give the image-level labels too, for what is absent")
        boxes = zip(table.records(), labels.codes.tolist(), strict=True)
        objects = [
            Object(row["ImageID"], spelled[code], corners_of((row["XMin"], row["XMax"]), (row["YMin"], row["YMax"])))
            for row, code in boxes
        ]
    concepts = Column("concept", [f"label={name}" for name in spelled], labels.codes)
    table.columns = [table["ImageID"], concepts, Column("value", list(answers), confidence.codes)]
    table.id_column = "ImageID"
    return ObjectTable(**vars(table), objects=objects, complete=False)
