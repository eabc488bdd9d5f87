"""Checksums of values and of files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash


def digest(*parts: Any) -> str:
    """A 128-bit checksum of arrays, bytes and JSON values."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return state.hexdigest()


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            state.update(chunk)
    return state.hexdigest()
