"""Files that appear whole or not at all."""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

Writer = Callable[[IO[bytes]], object]


@contextmanager
def partial_file(folder: Path, write: Writer, *, durable: bool = True) -> Iterator[Path]:
    """Write a temporary file for the caller to rename. It is removed if that does not happen."""
    path = folder / f".partial-{uuid.uuid4().hex}"
    try:
        with path.open("wb") as file:
            write(file)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_atomically(path: Path, write: Writer, *, durable: bool = True) -> None:
    with partial_file(path.parent, write, durable=durable) as partial:
        os.replace(partial, path)


def json_writer(value: Any, indent: int | None = None) -> Writer:
    return lambda file: file.write(json.dumps(value, indent=indent).encode())


def rows_writer(blocks: Iterable[np.ndarray], shape: tuple[int, ...], dtype: DTypeLike) -> Writer:
    """Return a writer of an .npy file, block by block. A mapped file would crash the process on a full disk."""

    def write(file: IO[bytes]) -> None:
        header = {"descr": np.lib.format.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype=dtype).reshape(-1).view(np.uint8).data)

    return write
