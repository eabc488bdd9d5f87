"""Decoding images as a person sees them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import IO, TYPE_CHECKING, TypeVar

import numpy as np

from visualgebra.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageCms import ImageCmsTransform

# The content decides the format, but never one (EPS) that Pillow hands to another program.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")
_JPEG = b"\xff\xd8"  # how one starts
_TURNS = dict(
    enumerate(
        ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"), 2
    )
)  # by EXIF orientation
MAX_PIXELS = 80_000_000  # as decoded
MAX_JPEG_PIXELS = 400_000_000  # as stored: a progressive JPEG is held whole, however small it is decoded
_MARGIN = 2  # times the wanted size, down to which averaging blocks of pixels hardly changes what resizing gives
_NEARLY_WHITE, _MOSTLY = 215, 0.5
_PILLOWS_LIMIT = Lock()

T = TypeVar("T")


@contextmanager
def _any_size() -> Iterator[None]:
    """Lift Pillow's limit on pixels for a moment. It is one global, and its JPEG reader checks the size as stored."""
    from PIL import Image

    with _PILLOWS_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _open(file: IO[bytes]) -> Image:
    """Open an image without the size limit of `Image.open`, as ours applies to the size at which it is decoded."""
    from pi_heif import HeifImageFile, is_supported
    from PIL import Image

    from visualgebra.backbones.rare_formats import read_rare_header

    Image.init()
    start = file.read(16)
    for opener, accepts in [*(Image.OPEN[name] for name in _FORMATS), (HeifImageFile, is_supported)]:
        if accepts is not None and accepts(start) is True:
            file.seek(0)
            # A SyntaxError is how an opener passes a file on: AVIF and HEIF begin alike.
            with suppress(SyntaxError), _any_size() if start.startswith(_JPEG) else nullcontext():
                return opener(file, "")
    if (header := read_rare_header(file, 4 * MAX_PIXELS)) is not None:
        return header
    raise DataError("not an image" if start else "an empty file")


def open_image(source: Path | Image, at_least: tuple[int, int]) -> Image:
    """Return an upright, opaque sRGB image. A file's may be smaller than is stored, but still covers `at_least`."""
    try:
        if not isinstance(source, Path):
            return _as_seen(source.copy(), _orientation(source))
        side = max(at_least)  # either side may end up as the width, once rotated
        with source.open("rb") as file:
            try:
                return _decode(file, side)
            except OSError:
                if (whole := _decode_unterminated(file, side)) is None:
                    raise
                return whole
    except DataError:
        raise
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise DataError(f"cannot be decoded: {getattr(error, 'strerror', None) or error}") from None


def has_cheap_metadata(image: Image) -> bool:
    """Say whether an image's EXIF data can be asked for. Pillow may decode a whole PNG to find it."""
    return image.format != "PNG" or image.width * image.height <= MAX_PIXELS


def upright_size(image: Image) -> tuple[int, int]:
    """Return the width and height of an opened image, as it is shown."""
    is_upright = image.format in ("TIFF", "JXL") or not has_cheap_metadata(image)
    return image.size if is_upright or _orientation(image) not in (5, 6, 7, 8) else image.size[::-1]


def _decode(file: IO[bytes], side: int) -> Image:
    from visualgebra.backbones.rare_formats import decode_rare, is_rare

    image = _open(file)
    width, height = image.size
    image.draft(None, (side, side))
    if image.width * image.height > MAX_PIXELS or width * height > MAX_JPEG_PIXELS:
        limit = MAX_JPEG_PIXELS if width * height > MAX_JPEG_PIXELS and image.format == "JPEG" else MAX_PIXELS
        raise DataError(f"too large: {width}×{height} is over {limit:,} pixels")
    if is_rare(image):
        return _as_seen(*decode_rare(file, image, 4 * MAX_PIXELS), side)
    deep = image.mode == "RGB" and any("RGB;16" in str(tile.args) for tile in getattr(image, "tile", ()))
    image.load()
    seen: Image = image
    if deep and np.asarray(image).max() < 16:  # 12 bits in 16, of which Pillow keeps the top 8
        seen = image.point(lambda value: 17 * value)
    return _as_seen(seen, _orientation(image), side)


