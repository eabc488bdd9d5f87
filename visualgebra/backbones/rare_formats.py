"""The images that Pillow cannot decode rightly: JPEG XL, and TIFFs with more than eight bits in a sample."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from visualgebra.errors import DataError

_JXL_STREAM, _JXL_BOXES = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK = 0, 1, 2, 5  # a TIFF's photometric interpretations
_BITS, _PHOTOMETRIC, _ORIENTATION = 258, 262, 274  # TIFF tags
_MOST_METADATA = 1 << 24  # bytes


class Header(Image.Image):
    """The upright size and the metadata of an image that Pillow cannot open."""

    picture: Image.Image | None = None  # where the size was known only by decoding

    def __init__(self, kind: str, size: tuple[int, int], exif: Image.Exif, xmp: bytes | None) -> None:
        super().__init__()
        self.format, self._size, self._mode, self._own_exif = kind, size, "RGB", exif
        self.info = {"xmp": xmp}

    def getexif(self) -> Image.Exif:
        return self._own_exif


def read_rare_header(file: IO[bytes], most_samples: int) -> Header | None:
    """Return None for a file that is neither JPEG XL nor TIFF."""
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    if start.startswith((_JXL_STREAM, _JXL_BOXES)):
        return _jxl_header(file.read(), most_samples)
    return _tiff_header(file) if start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") else None


def is_rare(image: Image.Image) -> bool:
    """Say whether an opened image is for `decode_rare`."""
    tags = getattr(image, "tag_v2", {})
    is_deep = max(tags.get(_BITS, (8,))) > 8 and tags.get(_PHOTOMETRIC) in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK)
    return is_deep or isinstance(image, Header)


def decode_rare(file: IO[bytes], image: Image.Image, most_samples: int) -> tuple[Image.Image, object]:
    """Return the first picture in the file with a byte for each sample, and the orientation that is still to apply."""
    if isinstance(image, Header) and image.picture is not None:
        return image.picture, None
    file.seek(0)
    return _decode_tiff(file, most_samples)


def to_bytes(values: np.ndarray, full: float | None = None) -> np.ndarray:
    """Scale samples so that `full` is 255. By default that is the least of 1, 255, 4,095 and 65,535 that holds them."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        if full is None and np.quantile(values.ravel()[:: 1 + values.size // 100_000], 0.9) <= 1:
            full = 1  # highlights may be brighter than white
    if full is None:
        peak = float(values.max())
        full = next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
    scaled = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), 256):
        scaled[top : top + 256] = (values[top : top + 256] * np.float32(255 / full)).round().clip(0, 255)
    return scaled


def _nominal_white(values: np.ndarray) -> float:
    return np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1


def _picture(mode: str, samples: np.ndarray) -> Image.Image:
    return Image.frombytes(mode, (samples.shape[1], samples.shape[0]), samples.tobytes())


def _tiff_header(file: IO[bytes]) -> Header:
    from tifffile import TiffFile

    exif = Image.Exif()
    with suppress(Exception):  # damaged EXIF data
        exif.load_from_fp(file)
    with TiffFile(file, offset=0) as tiff:
        page = tiff.pages.first
        size = page.imagewidth, page.imagelength
        turned = page.tags.valueof(_ORIENTATION, 1) > 4
        return Header("TIFF", size[::-1] if turned else size, exif, page.tags.valueof("XMP"))


def _decode_tiff(file: IO[bytes], most_samples: int) -> tuple[Image.Image, object]:
    from tifffile import TiffFile

    with TiffFile(file, offset=0) as tiff:
        page = tiff.pages.first
        if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK):
            raise DataError("a TIFF whose colours are not grey, RGB or CMYK")
        if page.size > most_samples:
            raise DataError(f"too large: {page.size:,} samples are over {most_samples:,}")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes × height × width × samples in each
        profile, orientation = page.tags.valueof("InterColorProfile"), page.tags.valueof(_ORIENTATION)
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    mode = {_RGB: "RGB", _CMYK: "CMYK"}.get(page.photometric, "RGB" if samples.shape[2] == 3 else "L")
    full = None if page.bitspersample in (16, 32, 64) else 2**page.bitspersample - 1
    colours = to_bytes(samples[..., : len(mode)], full)
    if page.photometric == _WHITE_IS_ZERO:
        colours = 255 - colours
    if mode != "CMYK" and samples.shape[2] > len(mode) and any(page.extrasamples[:1]):
        opacity = to_bytes(samples[..., len(mode)], full or _nominal_white(samples))
        colours, mode = np.dstack([colours, opacity]), mode + ("a" if page.extrasamples[0] == 1 else "A")
    picture = _picture(mode, colours).convert(mode.upper())
    picture.info["icc_profile"] = profile
    return picture, orientation


def further_pages(file: IO[bytes]) -> int:
    """Return how many pages a TIFF has after its first, without its previews and masks."""
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        return sum(not (page.aspage().is_reduced or page.aspage().is_mask) for page in tiff.pages[1:])


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and the content of each box of a JPEG XL file. A bare stream has none."""
    start = 0 if data.startswith(_JXL_BOXES) else len(data)
    while start + 8 <= len(data):
        (length, kind), head = struct.unpack_from(">I4s", data, start), 8
        if length == 1:
            length, head = struct.unpack_from(">Q", data, start + 8)[0], 16
        end = start + max(length, head) if length else len(data)
        yield kind, data[start + head : end]
        start = end


def _jxl_header(data: bytes, most_samples: int) -> Header:
    from imagecodecs import brotli_decode

    picture, found, exif = _decode_jxl(data, most_samples), {}, Image.Exif()
    for kind, content in _boxes(data):
        if kind == b"brob":  # a compressed box
            with suppress(Exception):  # damaged metadata
                found[content[:4]] = bytes(brotli_decode(content[4:], out=_MOST_METADATA))
        else:
            found[kind] = content
    with suppress(Exception):
        exif.load(found[b"Exif"][4 + int.from_bytes(found[b"Exif"][:4]) :])
    header = Header("JXL", picture.size, exif, found.get(b"xml "))
    header.picture = picture
    return header


def _decode_jxl(data: bytes, most_samples: int) -> Image.Image:
    from imagecodecs import jpegxl_decode, jpegxl_decode_jpeg

    room = np.empty(most_samples, np.uint8)  # only what is written to takes memory
    try:
        samples = np.atleast_3d(jpegxl_decode(data, index=0, numthreads=1, out=room.data))  # type: ignore[arg-type]
    except ValueError:
        raise DataError(f"too large: its samples take over {most_samples:,} bytes") from None
    if samples.ndim != 3 or samples.shape[2] > 4:
        raise DataError("a JPEG XL image whose colours are not grey or RGB")
    mode = ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
    picture = _picture(mode, to_bytes(samples, None if samples.dtype == np.uint16 else _nominal_white(samples)))
    if any(kind == b"jbrd" for kind, _ in _boxes(data)):  # it was a JPEG, and only that shows its colour profile
        with suppress(Exception):
            original = JpegImageFile(BytesIO(jpegxl_decode_jpeg(data, numthreads=1)))
            picture.info["icc_profile"] = original.info.get("icc_profile")
    return picture
