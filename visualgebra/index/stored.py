"""What an index holds, and how it is opened and saved."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.objects import cell_boxes
from visualgebra.errors import DataError, log
from visualgebra.index.columns import SegmentedArray
from visualgebra.index.ignoring import Ignored
from visualgebra.index.segments import FileTable, Segment
from visualgebra.storage import store
from visualgebra.storage.checksums import digest

GATHERED_BYTES = 128 << 20  # a column in several segments is read into one array, unless it is larger


@dataclass(eq=False, repr=False)
class StoredIndex:
    """The fields of an `Index`, which describes them."""

    embeddings: np.ndarray
    ids: list[str]
    fingerprint: Fingerprint
    _: KW_ONLY
    folder: Path | None = None
    skipped: dict[str, str] = None  # type: ignore[assignment]
    stamps: np.ndarray | None = None  # n × (size, modification time), where the index was built from files
    digests: np.ndarray | None = None  # each file's `file_digest`, as bytes; empty where it is not known
    regions: np.ndarray | None = None  # a record for each image, as `regions.pack` makes them
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    path: Path | None = None
    backbone: Any = None  # as it was given, to embed an example where the fingerprint does not say how

    def __post_init__(self) -> None:
        self.skipped = dict(self.skipped or {})
        for array in (self.embeddings, self.regions, *self.columns.values()):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False  # cached scores are keyed by their checksum

    @classmethod
    def _of_columns(cls, columns: dict[str, Any], ids: list[str], fingerprint: Fingerprint, **fields: Any) -> Self:
        """Return an index of named columns. Those that have no field of their own stay in `columns`."""
        rest = dict(columns)
        fields |= {name: rest.pop(name) for name in ("stamps", "digests", "regions") if name in rest}
        return cls(rest.pop("vectors"), ids, fingerprint, columns=rest, **fields)

    @cached_property
    def checksum(self) -> str:
        return digest(self.embeddings[:])

    @cached_property
    def regions_checksum(self) -> str | None:
        arrays = [array[:] for array in (self.regions, *self.columns.values()) if array is not None]
        return digest(*arrays) if arrays else None

    @property
    def boxes(self) -> np.ndarray | None:
        """Each region's box, as images × regions × (left, top, right, bottom) in shares of the upright image.

        It is None where the index has no regions.
        """
        if "boxes" in self.columns or self.regions is None:
            return self.columns.get("boxes")
        cells = cell_boxes(self.regions.dtype["mixtures"].shape[0])
        return np.broadcast_to(cells, (len(self.ids), *cells.shape))

    def pieces(self, span: slice) -> list[slice]:
        """Cut a `span` of rows, which has both its ends, into the pieces that are quickest to read.

        >>> index.pieces(slice(0, 400))  # in one segment
        [slice(0, 400, None)]
        """
        columns: list[object] = [self.embeddings, *self.row_arrays().values()]
        return next((column.pieces(span) for column in columns if isinstance(column, SegmentedArray)), [span])

    def row_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays beside `embeddings` that have a row for each image, by name.

        >>> index.row_arrays()  # these embeddings came from no files
        {}
        """
        arrays = {"stamps": self.stamps, "digests": self.digests, "regions": self.regions, **self.columns}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open the index that is stored in the folder `path`. It is mapped, not read, so it may exceed memory.

        Photos that their folder has come to ignore are left out.

        >>> index.save("stored")
        >>> len(type(index).open("stored"))
        400
        """
        return cls._of_table(_without_ignored(FileTable.read(Path(path))), Path(path))

    @classmethod
    def _of_table(cls, table: FileTable, path: Path) -> Self:
        columns = {name: table.column(name) for name in table.names}
        columns |= {name: column[:] for name, column in columns.items() if column.nbytes <= GATHERED_BYTES}
        if "digests" in table.segments[0].columns:
            columns["digests"] = table.column("digests")[:]
        fields = {"folder": table.folder, "skipped": table.skipped, "stamps": table.stamps, "path": path}
        index = cls._of_columns(columns, list(table.ids), table.fingerprint, **fields)
        index.checksum = table.checksum(["vectors"])
        index.regions_checksum = table.checksum(table.names[1:]) if table.names[1:] else None
        return index

    def save(self, path: str | Path) -> None:
        """Store these images, and no others, in the folder `path`, in place of any index that is there.

        >>> index.save("stored")
        """
        columns = {"vectors": self.embeddings} | self.row_arrays()
        if self.embeddings.dtype != np.float16:
            columns["vectors"] = self.embeddings.astype(np.float16)
        stamps = columns.pop("stamps", None)
        names = [name for name in columns if name != "digests"]
        table = FileTable(
            self.ids, [Segment(columns)], self.fingerprint, names, self.folder, stamps, skipped=self.skipped
        )
        with store.writing(Path(path), "index"):
            table.write(Path(path))


def _without_ignored(table: FileTable) -> FileTable:
    """Return the table of an index that was built from files, less those that are ignored now."""
    if table.folder is None or table.stamps is None:
        return table
    is_ignored = Ignored(table.folder)
    rows = [row for row, name in enumerate(table.ids) if not is_ignored(name)]
    if len(rows) == len(table.ids):
        return table
    globs = ", ".join(sorted(is_ignored.used))
    if not rows:
        raise DataError(f"every image of this index is ignored in {table.folder}, by {globs}")
    log.warning("note: ignoring %s, which leaves %s of this index's images", globs, f"{len(rows):,}")
    skipped = {name: reason for name, reason in table.skipped.items() if not is_ignored(name)}
    ids = [table.ids[row] for row in rows]
    return replace(table, ids=ids, stamps=table.stamps[rows], locations=table.located()[rows], skipped=skipped)
