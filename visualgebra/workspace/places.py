"""Where the app writes. No request can name a place."""

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from visualgebra.index.data_folder import claim, home_of, slug
from visualgebra.index.index import Index
from visualgebra.storage.checksums import digest


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes with a file, or None if there is no such file."""
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else None


@dataclass(frozen=True)
class Places:
    """The files and folders that the app writes for one folder of images."""

    home: Path  # the audits and the locks
    answers: Path
    queries: Path
    out: Path  # copied files and saved models

    @classmethod
    def of(
        cls, folder: Path, *, answers: Path | None = None, queries: Path | None = None, out: Path | None = None
    ) -> "Places":
        """Return the places for a folder. Those that are not given lie in the user's data folder."""
        home = home_of(folder.resolve())
        places = home, answers or home / "answers.csv", queries or home / "queries.txt", out or home / "exports"
        return cls(*(place.absolute() for place in places))

    def claim(self, folder: Path, index: Index) -> None:
        """Record that these places are a `folder`'s, with a few of its photos to know it by if it is moved."""
        if index.stamps is not None and index.folder == folder.resolve():
            claim(self.home, index.folder, dict(zip(index.ids, map(tuple, index.stamps.tolist()), strict=True)))

    def lock(self, path: Path) -> Path:
        """Return the lock of a file, which is the same whichever folder is served."""
        return self.home.parent / "locks" / digest(str(path.resolve()))

    def new_folder(self, name: str) -> Path:
        """Make an empty folder under `out`, with a name that nothing else has, and return it."""
        for number in count(1):
            path = self.out / f"{slug(name)}-{number}"
            if not os.path.lexists(path):
                break
        path.mkdir(parents=True)
        return path
