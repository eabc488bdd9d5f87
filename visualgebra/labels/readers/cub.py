"""CUB-200-2011, as it unpacks."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import Folder
from visualgebra.labels.readers.matrices import ANSWERS, matrix_table, read_matrix, read_numbered
from visualgebra.tables.table import Table

NAME = "CUB-200-2011"
_ANSWERS = "attributes/image_attribute_labels.txt"
_NOT_VISIBLE = 1  # among the certainties


def _root(folder: Folder) -> Path | None:
    return next((root for root in (folder.path, folder.path / "CUB_200_2011") if (root / _ANSWERS).is_file()), None)


def matches(folder: Folder) -> bool:
    return _root(folder) is not None


def read(path: Path, folder: Folder) -> Table:
    """Return every answer but "not visible", which is unknown. attributes.txt unpacks beside the folder."""
    root = _root(folder) or path
    places = [root / "attributes.txt", root / "attributes" / "attributes.txt", root.resolve().parent / "attributes.txt"]
    names = read_numbered(next((place for place in places if place.is_file()), places[-1]))
    images = read_numbered(root / "images.txt")
    path = root / _ANSWERS
    rows = read_matrix(path, (0, 1, 2, 3))  # some lines have a stray extra cell after these
    valid = np.isin(rows[:, 0], list(images)) & np.isin(rows[:, 1], list(names)) & np.isin(rows[:, 2], (0, 1))
    if not valid.all():
        raise DataError(f"{path}, line {valid.argmin() + 1}: an unlisted image or attribute, or an answer not 0 or 1")
    answers = np.full((max(images) + 1, max(names) + 1), ANSWERS.index(""), np.int8)
    answers[rows[:, 0], rows[:, 1]] = np.where(rows[:, 3] == _NOT_VISIBLE, ANSWERS.index(""), rows[:, 2])
    return matrix_table(root, list(images.values()), list(names.values()), answers[list(images)][:, list(names)])
