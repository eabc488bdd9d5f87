"""An index of a folder's files alone, with no embeddings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.errors import DataError, log
from visualgebra.index.ignoring import list_photos
from visualgebra.index.index import Index


def listed(folder: Path, ignore: Sequence[str]) -> Index:
    """Return a folder's images with no embeddings, which is all that a query of facts needs."""
    files, unreadable, notes = list_photos(folder, ignore)
    if not files:
        raise DataError("; ".join([f"there are no images in {folder}", *notes]))
    for note in notes:
        log.info("%s", note)
    stamps, nothing = np.array(list(files.values()), np.int64), np.empty((len(files), 0), np.float16)
    return Index(nothing, list(files), Fingerprint(None, 0), folder=folder.resolve(), skipped=unreadable, stamps=stamps)
