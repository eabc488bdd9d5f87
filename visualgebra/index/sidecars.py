"""The files beside a photo that describe it: its .xmp file, and its .json file from Google Takeout."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from visualgebra.language.names import name_key

_TAKEOUT_LENGTH = 46  # characters before ".json", past which Google cuts a sidecar's name
_EDITED = re.compile(r"-(edited|effects|bearbeitet|modifié|editado|modificato|bewerkt|edytowane|編集済み)(?=[.(])")
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?(\.[^.]*)")


class Sidecars(NamedTuple):
    """A photo's `xmp` and `takeout` files, the likeliest first.

    Each Takeout file comes with what its title must start with, since a name that was cut short may be another photo's.
    """

    xmp: tuple[Path, ...] = ()
    takeout: tuple[tuple[Path, str], ...] = ()

    @property
    def paths(self) -> list[Path]:
        return [*self.xmp, *(path for path, _ in self.takeout)]


def find_sidecars(folder: Path, ids: Iterable[str]) -> Iterator[Sidecars]:
    """Yield each photo's sidecars. Each subfolder is listed once, and no file is opened."""
    files_in = cache(lambda place: _by_name(folder / place))
    for image in ids:
        place, _, name = image.rpartition("/")
        yield _of_photo(name_key(name), files) if (files := files_in(place)) else Sidecars()


def _by_name(folder: Path) -> dict[str, Path]:
    """Return a folder's sidecars by name. Takeout's lose their `.supplemental-metadata`, however much of it is left."""
    found = {}
    with suppress(OSError):
        for file in os.listdir(folder):
            if file.lower().endswith((".xmp", ".json")) and (parts := _NUMBERED.fullmatch(name_key(file))):
                stem, number, suffix = parts.groups("")
                before, dot, last = stem.rpartition(".")
                photo = before if dot and "supplemental-metadata".startswith(last) else stem
                found[photo + number + suffix] = folder / file
    return found


def _of_photo(name: str, files: dict[str, Path]) -> Sidecars:
    xmp = tuple(files[key] for key in (f"{name}.xmp", f"{name.rpartition('.')[0]}.xmp") if key in files)
    # Takeout names the sidecar of a(1).jpg a.jpg(1).json, and an edited copy shares its original's.
    original = _NUMBERED.fullmatch(_EDITED.sub("", name))
    stem, number, suffix = original.groups("") if original else (name, "", "")
    titles = dict.fromkeys([name, stem + number + suffix, stem + suffix + number, stem + number], "")
    titles.setdefault((stem + suffix)[:_TAKEOUT_LENGTH] + number, stem)
    takeout = tuple((files[f"{key}.json"], title) for key, title in titles.items() if f"{key}.json" in files)
    return Sidecars(xmp, takeout)
