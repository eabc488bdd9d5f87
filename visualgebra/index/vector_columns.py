"""Embeddings in a table: which columns hold the vector, and its numbers however they are stored."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.index.arrays import BLOCK_ROWS, as_matrix, to_half
from visualgebra.language.names import normalize_name
from visualgebra.tables.files import open_parquet, read_table
from visualgebra.tables.ids import ID_NAMES, find_column, tidy_id

# Names of numbers that describe an image without being its embedding.
NOT_VECTORS = re.compile(
    r"(^| )(scores?|probs?|probabilit(y|ies)|conf|confidences?|logits?|similarit(y|ies)|distances?|top|b?box(es)?"
    r"|labels?|class(es)?|tags?|ids?|tokens?|mask|size|shape|width|height|price|aesthetic|nsfw|lat|lon)( ?\d+)?($| )"
)
_PRINTED = re.compile(
    r"(?:tensor|array)?[\s(\[{]*([-+.\d][^\])}]*)[\])}].*|([-+.\d][-+.\deE]*[ ,;][-+.\deE ,;]+)", re.S
)
_ENOUGH_COLUMNS = 16  # of floats, to be a vector though their names have no pattern
_BATCH_ROWS = BLOCK_ROWS // 4


class VectorTable:
    """Embeddings in tables. Parquet files are streamed, and a table in text is read whole."""

    def __init__(self, files: list[Path], id_column: str | None, column: str | None) -> None:
        self.files, source = files, str(files[0])
        self._text = None if files[0].suffix.lower() in (".parquet", ".pq") else _from_text(files[0])
        self.rows = sum(map(self._count, files))
        if (first := next((batch for _, _, batch in self._batches(None) if len(batch)), None)) is None:
            raise DataError(f"{source} has no rows")
        names = first.schema.names
        wanted = [column] if column in names else [name for name in (column or "").split(",") if name]
        self.columns = [names[find_column(names, str(name), source)] for name in wanted] or _guess(first, source)
        others = [name for name in names if name not in self.columns]
        if not others:
            raise DataError(f"{source} needs a column of ids beside its vectors")
        usual = [name for wanted in ID_NAMES for name in others if normalize_name(name) == wanted]
        images = [name for name in others if is_image_name(str(first[name][0].as_py()))]
        self.id_column = others[find_column(others, id_column, source)] if id_column else (usual or images or others)[0]
        self.width = 0
        self.width = self._matrix(files[0], 0, first.select(self.columns).slice(0, 1)).shape[1]

    def _count(self, path: Path) -> int:
        if self._text is not None:
            return len(self._text)
        with open_parquet(path) as file:
            return file.metadata.num_rows

    def _batches(self, columns: list[str] | None) -> Iterator[tuple[Path, int, Any]]:
        """Yield the batches of every file. With no `columns`, they are small and have all the columns."""
        for path in self.files:
            start = 0
            for batch in self._read(path, columns, _BATCH_ROWS if columns else 16):
                yield path, start, batch
                start += len(batch)

    def _read(self, path: Path, columns: list[str] | None, rows: int) -> Iterator[Any]:
        if self._text is not None:
            yield from self._text.select(columns or self._text.schema.names).to_batches(rows)
            return
        with open_parquet(path) as file:
            for name in columns or ():
                find_column(file.schema_arrow.names, name, str(path))
            yield from file.iter_batches(batch_size=rows, columns=columns)

    def ids(self) -> list[str]:
        names = []
        for path, start, batch in self._batches([self.id_column]):
            values = [value.get("path") if isinstance(value, dict) else value for value in batch.column(0).to_pylist()]
            if None in values:
                raise DataError(f"{path}: row {start + values.index(None)} (from 0) has no id")
            names += [tidy_id(str(value)) for value in values]
        return names

    def blocks(self, ids: Sequence[str]) -> Iterator[np.ndarray]:
        done = 0
        for path, start, batch in self._batches(self.columns):
            yield to_half(self._matrix(path, start, batch), ids, done, str(path))
            done += len(batch)

    def _matrix(self, path: Path, start: int, batch: Any) -> np.ndarray:
        first = _storage(batch.column(0))
        if batch.num_columns > 1 or not (_is_list(first.type) or _is_text(first.type)):
            return as_matrix(np.stack([part.to_numpy(zero_copy_only=False) for part in batch.columns], 1), str(path))
        if _is_text(first.type):
            first = _parsed(first.to_pylist(), path, start)
        while _is_list(first.type.value_type) and (first.value_lengths().fill_null(0).to_numpy() == 1).all():
            first = first.flatten()  # a batch of one, as a model gave it
        if _is_list(first.type.value_type):
            raise DataError(f"{path}: {self.columns[0]!r} has several vectors for each image. Store their mean")
        lengths = first.value_lengths().fill_null(0).to_numpy()
        if (wrong := lengths != (self.width or max(1, lengths[0]))).any():
            raise DataError(
                f"wrong width in {path}: row {start + wrong.argmax()} (from 0) has {lengths[wrong.argmax()]} "
                f"values, where the first has {self.width or lengths[0]}"
            )
        return as_matrix(first.flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1), str(path))


def _storage(array: Any) -> Any:
    """Return a tensor column as the column of lists that it is underneath, and any other as it is."""
    return getattr(array, "storage", array)


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _parsed(texts: list[str | None], path: Path, start: int) -> Any:
    import pyarrow as pa

    vectors = []
    for row, text in enumerate(texts, start):
        found = _PRINTED.fullmatch((text or "").strip())
        try:
            vectors.append(np.array(re.findall(r"[^\s,;]+", found[1] or found[2] if found else "?"), np.float32))
        except ValueError:
            cause = "was cut short with '...' when it was printed" if "..." in (text or "") else "is no list of numbers"
            raise DataError(f"{path}: the vector in row {row} (from 0) {cause}") from None
    return pa.array(vectors)


def _guess(batch: Any, source: str) -> list[str]:
    """Return the columns of the vector: lists of floats, else numbered columns, else lists of integers or in text."""
    from pyarrow import types

    floats, whole, texts, scalars = (list[str]() for _ in range(4))
    numbered: dict[str, dict[int, str]] = defaultdict(dict)
    for name, array in zip(batch.schema.names, map(_storage, batch.columns), strict=True):
        kind = array.type
        while _is_list(kind):
            kind = kind.value_type
        if NOT_VECTORS.search(normalize_name(name)):
            continue
        if _is_text(array.type):
            found = _PRINTED.fullmatch((array[0].as_py() or "").strip())
            texts += [name] if found and len(re.findall(r"[^\s,;]+", found[1] or found[2])) > 2 - bool(found[1]) else []
        elif _is_list(array.type):
            floats += [name] if types.is_floating(kind) else []
            whole += [name] if types.is_integer(kind) else []
        elif types.is_floating(kind) or types.is_integer(kind):
            scalars += [name] if types.is_floating(kind) else []
            if match := re.fullmatch(r"(\D*)(\d{1,6})", name):
                numbered[match[1]][int(match[2])] = name
    runs = [list(run.values()) for run in numbered.values() if len(run) > 1 and max(run) <= len(run)]
    options = [[name] for name in floats] or runs or [[name] for name in whole + texts]
    if len(options) > 1:
        listed = ", ".join(option[0] for option in options[:6])
        raise DataError(f"{source} has several columns of vectors ({listed}): pass --vector-column")
    if not options and len(scalars) < _ENOUGH_COLUMNS:
        listed = ", ".join(batch.schema.names[:12])[:300]
        raise DataError(f"{source} has no column of vectors, only {listed}. Name it, or several, with --vector-column")
    return options[0] if options else scalars


def _from_text(path: Path) -> Any:
    """Read a text table as Arrow columns. One that holds only numbers, and is not the ids, becomes floats."""
    import pyarrow as pa

    columns: dict[str, Any] = {}
    for column in read_table(path).columns:
        cells = [cell if isinstance(cell, str) else f"[{' '.join(cell)}]" for cell in column.cells]
        try:
            numbers = normalize_name(column.name) not in ID_NAMES and bool(columns or column.name[-1:].isdigit())
            array = pa.array(np.array(cells, np.float64)) if numbers else None
        except ValueError:
            array = None
        if column.name:
            columns[column.name] = (array or pa.array([cell or None for cell in cells], pa.string())).take(column.codes)
    return pa.table(columns)
