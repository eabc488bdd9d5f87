"""Where the app writes. No request can name a place."""

import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs

from visualgebra.storage.checksums import digest


def slug(text: str) -> str:
    """A file name that any system takes.

    >>> slug('../dog AND NOT "tennis racket"')
    'dog-and-not-tennis-racket'
    """
    return re.sub(r"[\W_]+", "-", text.lower())[:50].strip("-") or "all"


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Changes with the file, and is None where there is none."""
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else None


@dataclass(frozen=True)
class Places:
    home: Path  # the audits and the locks
    answers: Path
    queries: Path
    out: Path  # copied files and saved models

    @classmethod
    def of(
        cls, folder: Path, *, answers: Path | None = None, queries: Path | None = None, out: Path | None = None
    ) -> "Places":
        """What is not given lies in the user's data folder, in a folder of its own for these images."""
        data = Path(os.environ.get("VISUALGEBRA_DATA") or platformdirs.user_data_dir("visualgebra"))
        home = data / f"{slug(folder.resolve().name)}-{digest(str(folder.resolve()))[:8]}"
        places = home, answers or home / "answers.csv", queries or home / "queries.txt", out or home / "exports"
        return cls(*(place.absolute() for place in places))

    def lock(self, path: Path) -> Path:
        """The same for one file, whichever folder is served."""
        return self.home.parent / "locks" / digest(str(path.resolve()))

    def new_folder(self, name: str) -> Path:
        """An empty folder under `out`, which nothing else has."""
        for number in count(1):
            path = self.out / f"{slug(name)}-{number}"
            if not os.path.lexists(path):
                break
        path.mkdir(parents=True)
        return path
