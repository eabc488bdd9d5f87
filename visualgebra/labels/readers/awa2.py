"""Animals with Attributes 2, as it unpacks."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from visualgebra.backbones.images import list_images
from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import Folder
from visualgebra.labels.readers.matrices import matrix_table, read_matrix, read_numbered
from visualgebra.tables.table import Table

NAME = "AwA2"


def _root(folder: Folder) -> Path | None:
    return next(
        (
            root
            for root in (folder.path, folder.path / "Animals_with_Attributes2")
            if (root / "predicate-matrix-binary.txt").is_file()
        ),
        None,
    )


def matches(folder: Folder) -> bool:
    return _root(folder) is not None


def read(path: Path, folder: Folder) -> Table:
    """Return a table in which each image has the attributes of its class."""
    root = _root(folder) or path
    classes = {name: row for row, name in enumerate(read_numbered(root / "classes.txt").values())}
    names = list(read_numbered(root / "predicates.txt").values())
    matrix = read_matrix(root / "predicate-matrix-binary.txt")
    if matrix.shape != (len(classes), len(names)) or not np.isin(matrix, (0, 1)).all():
        raise DataError(
            f"{root / 'predicate-matrix-binary.txt'} must be {len(classes)} classes by {len(names)} predicates "
            f"of 0 and 1, but it is {matrix.shape[0]} by {matrix.shape[1]}"
        )
    ids = list(list_images(root / "JPEGImages").files)
    if stray := next((name for name in ids if name.split("/")[0] not in classes), None):
        raise DataError(f"{root / 'JPEGImages' / stray} is not in the folder of a class in classes.txt")
    return matrix_table(root, ids, names, matrix[[classes[name.split("/")[0]] for name in ids]].astype(np.int8))
