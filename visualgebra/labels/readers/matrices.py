"""Numbered lists and matrices of answers, as research data sets ship them."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError
from visualgebra.tables.table import Column, Table

ANSWERS = ["0", "1", ""]


def read_numbered(path: Path) -> dict[int, str]:
    """Read a file of `number name` lines."""
    names = {}
    for line, text in read_lines(path):
        number, *name = text.split(maxsplit=1)
        if not (number.isdecimal() and name):
            raise DataError(f"{path}, line {line}: expected a number and a name")
        names[int(number)] = name[0]
    return names


def read_matrix(path: Path, columns: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        return np.loadtxt(path, dtype=np.int32, usecols=columns, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None


def matrix_table(root: Path, ids: list[str], names: list[str], answers: np.ndarray) -> Table:
    rows = np.arange(len(ids), dtype=np.int32)
    columns = [Column(name, list(ANSWERS), answers[:, at]) for at, name in enumerate(names)]
    return Table(str(root), [Column("image", list(ids), rows), *columns], rows + 1, "image", "image")
