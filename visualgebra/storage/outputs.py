"""The guard on every file that is written for a user: it replaces only our own, and appears whole or not at all."""

import json
import mmap
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from visualgebra.errors import StoreError
from visualgebra.storage.atomic import Writer, json_writer, partial_file, write_atomically
from visualgebra.storage.checksums import file_digest


class OutputKind(NamedTuple):
    """A kind of output. A file that holds one of its `marks` is an earlier one, and may be replaced."""

    name: str
    marks: tuple[bytes, ...] = ()


GALLERY = OutputKind("gallery", (b'<meta name="generator" content="visualgebra">', b"<style>.vg { font: 14px/1.45"))
PLOT = OutputKind("plot", (b"a visualgebra plot",))
ONNX = OutputKind("ONNX export", (b"\x12\x0bvisualgebra\x1a",))  # the field that names its producer
SHEET = OutputKind("sheet")  # never replaced, as it may hold a person's answers


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn the failures of a disk into one clear error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror or error}") from None


def require_free(path: Path, kind: OutputKind) -> None:
    """Raise if writing `path` would destroy anything. A command asks before it starts on work that takes time."""
    with reporting(path):
        if path.is_dir():
            raise StoreError(f"{path} is a folder: give the name of a file for the {kind.name}")
        if not path.is_file() or not path.stat().st_size:
            return
        if not kind.marks:
            raise StoreError(f"{path} exists, and may hold your answers: choose another name")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if not any(content.find(mark, 0, 1 << 26) >= 0 for mark in kind.marks):
                raise StoreError(f"{path} is not an earlier {kind.name} and would be overwritten: choose another name")


def write_output(path: Path, kind: OutputKind, write: Writer) -> None:
    require_free(path, kind)
    with reporting(path):
        if path.exists() and not path.is_file():  # a pipe or a device
            with path.open("wb") as stream:
                write(stream)
        else:
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), write)


def read_ledger(path: Path, kind: str) -> dict[str, Any]:
    """Return what `write_outputs` noted in `path`, or nothing if that is empty or absent."""
    with reporting(path):
        text = path.read_bytes() if path.exists() else b""
    with suppress(ValueError, AttributeError, RecursionError):
        if not text or json.loads(text).get("format") == f"visualgebra-{kind}":
            return dict(json.loads(text or b"{}"))
    raise StoreError(f"{path} is not from an earlier {kind} and would be overwritten: use another folder")


def write_outputs(
    ledger: Path, kind: str, about: Mapping[str, Any], files: Mapping[str, Writer], trusted: Iterable[str] = ()
) -> None:
    """Write all of some files beside `ledger`, or none. It notes their checksums, so that a later run knows them.

    `trusted` names those that are ours although they are not noted.
    """
    folder, noted, moves = ledger.parent, read_ledger(ledger, kind).get("files", {}), []
    with reporting(folder), ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        noted |= {name: file_digest(folder / name) for name in trusted if (folder / name).exists()}
        for name, write in files.items():
            partial, path = stack.enter_context(partial_file(folder, write, durable=False)), folder / name
            new, old = file_digest(partial), file_digest(path) if os.path.lexists(path) else None
            if old not in (None, new, noted.get(name)):
                raise StoreError(f"{path} is not from an earlier {kind} and would be overwritten: use another folder")
            noted[name] = new
            moves += [(partial, path)] * (old != new)
        record = json_writer({"format": f"visualgebra-{kind}", **about, "files": noted}, 1)
        for partial, path in [*moves, (stack.enter_context(partial_file(folder, record)), ledger)]:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(partial, path)


def bytes_writer(content: bytes) -> Writer:
    return lambda file: file.write(content)
