"""Streaming embeddings that were made elsewhere into a stored index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import BackboneLike
from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError, StoreError
from visualgebra.index.arrays import BLOCK_ROWS, as_matrix, blocks, checked_ids, to_half
from visualgebra.index.stored import write_index
from visualgebra.language.names import normalize_name
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder, is_entry
from visualgebra.storage.checksums import digest
from visualgebra.tables.files import open_parquet, read_table, vector_columns
from visualgebra.tables.ids import ID_NAMES, find_column, read_ids, tidy_id
from visualgebra.textfiles import read_lines


def parquet_shards(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.suffix.lower() in (".parquet", ".pq") else []
    shards = sorted(path.glob("*.parquet")) or sorted(path.glob("*=*/*.parquet"))
    return [shard for shard in shards if shard.name != "metadata.parquet" and shard.name[0] not in "._"]


def read_id_list(path: Path, id_column: str | None = None) -> list[str]:
    """Ids from a text file with one on each line, or from the id column of any label file."""
    if path.suffix.lower() not in (".csv", ".tsv", ".parquet", ".xlsx", ".json", ".jsonl"):
        return [tidy_id(name) for _, line in read_lines(path) for name in line.split("\0") if name]
    if path.suffix.lower() == ".csv":
        lines = [line for _, line in read_lines(path)]
        if not any(mark in line for line in lines[:2] for mark in ',;\t"'):  # one column, with or without a name
            named = lines and (normalize_name(lines[0]) in ID_NAMES or lines[0] == id_column)
            named = named or (len(lines) > 1 and is_image_name(lines[1]) and not is_image_name(lines[0]))
            return [tidy_id(line) for line in lines[bool(named) :]]
    _, ids, rows = read_ids(read_table(path), id_column)
    return [ids[row] for row in rows.tolist() if row >= 0]


def import_embeddings(
    path: Path,
    *,
    ids: str | Path | Sequence[str] | None,
    id_column: str | None,
    column: str | None,
    backbone: BackboneLike | None,
    folder: Path | None,
    target: Path | None,
) -> Path:
    if not path.exists():
        raise DataError(f"the embeddings {path} are missing")
    shards = parquet_shards(path)
    source = _Parquet(shards, id_column, column) if shards else _Npy(path, ids, id_column)
    fingerprint = backbones.fingerprint_of(backbone, source.width)
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in source.files]
    listed = None if ids is None or isinstance(ids, str | Path) else [str(name) for name in ids]
    key = digest(stamps, listed, id_column, column, asdict(fingerprint), str(folder))
    target = target or cache_folder() / "imports" / digest(str(path.resolve()), asdict(fingerprint))

    def is_current() -> bool:
        if not store.holds(target, "index"):
            return False
        try:
            made_from = store.read(target, "index", lambda manifest, _: manifest["source"])
        except store.Damaged:
            if not is_entry(target):
                raise
            return False
        if made_from is None:
            raise StoreError(f"{target} already holds another index: choose another place for this one")
        return bool(made_from == key)

    if not is_current():
        with store.writing(target, "index"):
            if not is_current():
                names = checked_ids(source.ids(), source.rows, str(path))
                write_index(target, source.blocks(names), names, fingerprint, folder, {}, None, source=key)
                del names
    return target


class _Npy:
    def __init__(self, path: Path, ids: str | Path | Sequence[str] | None, id_column: str | None) -> None:
        try:
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, OSError, EOFError):
            loaded = None
        if not isinstance(loaded, np.ndarray):
            raise DataError(f"{path} is not a whole .npy array of numbers, a Parquet file or a folder of them")
        self.path, self.id_column = path, id_column
        self.matrix = as_matrix(loaded, str(path))
        self.rows, self.width = self.matrix.shape
        if ids is None:
            beside = [path.with_suffix(".ids.txt"), path.with_suffix(".txt"), path.with_name("ids.txt")]
            if (ids := next((file for file in beside if file.is_file()), None)) is None:
                raise DataError(f"{path} needs the id of each row: pass --ids FILE, or put {beside[0].name} beside it")
        self.listed = Path(ids) if isinstance(ids, str | Path) else ids
        self.files = [path, self.listed] if isinstance(self.listed, Path) else [path]
        if not self.files[-1].exists():
            raise DataError(f"the ids {self.files[-1]} are missing")

    def ids(self) -> Sequence[str]:
        return read_id_list(self.listed, self.id_column) if isinstance(self.listed, Path) else self.listed

    def blocks(self, ids: Sequence[str]) -> Iterator[np.ndarray]:
        return (to_half(block, ids, start, str(self.path)) for start, block in blocks(self.matrix))


class _Parquet:
    """Vectors are one column of lists, or else all the float columns together."""

    def __init__(self, files: list[Path], id_column: str | None, column: str | None) -> None:
        import pyarrow as pa

        self.files, self.rows, source = files, 0, str(files[0])
        for path in reversed(files):
            with open_parquet(path) as file:
                self.rows, schema = self.rows + file.metadata.num_rows, file.schema_arrow
        lists = vector_columns(schema)
        if column is None and len(lists) > 1:
            raise DataError(f"{source} has several columns of vectors ({', '.join(lists)}): pass --vector-column")
        self.columns = [schema.names[find_column(schema.names, column, source)]] if column else lists
        self.columns = self.columns or [field.name for field in schema if pa.types.is_floating(field.type)]
        others = [name for name in schema.names if name not in self.columns]
        if not self.columns or not others or not self.rows:
            raise DataError(f"{source} needs rows with an id and a vector; its columns are {', '.join(schema.names)}")
        usual = [name for wanted in ID_NAMES for name in others if normalize_name(name) == wanted]
        self.id_column = others[find_column(others, id_column, source)] if id_column else (usual or others)[0]
        self.width = 0
        self.width = self._matrix(*next(self._batches(self.columns))).shape[1]

    def _batches(self, columns: list[str]) -> Iterator[tuple[Path, int, Any]]:
        for path in self.files:
            with open_parquet(path) as file:
                for name in columns:
                    find_column(file.schema_arrow.names, name, str(path))
                start = 0
                for batch in file.iter_batches(batch_size=BLOCK_ROWS // 4, columns=columns):
                    yield path, start, batch
                    start += len(batch)

    def ids(self) -> list[str]:
        names = []
        for path, start, batch in self._batches([self.id_column]):
            values = batch.column(0).to_pylist()
            if None in values:
                raise DataError(f"{path}: row {start + values.index(None)} (from 0) has no id")
            names += [tidy_id(str(value)) for value in values]
        return names

    def blocks(self, ids: Sequence[str]) -> Iterator[np.ndarray]:
        done = 0
        for path, start, batch in self._batches(self.columns):
            yield to_half(as_matrix(self._matrix(path, start, batch), str(path)), ids, done, str(path))
            done += len(batch)

    def _matrix(self, path: Path, start: int, batch: Any) -> np.ndarray:
        first = batch.column(0)
        if not hasattr(first, "value_lengths"):
            return batch.to_pandas().to_numpy()
        lengths = first.value_lengths().fill_null(0).to_numpy()
        if (wrong := lengths != (self.width or max(1, lengths[0]))).any():
            raise DataError(
                f"wrong width in {path}: row {start + wrong.argmax()} (from 0) has {lengths[wrong.argmax()]} "
                f"values, where the first has {self.width or lengths[0]}"
            )
        return first.flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)
