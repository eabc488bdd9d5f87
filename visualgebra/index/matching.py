"""Matching the ids of a label file to the ids of an index."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from visualgebra.backbones.images import is_image_name


def _nfc(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\\", "/")


def _folded(text: str) -> str:
    return _nfc(text).replace("\\", "/").casefold()


def _stem(text: str) -> str:
    return _folded(text[: text.rfind(".")] if is_image_name(text) else text)


def match_ids(wanted: Sequence[str], present: Sequence[str]) -> np.ndarray:
    """Return the row in `present` of each wanted id, or -1.

    Ids meet by whole path; then by file name, and last by stem, where one path ends with the other and
    neither could meet anything else.

    >>> match_ids(["x/cats/a.jpg", "b", "birds/c.jpg"], ["cats/a.jpg", "dogs/a.jpg", "b.png", "dogs/c.jpg"])
    array([ 0,  2, -1])
    """
    rows = np.full(len(wanted), -1)
    positions = {name: position for position, name in enumerate(wanted)}
    for row, name in enumerate(present):
        if name in positions:
            rows[positions[name]] = row
    del positions
    stages: tuple[tuple[Callable[[str], str], bool], ...] = (
        (_nfc, True),
        (_nfc, False),
        (_folded, False),
        (_stem, False),
    )
    for spell, whole in stages:
        if (rows < 0).any():
            _match_unique(wanted, present, rows, spell, whole=whole)
    return rows


def _match_unique(
    wanted: Sequence[str], present: Sequence[str], rows: np.ndarray, spell: Callable[[str], str], *, whole: bool
) -> None:
    names = {spell(wanted[position]).rpartition("/")[2] for position in np.flatnonzero(rows < 0).tolist()}

    def with_those_names(ids: Sequence[str]) -> list[tuple[int, str]]:
        return [(at, path) for at, path in enumerate(map(spell, ids)) if path.rpartition("/")[2] in names]

    def tails(path: str) -> list[str]:
        parts = path.split("/")
        return [] if whole else ["/".join(parts[start:]) for start in range(1, len(parts))]

    exactly, ending = defaultdict(list), defaultdict(list)
    for row, path in with_those_names(present):
        exactly[path].append(row)
        for tail in tails(path):
            ending[tail].append(row)
    options = {
        position: [*ending.get(path, ()), *(row for end in (path, *tails(path)) for row in exactly.get(end, ()))]
        for position, path in (with_those_names(wanted) if exactly else ())
        if rows[position] < 0
    }
    claims = Counter(row for found in options.values() for row in found)
    taken = set(rows.tolist())
    for position, found in options.items():
        if len(found) == 1 and claims[found[0]] == 1 and found[0] not in taken:
            rows[position] = found[0]
