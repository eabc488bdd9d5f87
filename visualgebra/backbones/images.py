"""Finding the images in a folder."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from visualgebra.errors import DataError

_READ = "jpg jpeg jpe jfif jif pjpeg mpo png apng gif webp bmp tif tiff heic heif hif avif jxl jp2 j2k jpf jpx"
SUFFIXES = frozenset(f".{suffix}" for suffix in [*_READ.split(), "ppm", "pgm", "pbm", "pnm"])
_RAW = "3fr arw cr2 cr3 crw dng erf iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_VIDEO = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv"
_OTHER = (
    "psd psb xcf kra ora afphoto pxd svg svgz eps ai wmf emf exr hdr pfm pam tga dds ktx ico icns cur pcx pct pict qoi "
    "sgi ras xbm xpm wbmp dib jxr wdp hdp jxs jls j2c jps bpg flif heics avifs insp dcm dicom fits svs ndpi czi nd2 btf"
)
_NOT_INDEXED = {
    f".{suffix}": kind
    for kind, suffixes in (("RAW file", _RAW), ("video", _VIDEO), ("other image", _OTHER))
    for suffix in suffixes.split()
}
# A file with none of these suffixes is opened, as it may be a photo that has lost its own.
_NO_IMAGES = frozenset({".txt", ".json", ".jsonl", ".xml", ".xmp", ".csv", ".aae", ".npy", ".npz", ".pt", ".html"})
_IMAGE_START = re.compile(
    rb"(?s)\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....(ftyp(hei|mif|avi)|JXL )"
)
COPIES_MARKER = ".visualgebra-copies"
# What systems and network drives keep beside a user's files: thumbnails, recycle bins and snapshots.
_SYSTEM_FOLDERS = frozenset(
    {"__macosx", "@eadir", "@__thumb", "system volume information", "lost+found", "network trash folder"}
    | {"$recycle.bin", "#recycle", "@recycle", "#snapshot", "~snapshot", "@recently-snapshot", "@sharesnap"}
)

# Apple, Capture One and Lightroom keep previews, face tiles and renders in packages. Only these folders hold photos.
_PACKAGES = dict.fromkeys(
    [".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary", ".migratedaplibrary"],
    ("originals", "masters"),
) | {".cocatalog": ("originals",), ".lrdata": ()}

Stamp = tuple[int, int]  # size in bytes, modification time in nanoseconds


class Listing(NamedTuple):
    files: dict[str, Stamp]  # by id, sorted
    unreadable: dict[str, str]  # files and folders that could not be looked at, with the reason
    notes: list[str]  # on what else was left out


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def is_photo_suffix(word: str) -> bool:
    return f".{word.lower()}" in SUFFIXES or word.lower() in _RAW.split()


def _kind_not_indexed(file: os.DirEntry[str]) -> str | None:
    """Return what a file is if a person would call it a picture, although it has no suffix that is indexed."""
    suffix = os.path.splitext(file.name)[1].lower()
    if suffix in _NOT_INDEXED or suffix in _NO_IMAGES:
        return _NOT_INDEXED.get(suffix)
    try:
        with open(file, "rb") as content:
            return "other image" if _IMAGE_START.match(content.read(16)) else None
    except OSError:
        return None


def list_images(folder: Path, is_ignored: Callable[[str], bool] | None = None) -> Listing:
    """Walk a folder, following links but entering no folder twice.

    Hidden names, recycle bins, snapshots, photo managers' previews and our own copies are passed over, and so is each
    id that `is_ignored`.
    """
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder" if folder.exists() else f"the folder {folder} is missing")
    files: dict[str, Stamp] = {}
    unreadable: dict[str, str] = {}
    seen: set[str] = set()
    others, examples = Counter[str](), dict[str, str]()
    # Real folders go before links, so that a link never takes over the ids of the folder it points to.
    pending = deque([(str(folder), "")])
    while pending:
        path, prefix = pending.popleft()
        real = os.path.realpath(path)
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            unreadable[prefix or "./"] = error.strerror or str(error)
            continue
        if prefix and any(entry.name == COPIES_MARKER for entry in entries):
            continue
        if (kept := _PACKAGES.get(os.path.splitext(real)[1].lower())) is not None:
            entries = [entry for entry in entries if entry.name.lower() in kept]
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FOLDERS or entry.name == "RECYCLER":
                continue
            if is_ignored is not None and is_ignored(prefix + entry.name):
                continue
            is_image = is_image_name(entry.name)
            try:
                status = entry.stat()
            except OSError as error:
                if is_image:
                    unreadable[prefix + entry.name] = error.strerror or str(error)
                elif entry.is_symlink() and isinstance(error, FileNotFoundError):
                    unreadable[f"{prefix}{entry.name}/"] = "a link to something that is missing"
                continue
            if stat.S_ISDIR(status.st_mode):
                add = pending.append if entry.is_symlink() else pending.appendleft
                add((entry.path, f"{prefix}{entry.name}/"))
            elif is_image and stat.S_ISREG(status.st_mode):
                files[prefix + entry.name] = (status.st_size, status.st_mtime_ns)
            elif stat.S_ISREG(status.st_mode) and (kind := _kind_not_indexed(entry)):
                others[kind] += 1
                examples.setdefault(kind, prefix + entry.name)
    notes = []
    if others:
        kinds = sorted(others)
        counts = " and ".join(f"{others[kind]:,} {kind}{'s' if others[kind] > 1 else ''}" for kind in kinds)
        listed = ", ".join(examples[kind] for kind in kinds)
        notes.append(f"not indexed: {counts}, such as {listed}. To search them, save them as .jpg files")
    return Listing(dict(sorted(files.items())), unreadable, notes)
