"""Files of embeddings that were made elsewhere. Each kind gives its `files`, `rows`, `width`, `ids` and `blocks`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.index.archives import Archive, layout_of
from visualgebra.index.arrays import as_matrix, blocks, to_half
from visualgebra.index.vector_columns import VectorTable
from visualgebra.language.names import normalize_name
from visualgebra.tables.files import open_parquet, read_table
from visualgebra.tables.id_lists import ids_beside, read_id_list

Ids = str | Path | Sequence[str] | None
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_SAVE = "Save the vectors with numpy.savez(FILE, vectors=..., ids=...), or as Parquet with a column of ids"
# Formats that are not read, by how a file starts, with the way out.
_OTHER_FILES = {
    b"\x89HDF": f"HDF5. Open it with h5py. {_SAVE}",
    b"ARROW1": "an Arrow or Feather file. Save it as Parquet with pyarrow",
    b"MATLAB": f"a MATLAB file. {_SAVE}",
    b"SQLite": f"an SQLite database. {_SAVE}",
    **dict.fromkeys([b"Ix", b"Iw", b"IHN"], f"a FAISS index. Get the vectors with its reconstruct_n. {_SAVE}"),
}
_LANCE = "a Lance data set. Save it as Parquet: pyarrow.parquet.write_table(lance.dataset(PATH).to_table(), FILE)"
_ARRAYS = (".npy", ".npz", ".safetensors", ".pt", ".h5", ".hdf5")


def holds_embeddings(folder: Path) -> bool:
    return bool(_clip_shards(folder) or _parquet_shards(folder) or _other_format(folder))


def open_embeddings(
    path: Path, ids: Ids, id_column: str | None, column: str | None
) -> "NpyFiles | Archive | VectorTable":
    if arrays := _clip_shards(path):
        return NpyFiles(arrays, _clip_lists(path), id_column) if ids is None else _with_ids(arrays, ids, id_column)
    if tables := _tables(path):
        return VectorTable(tables, id_column, column)
    refuse_other_formats(path)
    if path.suffix.lower() == ".npz":
        return Archive(path, ids, id_column, column)
    return _with_ids([path], ids, id_column)


def has_id_column(path: Path, ids: Path | None, name: str) -> bool:
    """Say whether the embeddings, or the table of their `ids`, have a column of this name."""
    listed = [ids] if ids else _clip_lists(path) or _tables(path)
    try:
        if not listed:
            names = list(layout_of(path)) if path.suffix.lower() == ".npz" else []
        elif listed[0].suffix.lower() in _PARQUET:
            with open_parquet(listed[0]) as file:
                names = file.schema_arrow.names
        else:
            names = read_table(listed[0]).names
    except DataError:  # reading the embeddings will say why
        return False
    return normalize_name(name) in map(normalize_name, names)


def refuse_other_formats(path: Path) -> None:
    """Raise an error that names the format and the way out, if these are embeddings that cannot be read."""
    if found := _other_format(path):
        kind, _, way_out = found.partition(". ")
        raise DataError(f"{path} is {kind}, which is not read. {way_out}")


def _other_format(path: Path) -> str | None:
    if path.suffix.lower() == ".lance" or (path / "_versions").is_dir() or any(path.glob("*.lance")):
        return _LANCE
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(8)
        return next((kind for magic, kind in _OTHER_FILES.items() if start.startswith(magic)), None)
    if any((path / name).is_file() for name in (".zarray", ".zgroup", "zarr.json")):
        return f"a Zarr store. {_SAVE}"
    for place, folders, names in os.walk(path):
        folders[:] = sorted(
            name for name in folders if not name.startswith((".", "pending-"))
        )  # an index in the making
        if any(map(is_image_name, names)) or "index.json" in names:
            break
        if arrays := sorted(name for name in names if name.lower().endswith(_ARRAYS)):
            return (
                f"a folder of {Path(arrays[0]).suffix} files. Give the one that holds all the vectors, if there is "
                f"one, such as {Path(place, arrays[0])}. If each image has its own, join them with numpy.stack. {_SAVE}"
            )
    return None


def _tables(path: Path) -> list[Path]:
    if path.is_dir():
        return _parquet_shards(path)
    return [path] if path.suffix.lower() in _PARQUET + _TEXT else []


def _clip_lists(folder: Path) -> list[Path]:
    stems = (file.stem.replace("img_emb", "metadata") for file in _clip_shards(folder))
    return [folder / "metadata" / f"{stem}.parquet" for stem in stems]


def _clip_shards(folder: Path) -> list[Path]:
    """Return clip-retrieval's arrays: img_emb/img_emb_0.npy and so on, with their ids in metadata/."""
    return sorted(folder.glob("img_emb/img_emb_*.npy"), key=lambda file: (len(file.name), file.name))


def _parquet_shards(folder: Path) -> list[Path]:
    """Return the folder's own Parquet files, or else those at any depth, unless it is a folder of photos."""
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


def _with_ids(paths: list[Path], ids: Ids, id_column: str | None) -> "NpyFiles":
    if ids is None:
        _load(paths[0])  # a file that is no array needs no ids
        ids = ids_beside(paths[0])
    if isinstance(ids, str | Path):
        return NpyFiles(paths, [Path(ids)], id_column)
    return NpyFiles(paths, [], id_column, given=ids)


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


class NpyFiles:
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
