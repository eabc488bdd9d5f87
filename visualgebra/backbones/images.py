"""Finding the images in a folder, and decoding them as a person sees them."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in ("jpg", "jpeg", "jpe", "jfif", "png", "gif", "webp", "bmp", "tif", "tiff", "heic", "heif")
) | {".avif", ".ppm", ".pgm", ".jp2"}
# The content decides the format, but never one (EPS) that Pillow hands to another program.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
MAX_PIXELS = 80_000_000

Stamp = tuple[int, int]  # size in bytes, modification time in nanoseconds


class Listing(NamedTuple):
    files: dict[str, Stamp]  # by id, sorted
    unreadable: dict[str, str]  # files and folders that could not be looked at, with the reason


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def list_images(folder: Path) -> Listing:
    """Walk a folder, following links but entering no folder twice. Hidden names are passed over."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder" if folder.exists() else f"the folder {folder} is missing")
    files: dict[str, Stamp] = {}
    unreadable: dict[str, str] = {}
    seen: set[str] = set()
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
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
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
    return Listing(dict(sorted(files.items())), unreadable)


def _open(file: IO[bytes]) -> Image:
    """`Image.open`, less its limit on size, which only a global setting lifts. Ours applies to the reduced size."""
    from pi_heif import HeifImageFile, is_supported
    from PIL import Image

    Image.init()
    start = file.read(16)
    for opener, accepts in [*(Image.OPEN[name] for name in _FORMATS), (HeifImageFile, is_supported)]:
        if accepts is not None and accepts(start) is True:
            file.seek(0)
            with suppress(SyntaxError):  # how an opener passes a file on: AVIF and HEIF begin alike
                return opener(file, "")
    raise DataError("not an image" if start else "an empty file")


def open_image(path: Path, at_least: tuple[int, int]) -> Image:
    """An upright RGB image on white. A JPEG is decoded at a reduced size that still covers `at_least`."""
    from PIL import ImageOps

    try:
        with path.open("rb") as file, _open(file) as image:
            side = max(at_least)  # either side may end up as the width, once rotated
            image.draft(None, (side, side))
            if image.width * image.height > MAX_PIXELS:
                raise DataError(f"too large: {image.width}×{image.height} is over {MAX_PIXELS:,} pixels")
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except DataError:
        raise
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise DataError(f"cannot be decoded: {error}") from None


def _to_rgb(image: Image) -> Image:
    from PIL import Image

    if image.mode == "F" or image.mode.startswith("I"):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        peak = float(values.max())
        full = 65535 if peak > 255 or image.mode.startswith("I;16") else 255 if peak > 1 else 1
        image = Image.fromarray((values * (255 / max(full, peak))).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def read_pixels(path: Path, size: tuple[int, int]) -> np.ndarray:
    """The whole image resized to `size` (width, height) with no crop, as height × width × 3 bytes."""
    from PIL.Image import Resampling

    return np.asarray(open_image(path, size).resize(size, Resampling.BICUBIC))


def decode_all(
    folder: Path, ids: Iterable[str], read: Callable[[Path], np.ndarray], *, ahead: int
) -> Iterator[tuple[str, np.ndarray | str]]:
    """Each id with its pixels, or the reason it has none, in order. Threads run at most `ahead` in front."""

    def decode(image_id: str) -> tuple[str, np.ndarray | str]:
        try:
            return image_id, read(folder / image_id)
        except (DataError, OSError) as error:
            return image_id, str(error)

    pool = ThreadPoolExecutor(min(16, os.cpu_count() or 1))
    queue: deque[Future[tuple[str, np.ndarray | str]]] = deque()
    try:
        for image_id in ids:
            queue.append(pool.submit(decode, image_id))
            if len(queue) > ahead:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
