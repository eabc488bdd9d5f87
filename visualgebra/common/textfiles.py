"""Opening a text file, in whichever encoding it was saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from visualgebra.errors import DataError

# What editors and spreadsheets write. Offered every encoding there is, chardet picks rare ones for short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp850", "cp866"),
    *("mac-roman", "koi8-r", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
_SAMPLE_BYTES = 1 << 25


def _encoding_of(path: Path) -> str:
    with path.open("rb") as raw:
        sample = raw.read(min(_SAMPLE_BYTES, path.stat().st_size))
    if sample.isascii() and b"\0" not in sample:  # as most files are, and a folder may have thousands
        return "utf-8"
    import chardet

    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found is None or found == "ascii" else found


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, with its line ends as they are. A failure to read it is a `DataError`."""
    try:
        file = path.open(encoding=_encoding_of(path) if encoding is None else encoding, newline="")
    except (OSError, LookupError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    with file:
        try:
            yield file
        except UnicodeError as error:
            raise DataError(f"{path} cannot be decoded ({error}): save it as UTF-8, or name its --encoding") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the lines of a text file that are not blank, stripped, with their numbers."""
    with open_text(path) as file:
        lines = ((number, line.strip().strip("\ufeff\x1a")) for number, line in enumerate(file, 1))
        return [(number, line) for number, line in lines if line]