def _decode_unterminated(file: IO[bytes], side: int) -> Image | None:
    """Decode a JPEG that lacks nothing but its end marker. What is put before the marker then changes no pixel."""
    file.seek(0)
    if not (data := file.read()).startswith(_JPEG):
        return None
    plain, padded = (_decode(BytesIO(data + filler + b"\xff\xd9"), side) for filler in (b"", b"\x5a\xc3" * 64))
    return plain if plain.tobytes() == padded.tobytes() else None


def _orientation(image: Image) -> object:
    try:
        return image.getexif().get(0x0112)
    except Exception:  # damaged EXIF data costs the photo nothing but its rotation
        return None


def _as_seen(image: Image, orientation: object, side: int | None = None) -> Image:
    from PIL import Image, ImageCms

    from visualgebra.backbones.rare_formats import to_bytes

    profile = image.info.get("icc_profile")
    if image.mode == "F" or image.mode.startswith("I"):
        image = Image.fromarray(to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, _ground(layer))
        image.paste(layer, mask=layer)
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if side and (factor := min(image.size) // (_MARGIN * side)) > 1:  # converting colours takes as long as decoding
        image = image.resize((image.width // factor, image.height // factor), Image.Resampling.BOX)
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = ImageCms.applyTransform(image, transform) or image
    if isinstance(orientation, int) and orientation in _TURNS:
        image = image.transpose(Image.Transpose[_TURNS[orientation]])
    image = image.convert("RGB")  # always a copy: a decoder's own image needs its `info`
    image.info = {}  # so that nothing turns or converts it again
    return image


def _ground(layer: Image) -> str:
    """Return the colour to put behind a transparent picture: white, unless most of it would vanish on that."""
    pixels = np.asarray(layer.reduce(max(1, max(layer.size) // 256)))
    darkest, opacity = pixels[..., :3].min(-1), pixels[..., 3]
    return "black" if opacity[darkest >= _NEARLY_WHITE].sum() > _MOSTLY * opacity.sum() else "white"


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCmsTransform | None:
    """Return the conversion to sRGB, or None if the profile changes no colour, is damaged or has other channels."""
    from PIL import Image, ImageCms

    try:
        # Without its cache of the last pixel, one transform can serve several threads.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(ImageCms.getOpenProfile(BytesIO(profile)), srgb, mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None
    colours = Image.fromarray((np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)).convert(mode)
    change = np.asarray(transform.apply(colours), int) - np.asarray(colours.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None


def read_pixels(source: Path | Image, size: tuple[int, int]) -> np.ndarray:
    """Return the whole image resized to `size` (width, height) with no crop, as height × width × 3 bytes."""
    from PIL.Image import Resampling

    return np.asarray(open_image(source, size).resize(size, Resampling.BICUBIC))


def decode_all(
    folder: Path, ids: Iterable[str], read: Callable[[Path], T], *, ahead: int
) -> Iterator[tuple[str, T | str]]:
    """Yield each id with what `read` gives, or why it failed, in order. Threads run at most `ahead` in front."""

    def decode(image_id: str) -> tuple[str, T | str]:
        try:
            return image_id, read(folder / image_id)
        except (DataError, OSError) as error:
            return image_id, str(error)

    pool = ThreadPoolExecutor(min(16, os.cpu_count() or 1))
    queue: deque[Future[tuple[str, T | str]]] = deque()
    try:
        for image_id in ids:
            queue.append(pool.submit(decode, image_id))
            if len(queue) > ahead:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_header(path: Path) -> Iterator[Image]:
    """Open an image for its size and metadata. No pixel is decoded, but for those of JPEG XL."""
    with path.open("rb") as file:
        yield _open(file)
