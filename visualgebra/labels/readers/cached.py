"""Keeping what was slow to read in the user's cache, as plain arrays and JSON."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra import __version__
from visualgebra.labels.readers.box_fields import Values
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.objects import ObjectArrays
from visualgebra.storage.cache import cache_folder, recall, remember
from visualgebra.storage.checksums import digest, file_digest
from visualgebra.tables.table import Column

LEAST_BYTES = 5_000_000  # a smaller file is read in a tenth of a second
_SETTINGS = ("unit", "id_column", "object_column", "by_checks", "incomplete")


def _entry(source: Path, what: str) -> Path:
    return cache_folder() / "labels" / f"{digest(str(source.absolute()), what)}.npz"


def keep_arrays(source: Path, what: str, version: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Keep arrays that were read from a file or folder, in place of those of any other `version` of it."""
    np.savez(content := io.BytesIO(), version=np.array(__version__ + version), **arrays)  # type: ignore[arg-type]
    remember(_entry(source, what), content.getvalue())


def kept_arrays(source: Path, what: str, version: str) -> Mapping[str, np.ndarray] | None:
    """Return what `keep_arrays` kept of this version, if anything."""
    if (content := recall(_entry(source, what))) is None:
        return None
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    return arrays if arrays["version"] == __version__ + version else None


def version_of(path: Path, encoding: str | None) -> str | None:
    """Return the checksum of a file that is worth keeping, or None for a small one."""
    is_large = os.access(path, os.R_OK) and path.stat().st_size >= LEAST_BYTES
    return digest(file_digest(path), encoding) if is_large else None


def keep_table(path: Path, version: str, table: ObjectTable) -> None:
    objects = table.objects
    columns = [objects.image, objects.label, *objects.fields.values(), *table.columns]
    header = {
        "settings": {name: getattr(table, name) for name in _SETTINGS},
        "fields": list(objects.fields),
        "cells": [(each.name, each.cells) if isinstance(each, Column) else None for each in columns],
    }
    arrays = {str(at): each.codes if isinstance(each, Column) else each for at, each in enumerate(columns)}
    arrays |= {"corners": objects.corners, "sizes": objects.sizes, "lines": table.lines}
    keep_arrays(path, "table", version, arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def kept_table(path: Path, version: str) -> ObjectTable | None:
    if (arrays := kept_arrays(path, "table", version)) is None:
        return None
    header = json.loads(arrays["header"].tobytes())
    columns: list[Any] = [_column(cells, arrays[str(at)]) for at, cells in enumerate(header["cells"])]
    fields = dict(zip(header["fields"], columns[2:], strict=False))
    objects = ObjectArrays(columns[0], columns[1], arrays["corners"], arrays["sizes"], fields)
    return ObjectTable(str(path), columns[2 + len(fields) :], arrays["lines"], objects=objects, **header["settings"])


def _column(named: tuple[str, list[Any]] | None, numbers: np.ndarray) -> Values:
    if named is None:
        return numbers
    return Column(named[0], [tuple(cell) if isinstance(cell, list) else cell for cell in named[1]], numbers)
