"""The user's data folder, which has a *home* for each folder of photos: its answers, queries and ignored files."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

import platformdirs

from visualgebra.backbones.decoding import decode_all
from visualgebra.backbones.images import Stamp, list_images
from visualgebra.storage.atomic import json_writer, write_atomically
from visualgebra.storage.checksums import digest, file_digest

_RECORD = "folder.json"
_SAMPLE = 25  # photos, by which a folder is known again under another name


def data_folder() -> Path:
    return Path(os.environ.get("VISUALGEBRA_DATA") or platformdirs.user_data_dir("visualgebra"))


def slug(text: str) -> str:
    """Return a file name that any system takes.

    >>> slug('../dog AND NOT "tennis racket"')
    'dog-and-not-tennis-racket'
    """
    return re.sub(r"[\W_]+", "-", text.lower())[:50].strip("-") or "all"


def file_digests(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Return the digest of each of these files that can be read."""
    found = decode_all(folder, names, lambda path: file_digest(path).encode(), ahead=64)
    return {name: content for name, content in found if isinstance(content, bytes)}


def holds_most(folder: Path, files: Mapping[str, Stamp], photos: Mapping[str, int]) -> bool:
    """Say whether a folder's `files` include over half of some `photos`, which are sizes by digest."""
    sizes = set(photos.values())
    here = file_digests(folder, (name for name, (size, _) in files.items() if size in sizes))
    return 2 * len(photos.keys() & {content.decode() for content in here.values()}) > len(photos)


def homes() -> dict[Path, tuple[Path, dict[str, int]]]:
    """Return the folder of each home, and a sample of its photos. The home that was claimed last comes first."""
    found = {}
    for record in sorted(data_folder().glob(f"*/{_RECORD}"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            fields = json.loads(record.read_bytes())
            found[record.parent] = Path(fields["folder"]), {key: int(size) for key, size in fields["photos"].items()}
    return found


def home_of(folder: Path) -> Path:
    """Return the home of a resolved `folder`. One that was moved or renamed keeps the home that it had."""
    known = homes()
    name = f"{slug(folder.name)}-{digest(str(folder))[:8]}"
    names = (data_folder() / (f"{name}-{number}" if number else name) for number in count())
    own = next(home for home in names if home not in known or known[home][0] == folder)
    if own.exists():
        return own
    if claimed := [home for home, (owner, _) in known.items() if owner == folder]:
        return claimed[0]
    moved = {home: photos for home, (owner, photos) in known.items() if not owner.exists()}
    files = list_images(folder).files if moved and folder.is_dir() else {}
    return next((home for home, photos in moved.items() if holds_most(folder, files, photos)), own)


def claim(home: Path, folder: Path, files: Mapping[str, Stamp]) -> None:
    """Record that a `home` is a resolved `folder`'s, with a few of its `files` to know it by if it is moved."""
    sample = file_digests(folder, list(files)[:: max(1, len(files) // _SAMPLE)])
    photos = {content.decode(): files[name][0] for name, content in sample.items()}
    home.mkdir(parents=True, exist_ok=True)
    write_atomically(home / _RECORD, json_writer({"folder": str(folder), "photos": photos}))


def refresh_claim(folder: Path, files: Mapping[str, Stamp]) -> None:
    """Sample a folder's `files` anew if it has a home, so that it is still known after many of them have changed."""
    for home, (owner, _) in homes().items():
        if owner == folder:
            with suppress(OSError):
                claim(home, folder, files)
