"""What a folder holds, listed once for all the readers that ask."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from visualgebra.backbones.images import is_image_name, list_images

SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def images(self) -> list[str]:
        """The ids that an index of this folder has, in order."""
        return list(list_images(self.path).files)

    @cached_property
    def files(self) -> set[str]:
        """Every other file that is not hidden, by its path within the folder."""
        found, seen = set(), set()
        for place, folders, names in os.walk(self.path, followlinks=True):
            real = os.path.realpath(place)
            folders[:] = [] if real in seen else sorted(n for n in folders if n[0] != "." and n != "__MACOSX")
            if real not in seen:
                prefix = "".join(f"{part}/" for part in Path(place).relative_to(self.path).parts)
                found |= {prefix + name for name in names if name[0] != "." and not is_image_name(name)}
            seen.add(real)
        return found

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(name for name in self.files if name.lower().endswith(suffixes))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.images:
            found[name.rpartition("/")[2].rpartition(".")[0]].append(name)
        return found

    def image_of(self, file: str) -> str | None:
        """The image that a file is named after. Among several, the one whose folders are most like the file's."""
        folders = set(file.split("/")[:-1])

        def difference(name: str) -> int:
            return len(folders ^ set(name.split("/")[:-1]))

        return min(self._by_stem.get(file.rpartition("/")[2].rpartition(".")[0], ()), key=difference, default=None)
