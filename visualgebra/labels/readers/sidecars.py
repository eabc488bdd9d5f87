"""A text file of tags beside each image, as taggers and Hydrus write: a.txt or a.jpg.txt for a.jpg."""

import re
from collections.abc import Sequence
from pathlib import Path

from visualgebra.common.textfiles import read_lines

_WORDS_IN_A_SENTENCE = 5


def read(folder: Path, images: Sequence[str], files: set[str], notes: list[str]) -> dict[str, list[str]]:
    """Return the tags of each image that has such a file, apart by commas or on lines of their own."""
    found = {}
    for name in images:
        if sidecar := next((f"{stem}.txt" for stem in (name, name.rpartition(".")[0]) if f"{stem}.txt" in files), None):
            parts = (part.strip() for _, line in read_lines(folder / sidecar) for part in re.split("[,，、]|; ", line))
            found[name] = [part for part in parts if part]
    sentences = sum(len(tags[0].split()) >= _WORDS_IN_A_SENTENCE for tags in found.values() if tags)
    if 2 * sentences > len(found):
        notes.append(f"left out the text files in {folder}: they hold captions, not tags")
        return {}
    return found
