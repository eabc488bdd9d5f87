"""Hugging Face's Parquet files, where a class is a number and the names are in the schema. -1 is no label."""

import json
from pathlib import Path
from typing import Any

from visualgebra.tables.table import Cell, Table

NAME = "Hugging Face"


def matches(table: Table) -> bool:
    return "huggingface" in table.metadata


def read(path: Path, table: Table) -> Table:
    features = json.loads(table.metadata["huggingface"]).get("info", {}).get("features", {})
    for column in table.columns:
        if names := _names(features.get(column.name)):
            numbered = {str(number): name for number, name in enumerate(names)} | {"-1": "", "": ""}
            column.cells = [_named(cell, numbered) for cell in column.cells]
    return table


def _names(feature: Any) -> list[str]:
    """Return the names of a class, of a list of classes, or of the categories of objects."""
    if isinstance(feature, list):
        return _names(feature[0])
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return feature["names"]
    return _names(
        next((feature[key] for key in ("feature", "category", "categories", "label") if key in feature), None)
    )


def _named(cell: Cell, names: dict[str, str]) -> Cell:
    """Replace class numbers by their names. A name becomes a list of one, so that a comma does not split it."""
    found = tuple(filter(None, (names[number] for number in ([cell] if isinstance(cell, str) else cell))))
    return "" if isinstance(cell, str) and not found else found
