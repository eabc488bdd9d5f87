"""Word vectors for objects: from a GloVe file, or from the `siglip` text tower."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from visualgebra.backbones import text
from visualgebra.backbones.backbone import resolve
from visualgebra.common.textfiles import open_text, read_lines
from visualgebra.errors import DataError
from visualgebra.language.names import normalize_name


class WordVectors:
    """A name's vector is its own line of the file, or else the mean of its words' lines."""

    def __init__(self, source: str | Path) -> None:
        self.path = None if source == "text" else Path(source)
        self._found: dict[str, np.ndarray | None] = {}

    def _scan(self, names: Iterable[str]) -> None:
        """Files run to gigabytes, so only the wanted lines are parsed and kept."""
        wanted = {part for name in map(normalize_name, names) for part in (name, *name.split())} - self._found.keys()
        if not wanted or self.path is None:
            return
        found: dict[str, np.ndarray] = {}
        with open_text(self.path) as file:
            for number, line in enumerate(file, 1):
                word, *values = line.split(maxsplit=1) or [""]
                key = word.lower() if word.isascii() and word.isalpha() else normalize_name(word)
                if key in wanted and key not in found:
                    found[key] = self._parse(number, "".join(values), next(iter(found.values()), None))
        self._found |= {name: found.get(name) for name in wanted}

    def _parse(self, number: int, values: str, like: np.ndarray | None) -> np.ndarray:
        try:
            vector = np.array(values.split(), np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if not len(vector) or not np.isfinite(vector).all() or (like is not None and len(like) != len(vector)):
            raise DataError(f"{self.path}, line {number}: expected a word, then as many numbers as on the other lines")
        return vector

    def _parts(self, name: str) -> list[np.ndarray]:
        whole = self._found[normalize_name(name)]
        words = (self._found[word] for word in normalize_name(name).split())
        return [whole] if whole is not None else [vector for vector in words if vector is not None]

    def knows(self, name: str) -> bool:
        self._scan([name])
        return self.path is None or bool(self._parts(name))

    def __call__(self, names: Sequence[str]) -> np.ndarray:
        if self.path is None:
            return text.embed_text(resolve("siglip").fingerprint, [normalize_name(name) for name in names])
        self._scan(names)
        if missing := [name for name in names if not self._parts(name)]:
            raise DataError(f"{self.path} has no vector for {', '.join(map(repr, missing[:5]))}")
        return np.stack([np.mean(self._parts(name), axis=0) for name in names])


def read_antonyms(path: Path) -> list[tuple[str, str]]:
    """Two attributes on each line, apart by a comma, a tab or a space."""
    pairs = []
    for number, line in read_lines(path):
        mark = next((mark for mark in ",;\t" if mark in line), None)
        if len(words := [word.strip(' "') for word in line.split(mark) if word.strip()]) != 2:
            raise DataError(f"{path}, line {number}: expected two attributes, not {line!r}")
        pairs.append((words[0], words[1]))
    return pairs
