"""What a folder holds, listed once for all the readers that ask."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.index.ignoring import list_photos

SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
_PHOTOS = re.compile(r"(?i)(jpe?g|png)?_?(images?|imgs?)|photos|pictures")
_HOLDERS = re.compile(r"(?i)data|dataset|labels?|labeltxt|annotations?|anns?|xmls?|jsons?")
_DERIVED = re.compile(
    r"(?i)(.*[_ -])?masks|segmentation.*|(panoptic|stuff)_.*|.*visuali[sz]\w+|vi[sz]|overlays?|previews?|thumb(nail)?s"
)


def is_derived(name: str) -> bool:
    """Say whether an image lies in a folder of masks, or of copies with the labels drawn on them."""
    return any(map(_DERIVED.fullmatch, name.split("/")[:-1]))


def is_container(name: str) -> bool:
    """Say whether a folder's name tells what kind of file or which split it holds, and so names no class."""
    is_split = re.sub(r"_?\d{4}$", "", name.lower()) in SPLIT_NAMES
    return is_split or any(pattern.fullmatch(name) for pattern in (_PHOTOS, _HOLDERS, _DERIVED))


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def images(self) -> list[str]:
        """The ids that an index of this folder would have, in order."""
        return list(list_photos(self.path).files)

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
            found[_stem(name)].append(name)
        return found

    def has_image_for(self, file: str) -> bool:
        return _stem(file) in self._by_stem

    def image_of(self, file: str, named_inside: str = "") -> str | None:
        """Return the photo that a label file is named after, which is never a mask or a drawn-over copy.

        Among several, it is the one whose folders are most like the file's, then the one with the name that the file
        gives inside, then the one in a folder such as `images`.
        """
        own = set(file.split("/")[:-1])

        def rank(name: str) -> tuple[int, bool, bool, int]:
            *folders, base = name.split("/")
            differing = own ^ set(folders)
            telling = [each for each in differing if not _PHOTOS.fullmatch(each) and not _HOLDERS.fullmatch(each)]
            return len(telling), base != named_inside, not any(map(_PHOTOS.fullmatch, folders)), len(differing)

        def is_photo(name: str) -> bool:
            return not any(_DERIVED.fullmatch(each) for each in set(name.split("/")[:-1]) - own)

        best, *others = sorted(filter(is_photo, self._by_stem.get(_stem(file), ())), key=rank) or [""]
        for other in others:
            if rank(other) == rank(best) and other.rpartition("/")[0] != best.rpartition("/")[0]:
                raise DataError(
                    f"{self.path / file} could be about {best} or {other}: give only the labels' own folder"
                )
        return best or None


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]
