"""The user's data folder, which has a *home* for each folder of photos: its answers, queries and ignored files."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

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


class Claim(NamedTuple):
    """Whose a home is, with a sample of that folder's photos to know it by if it is moved."""

    folder: Path
    earlier: list[Path]  # the folders that had it before: one of them may only have been away
    photos: dict[str, int]  # sizes by digest
    ids: dict[str, str]  # digests by id

    def is_at(self, folder: Path) -> bool:
        """Say whether over half of the sample lies in a folder, under the same ids."""
        present = [name for name in self.ids if os.path.isfile(folder / name)]
        same = sum(content.decode() == self.ids[name] for name, content in file_digests(folder, present).items())
        return 2 * same > len(self.ids)


def claims() -> dict[Path, Claim]:
    """Return the claim on each home, the latest first."""
    found = {}
    for record in sorted(data_folder().glob(f"*/{_RECORD}"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            fields = json.loads(record.read_bytes())
            earlier, photos = map(Path, fields.get("earlier", ())), {k: int(n) for k, n in fields["photos"].items()}
            found[record.parent] = Claim(Path(fields["folder"]), list(earlier), photos, dict(fields.get("ids", {})))
    return found


def home_of(folder: Path) -> Path:
    """Return the home of a resolved `folder`. One that was moved or renamed keeps the home that it had."""
    known = claims()
    name = f"{slug(folder.name)}-{digest(str(folder))[:8]}"
    if claimed := [home for home, each in known.items() if each.folder == folder]:
        return min(claimed, key=lambda home: home.name != name)
    names = (data_folder() / (f"{name}-{number}" if number else name) for number in count())
    if (new := next(home for home in names if home not in known)).exists():
        return new
    likely = [home for home, each in known.items() if home.name == name or folder in each.earlier]
    likely += [home for home, each in known.items() if not os.path.exists(each.folder)]
    files = list_images(folder).files if likely and folder.is_dir() else {}
    return next((home for home in likely if holds_most(folder, files, known[home].photos)), new)


def claim(home: Path, folder: Path, files: Mapping[str, Stamp]) -> None:
    """Record that a `home` is a resolved `folder`'s, with a sample of its `files`."""
    sample = file_digests(folder, list(files)[:: max(1, len(files) // _SAMPLE)])
    ids = {name: content.decode() for name, content in sample.items()}
    before = claims().get(home)
    earlier = sorted({str(each) for each in (before.folder, *before.earlier) if each != folder}) if before else []
    photos = {content: files[name][0] for name, content in ids.items()}
    home.mkdir(parents=True, exist_ok=True)
    fields = {"folder": str(folder), "earlier": earlier, "photos": photos, "ids": ids}
    write_atomically(home / _RECORD, json_writer(fields))


def refresh_claim(folder: Path, files: Mapping[str, Stamp]) -> None:
    """Sample a folder's `files` anew if it has a home, so that it is still known after many of them have changed."""
    for home, each in claims().items():
        if each.folder == folder:
            with suppress(OSError):
                claim(home, folder, files)
