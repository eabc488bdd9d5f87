"""Checksums of values and of files."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash


def digest(*parts: Any) -> str:
    """Return a 128-bit checksum of arrays, bytes and JSON values."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return state.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
