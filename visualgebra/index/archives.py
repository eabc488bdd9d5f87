"""Embeddings in NumPy's .npz archives."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.index.arrays import as_matrix, blocks, to_half
from visualgebra.index.vector_columns import NOT_VECTORS
from visualgebra.language.names import normalize_name
from visualgebra.tables.id_lists import ids_beside, read_id_list
from visualgebra.tables.ids import ID_NAMES, find_column, tidy_id

Layout = dict[str, tuple[tuple[int, ...], np.dtype]]  # each array's shape and type, by its name


@contextmanager
def _opened(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, MemoryError) as error:
        raise DataError(f"{path} is not a whole .npz archive of arrays: {error}") from None


def layout_of(path: Path) -> Layout:
    """Return what an archive holds, without reading the arrays."""
    layout = {}
    with _opened(path), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                is_first_version = npy.read_magic(member) == (1, 0)
                shape, _, kind = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(member)
            layout[name.removesuffix(".npy")] = shape, kind
    return layout


class Archive:
    """An archive of one matrix and perhaps its ids, or of a vector for each image under the image's name."""

    def __init__(
        self, path: Path, ids: str | Path | Sequence[str] | None, id_column: str | None, column: str | None
    ) -> None:
        self.path, self.layout, self.id_column = path, layout_of(path), id_column
        shapes = {shape for shape, _ in self.layout.values()}
        all_floats = all(kind.kind == "f" for _, kind in self.layout.values())
        are_vectors = len(shapes) == 1 and all(shape and math.prod(shape) == max(shape) for shape in shapes)
        self.matrix = None if are_vectors and all_floats and len(self.layout) > 1 else self._find_matrix(column)
        if self.matrix is None:
            self.rows, self.width = len(self.layout), math.prod(shapes.pop())
        else:
            self.rows, self.width = self.layout[self.matrix][0][0], self.layout[self.matrix][0][-1]
            if ids is None and not self._id_arrays() and not id_column:
                pickled = any(kind.hasobject for _, kind in self.layout.values())
                ids = ids_beside(path, "; its array of objects is a pickle, which is never opened" if pickled else "")
        self.given = Path(ids) if isinstance(ids, str) else ids
        self.files = [path, self.given] if isinstance(self.given, Path) else [path]
        if not self.files[-1].exists():
            raise DataError(f"the ids {self.files[-1]} are missing")

    def _find_matrix(self, column: str | None) -> str:
        names = [
            name
            for name, (shape, kind) in self.layout.items()
            if kind.kind in "fiu" and len(shape) > 1 and shape[1:-1] in ((), (1,))
        ]
        if column:
            return names[find_column(names, column, str(self.path))]
        likely = [name for name in names if not NOT_VECTORS.search(normalize_name(name))]
        likely = [name for name in likely if self.layout[name][1].kind == "f"] or likely
        if len(likely) != 1:
            held = ", ".join(f"{name} {shape}" for name, (shape, _) in list(self.layout.items())[:8])[:400]
            raise DataError(
                f"{self.path} must hold one matrix of numbers with a row for each image, or --vector-column must "
                f"name it. It holds {held or 'nothing'}"
            )
        return likely[0]

    def _id_arrays(self) -> list[str]:
        """Return the arrays that could name the rows: any of text, and those of numbers that are named like ids."""
        return [
            name
            for name, (shape, kind) in self.layout.items()
            if shape == (self.rows,) and (kind.kind in "US" or (kind.kind in "iu" and _is_id_name(name)))
        ]

    def ids(self) -> Sequence[str]:
        if self.given is not None:
            return read_id_list(self.given, self.id_column) if isinstance(self.given, Path) else self.given
        if self.matrix is None:
            return list(map(tidy_id, self.layout))
        names = list(self.layout)
        options = [names[find_column(names, self.id_column, str(self.path))]] if self.id_column else self._id_arrays()
        with _opened(self.path) as archive:
            lists = {name: list(map(_text, archive[name].ravel().tolist())) for name in options}
        return lists[max(lists, key=lambda name: (any(map(is_image_name, lists[name][:1])), _is_id_name(name)))]

    def blocks(self, ids: Sequence[str]) -> Iterator[np.ndarray]:
        with _opened(self.path) as archive:
            array = archive[self.matrix] if self.matrix else np.stack([archive[name] for name in self.layout])
        for start, block in blocks(as_matrix(array.reshape(self.rows, self.width), str(self.path))):
            yield to_half(block, ids, start, str(self.path))


def _is_id_name(name: str) -> bool:
    return normalize_name(name).removesuffix("s") in (*ID_NAMES, "name")


def _text(value: object) -> str:
    return tidy_id(value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value))
