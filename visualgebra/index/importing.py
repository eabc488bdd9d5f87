"""Streaming embeddings that were made elsewhere into a stored index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import BackboneLike
from visualgebra.errors import DataError, StoreError
from visualgebra.index.arrays import checked_ids
from visualgebra.index.embedding_files import open_embeddings
from visualgebra.index.segments import FileTable, Segment
from visualgebra.storage import store
from visualgebra.storage.atomic import rows_writer
from visualgebra.storage.cache import cache_folder, is_entry
from visualgebra.storage.checksums import digest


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
    """Do what `Index.read` describes, and return the folder of the stored index."""
    if not path.exists():
        raise DataError(f"the embeddings {path} are missing")
    source = open_embeddings(path, ids, id_column, column)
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
                vectors = rows_writer(source.blocks(names), (len(names), fingerprint.width), np.float16)
                segment = Segment({}, {"vectors": vectors})
                FileTable(names, [segment], fingerprint, ["vectors"], folder, source=key).write(target)
                del names
    return target
