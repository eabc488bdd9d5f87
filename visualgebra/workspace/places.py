"""Where the app writes. No request can name a place."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs

from visualgebra.backbones.images import list_images
from visualgebra.index.index import Index
from visualgebra.index.sources import file_digests
from visualgebra.storage.atomic import json_writer, write_atomically
from visualgebra.storage.checksums import digest

_RECORD = "folder.json"
_SAMPLE = 25  # photos, by which a folder is known again under another name


def slug(text: str) -> str:
    """Return a file name that any system takes.

    >>> slug('../dog AND NOT "tennis racket"')
    'dog-and-not-tennis-racket'
    """
    return re.sub(r"[\W_]+", "-", text.lower())[:50].strip("-") or "all"


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes with a file, or None if there is no such file."""
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else None


def _home_of(folder: Path) -> Path:
    """Return where a folder's answers are kept. A folder that was moved or renamed keeps the place that it had."""
    data = Path(os.environ.get("VISUALGEBRA_DATA") or platformdirs.user_data_dir("visualgebra"))
    own = data / f"{slug(folder.name)}-{digest(str(folder))[:8]}"
    if own.exists() or not folder.is_dir():
        return own
    moved = {}
    for record in sorted(data.glob(f"*/{_RECORD}"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(OSError, ValueError, LookupError, TypeError):
            fields = json.loads(record.read_bytes())
            if fields["folder"] == str(folder):
                return record.parent
            if not Path(fields["folder"]).exists():
                moved[record.parent] = {str(checksum): int(size) for checksum, size in fields["photos"].items()}
    if not moved:
        return own
    sizes = {size for photos in moved.values() for size in photos.values()}
    alike = [name for name, (size, _) in list_images(folder).files.items() if size in sizes]
    here = {checksum.decode() for checksum in file_digests(folder, alike).values()}
    return next((home for home, photos in moved.items() if 2 * len(here.intersection(photos)) > len(photos)), own)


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
        home = _home_of(folder.resolve())
        places = home, answers or home / "answers.csv", queries or home / "queries.txt", out or home / "exports"
        return cls(*(place.absolute() for place in places))

    def claim(self, folder: Path, index: Index) -> None:
        """Record that these places are a `folder`'s, with a few of its photos to know it by if it is moved."""
        if index.digests is None or index.stamps is None or index.folder != folder.resolve():
            return
        rows = range(0, len(index), max(1, len(index) // _SAMPLE))
        photos = {index.digests[row].decode(): int(index.stamps[row, 0]) for row in rows}
        self.home.mkdir(parents=True, exist_ok=True)
        write_atomically(self.home / _RECORD, json_writer({"folder": str(index.folder), "photos": photos}))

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
