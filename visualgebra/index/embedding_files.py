"""Files of embeddings that were made elsewhere. Each kind gives its `files`, `rows`, `width`, `ids` and `blocks`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.index.arrays import as_matrix, blocks, to_half
from visualgebra.index.vector_columns import VectorTable
from visualgebra.tables.id_lists import read_id_list

Ids = str | Path | Sequence[str] | None
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def holds_embeddings(folder: Path) -> bool:
    return bool(_clip_shards(folder) or _parquet_shards(folder))


def open_embeddings(path: Path, ids: Ids, id_column: str | None, column: str | None) -> "Arrays | VectorTable":
    if arrays := _clip_shards(path):
        lists = [path / "metadata" / f"{file.stem.replace('img_emb', 'metadata')}.parquet" for file in arrays]
        return Arrays(arrays, lists, id_column) if ids is None else _with_ids(arrays, ids, id_column)
    if tables := _parquet_shards(path) if path.is_dir() else [path] * (path.suffix.lower() in _PARQUET + _TEXT):
        return VectorTable(tables, id_column, column)
    return _with_ids([path], ids, id_column)


def _clip_shards(folder: Path) -> list[Path]:
    """clip-retrieval writes img_emb/img_emb_0.npy and so on, each with its ids in metadata/metadata_0.parquet."""
    return sorted(folder.glob("img_emb/img_emb_*.npy"), key=lambda file: (len(file.name), file.name))


def _parquet_shards(folder: Path) -> list[Path]:
    """The folder's own Parquet files; else those at any depth, as partitions have them, unless it is one of photos."""
    found: list[Path] = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._"]
        shards = [name for name in names if name.endswith(_PARQUET) and name[0] not in "._"]
        found += [Path(place, name) for name in shards if name != "metadata.parquet"]
        if found and Path(place) == folder:
            break
        if not found and Path(place) != folder and any(map(is_image_name, names)):
            return []
    return sorted(found)


def _with_ids(paths: list[Path], ids: Ids, id_column: str | None) -> "Arrays":
    if ids is None:
        path = paths[0]
        _load(path)  # a file that is no array needs no ids
        beside = [path.with_suffix(".ids.txt"), path.with_suffix(".txt"), path.with_name("ids.txt")]
        if (ids := next((file for file in beside if file.is_file()), None)) is None:
            raise DataError(f"{path} needs the id of each row: pass --ids FILE, or put {beside[0].name} beside it")
    if isinstance(ids, str | Path):
        return Arrays(paths, [Path(ids)], id_column)
    return Arrays(paths, [], id_column, given=ids)


def _load(path: Path) -> np.ndarray:
    if path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle"):
        raise DataError(f"{path} is a pickle, which is never opened: save the array with numpy.save or safetensors")
    try:
        loaded = (
            _load_tensor(path) if path.suffix == ".safetensors" else np.load(path, mmap_mode="r", allow_pickle=False)
        )
    except (ValueError, OSError, EOFError):
        loaded = None
    if loaded is None or isinstance(loaded, np.lib.npyio.NpzFile):
        raise DataError(f"{path} is not a whole .npy array of numbers, a Parquet file or a folder of them")
    return as_matrix(loaded[:, 0] if loaded.ndim == 3 and loaded.shape[1] == 1 else loaded, str(path))


def _load_tensor(path: Path) -> np.ndarray:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        tensors = [tensor for tensor in load_file(path).values() if tensor.ndim > 1]
    except SafetensorError as error:
        raise DataError(f"{path} is not a readable safetensors file: {error}") from None
    if len(tensors) != 1:
        raise DataError(f"{path} must hold one matrix, with a row for each image, but holds {len(tensors):,}")
    return tensors[0].float().numpy()


class Arrays:
    """Matrices, one below the other. Their ids are `given`, or in `lists`: one for all, or one for each."""

    def __init__(self, paths: list[Path], lists: list[Path], id_column: str | None, given: Sequence[str] = ()) -> None:
        self.paths, self.lists, self.id_column, self.given = paths, lists, id_column, given
        self.files = [*paths, *lists]
        self.shapes = [_load(path).shape for path in paths]
        self.rows, self.width = sum(rows for rows, _ in self.shapes), self.shapes[0][1]
        for path, (_, width) in zip(paths, self.shapes, strict=True):
            if width != self.width:
                raise DataError(f"wrong width in {path}: {width} values, where the first file has {self.width}")
        if missing := next((file for file in lists if not file.exists()), None):
            raise DataError(f"the ids {missing} are missing")

    def ids(self) -> Sequence[str]:
        parts = [read_id_list(file, self.id_column) for file in self.lists]
        for path, (rows, _), names in zip(self.paths, self.shapes, parts, strict=False):
            if len(parts) > 1 and rows != len(names):
                raise DataError(f"{path}: {rows:,} rows, but {len(names):,} ids")
        return [name for names in parts for name in names] if parts else self.given

    def blocks(self, ids: Sequence[str]) -> Iterator[np.ndarray]:
        done = 0
        for path in self.paths:
            for _, block in blocks(_load(path)):
                yield to_half(block, ids, done, str(path))
                done += len(block)
