"""The files that an index's images came from."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from visualgebra.storage.checksums import file_digest


def image_file(folder: Path | None, image: str) -> Path | None:
    """Return the file of an id, or None where its folder is not known."""
    return folder and folder / image


class FileVersions(NamedTuple):
    """The `stamps` and `digests` that some files had when they were embedded, where those are known."""

    stamps: np.ndarray | None = None
    digests: np.ndarray | None = None

    def select(self, rows: np.ndarray | list[int]) -> Self:
        return type(self)(*(None if array is None else np.asarray(array[rows]) for array in self))

    def has_changed(self, row: int, path: Path) -> bool:
        """Say whether a file is known to hold something else now. One that was only touched does not."""
        status = path.stat()
        if self.stamps is not None and self.stamps[row].tolist() == [status.st_size, status.st_mtime_ns]:
            return False
        if self.digests is not None and self.digests[row]:
            return bool(self.digests[row].decode() != file_digest(path))
        return self.stamps is not None
