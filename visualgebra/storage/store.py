"""Folders of arrays with a JSON manifest: the container of indexes, models and tuned backbones.

Data files carry a checksum in their names and never change. Replacing the manifest is the one step that
publishes a new version, so a reader sees the old folder or the new one, whenever a writer dies.
"""

import json
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from visualgebra.errors import StoreError, log
from visualgebra.storage.atomic import Writer, json_writer, partial_file, write_atomically
from visualgebra.storage.cache import is_entry
from visualgebra.storage.checksums import digest, file_digest

VERSIONS = {"index": 3, "model": 4, "backbone": 1}
_ALWAYS_VERIFY_BYTES = 64 << 20
_OUR_FILE = re.compile(r"[a-z0-9_]+-[0-9a-f]{32}\.(npy|json|safetensors)|\.partial-[0-9a-f]{32}")

T = TypeVar("T")
Entry = Mapping[str, Any]  # what a manifest says of one file: its name, size and checksum


class Damaged(StoreError):
    """A file of a stored folder is missing, cut short or altered."""


@contextmanager
def writing(folder: Path, kind: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a folder's write lock, and turn the failures of a disk into one clear error."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_foreign_manifest(folder / f"{kind}.json", kind)
        lock = FileLock(folder / f".{kind}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if not wait:
                raise
            log.info("waiting for another process that is writing %s", folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise StoreError(
            f"cannot write the {kind} in {folder}: {error.strerror or error}. What it held is unchanged"
        ) from error


def _refuse_foreign_manifest(path: Path, kind: str) -> None:
    if path.exists() and path.stat().st_size and not (is_ours(path.parent, kind) or is_entry(path.parent)):
        raise StoreError(f"{path} is not a visualgebra {kind} and would be overwritten: use another folder")


def publish(folder: Path, kind: str, meta: Mapping[str, Any], files: Mapping[str, Writer | Entry]) -> None:
    """Write `files` (by name, such as `vectors.npy`), then the manifest. The caller holds `writing`.

    A file that the folder has already may be given by its entry in the present manifest.
    """
    entries, earlier = dict[str, Entry](), _named(folder, kind)
    for name, write in files.items():
        if isinstance(write, Mapping):
            entries[name] = write
            continue
        with partial_file(folder, write) as partial:
            checksum = file_digest(partial)
            stem, suffix = name.rpartition("/")[2].split(".")
            target = folder / f"{stem}-{checksum}.{suffix}"
            if not target.exists() or file_digest(target) != checksum:  # Windows cannot replace a mapped file
                os.replace(partial, target)
        entries[name] = {"file": target.name, "bytes": target.stat().st_size, "xxh3_128": checksum}
        _mark_verified(target)
    manifest = {"format": f"visualgebra-{kind}", "version": VERSIONS[kind], **meta, "files": entries}
    manifest = json.loads(json.dumps(manifest))
    write_atomically(folder / f"{kind}.json", json_writer({**manifest, "checksum": digest(manifest)}, 1))
    sweep(folder, kind, earlier)


def _named(folder: Path, kind: str) -> set[str]:
    with suppress(StoreError):
        return {entry["file"] for entry in read_manifest(folder, kind)["files"].values()}
    return set()


def leftovers(folder: Path, kind: str) -> list[Path]:
    """Return the files that are named as this kind's data files are, but that the manifest does not list."""
    current = _named(folder, kind)
    # An index and a model may share a folder. Only an index has .npy files, and its columns come and go.
    stems = (*{name.rpartition("-")[0] + "-" for name in current}, ".partial-")
    ours = (path for path in folder.iterdir() if _OUR_FILE.fullmatch(path.name) and path.name not in current)
    return [path for path in ours if path.name.startswith(stems) or (kind == "index" and path.suffix == ".npy")]


def sweep(folder: Path, kind: str, earlier: Container[str] = ()) -> None:
    """Remove those `leftovers` that are surely ours. The caller holds `writing`.

    A file is ours if an `earlier` manifest named it, or if its name holds its own checksum.
    """
    for path in leftovers(folder, kind):
        with suppress(OSError):  # Windows refuses while a reader maps the file
            if path.name in earlier or path.name[0] == "." or path.stem.endswith(file_digest(path)):
                path.unlink()
                _marker(path).unlink()


def discard(folder: Path, kind: str) -> None:
    """Remove a cached folder: our own files, and then the folder if that leaves it empty."""
    with suppress(OSError):
        for path in folder.iterdir():
            name = path.name.removeprefix(".").removesuffix(".verified") if path.suffix == ".verified" else path.name
            if _OUR_FILE.fullmatch(name) or name in (f"{kind}.json", f".{kind}.lock"):
                path.unlink()
        folder.rmdir()


def is_ours(folder: Path, kind: str) -> bool:
    """Say whether the folder has a manifest that starts as ours do, even if the rest is damaged."""
    with suppress(OSError), (folder / f"{kind}.json").open("rb") as file:
        return bool(re.match(rb'\s*\{\s*"format":\s*"visualgebra-%s"' % kind.encode(), file.read(100)))
    return False


def holds(folder: Path, kind: str) -> bool:
    return (folder / f"{kind}.json").is_file()


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    path = folder / f"{kind}.json"
    if not path.is_file():
        raise StoreError(f"there is no {kind} in {folder}: {path.name} is missing")
    try:
        manifest = json.loads(path.read_bytes())
        ours, newer = manifest["format"] == f"visualgebra-{kind}", manifest["version"] > VERSIONS[kind]
    except OSError as error:
        raise StoreError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, kind, f"{path.name} is cut short or is not a manifest") from None
    sealed = manifest.get("checksum") == digest({key: manifest[key] for key in manifest if key != "checksum"})
    if not sealed and (is_entry(folder) or (ours and not newer)):
        raise _damaged(folder, kind, f"{path.name} was altered")
    if not ours:
        raise StoreError(f"{path} is not a visualgebra {kind}")
    if newer:
        raise StoreError(
            f"the {kind} in {folder} has format version {manifest['version']}, newer than the version "
            f"{VERSIONS[kind]} that this release reads: upgrade visualgebra"
        )
    return manifest


def read(folder: Path, kind: str, load: Callable[[dict[str, Any], dict[str, Path]], T]) -> T:
    """Verify a folder and hand its manifest and files to `load`, again if a writer replaces them meanwhile."""
    while True:
        manifest = read_manifest(folder, kind)
        try:
            paths = {name: _verified(folder, kind, entry) for name, entry in manifest["files"].items()}
            return load(manifest, paths)
        except FileNotFoundError as error:
            if read_manifest(folder, kind) == manifest:
                raise _damaged(folder, kind, f"{Path(error.filename or '').name} is missing") from None


def _verified(folder: Path, kind: str, entry: Entry) -> Path:
    """Return the path of a file that matches its entry. A large one is read again only once it has been touched."""
    path = folder / Path(entry["file"]).name
    size = path.stat().st_size
    if size != entry["bytes"]:
        raise _damaged(folder, kind, f"{path.name} has {size:,} bytes instead of {entry['bytes']:,}")
    with suppress(OSError):
        if size > _ALWAYS_VERIFY_BYTES and _marker(path).read_text() == _stamp(path):
            return path
    if file_digest(path) != entry["xxh3_128"]:
        raise _damaged(folder, kind, f"{path.name} was altered")
    _mark_verified(path)
    return path


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.verified")


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_mtime_ns} {status.st_ctime_ns}"


def _mark_verified(path: Path) -> None:
    with suppress(OSError):  # a read-only folder is simply checked each time
        if path.stat().st_size > _ALWAYS_VERIFY_BYTES:
            _marker(path).write_text(_stamp(path))


def _damaged(folder: Path, kind: str, cause: str) -> StoreError:
    return Damaged(f"the {kind} in {folder} is damaged: {cause}. Restore it, or delete it and make it again")
