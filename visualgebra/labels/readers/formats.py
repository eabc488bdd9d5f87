"""Finding the reader of a label file or folder.

A reader is a module with a `NAME`, `matches(content)`, which looks for the format's signature, and
`read(path, content)`, which gives a table. The first that matches is used, and the plain table comes last.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from visualgebra.common.garbage import collector_paused
from visualgebra.common.markup import read_xml
from visualgebra.errors import DataError
from visualgebra.labels.readers import (
    answers,
    awa2,
    box_rows,
    cached,
    coco,
    coco_results,
    createml,
    cub,
    cvat,
    exiftool,
    fiftyone,
    huggingface,
    label_studio,
    label_studio_flat,
    labelme,
    lvis,
    mit_states,
    open_images,
    pairs,
    photo_folder,
    roboflow,
    voc,
    yolo,
    zappos,
)
from visualgebra.labels.readers.folder import Folder
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.parts import Part, concatenate, in_split_of, under
from visualgebra.labels.readers.placing import placed
from visualgebra.labels.readers.yolo_settings import Settings
from visualgebra.tables.files import read_table, table_from_frame
from visualgebra.tables.records import JSON_SUFFIXES, read_json, table_from_json
from visualgebra.tables.table import Table

JSON = [lvis, coco, coco_results, label_studio, label_studio_flat, fiftyone, createml, labelme, exiftool]
XML = [cvat, voc]
TABLES = [answers, label_studio_flat, open_images, exiftool, huggingface, roboflow, zappos, box_rows]
FOLDERS = [cub, awa2, pairs, mit_states, yolo]

# The files that tools write into an export's folder, or into each of its splits.
_EXPORTED = re.compile(
    r"metadata\.(csv|jsonl|parquet)|_annotations\.(coco\.json|createml\.json|csv)|_classes\.csv|annotations\.xml"
    r"|(train|validation|test)-\d+-of-\d+.*\.parquet|instances_\w+\.json"
)
# Names that other files have too, so they count only where there is no folder for each class.
_MAYBE_EXPORTED = re.compile(r"(labels|samples|result|annotations)\.json")
_MOST_TRIED = 20  # JSON files of unknown names
_WAY_OUT = "export it as COCO, or save a table with a row for each image"


def read_labels(
    path: Path, encoding: str | None = None, separator: str | None = None, images: Path | None = None
) -> Table:
    """Read a file or folder, with any boxes as shares of the upright photos. Those are in `images`, or near `path`."""
    return _with_shares(read_as_stated(path, encoding, separator), path, images)


def read_frame(frame: Any, images: Path | None = None) -> Table:
    """Read a data frame, as `read_labels` would a file of it."""
    table = table_from_frame(frame)
    return _with_shares(_by_signature([open_images, box_rows], Path(table.source), table) or table, None, images)


def _with_shares(table: Table, path: Path | None, images: Path | None) -> Table:
    if isinstance(table, ObjectTable) and not table.objects.is_predicted:
        table.objects, unsized = placed(table.objects, path, images)
        if unsized:
            table.notes.append(
                f"{table.source} has no width and height for {unsized:,} images, and their photos were not found, "
                "so their boxes count as tags"
            )
    return table


@collector_paused()
def read_as_stated(path: Path, encoding: str | None = None, separator: str | None = None) -> Table:
    """Read a file or folder, with any boxes in its own unit."""
    if path.is_dir():
        return _by_signature(FOLDERS, path, folder := Folder(path)) or _read_folder(folder, encoding, separator)
    if answers.is_as_written(path) and encoding is None:
        return answers.read(path, answers.read_rows(path))
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        return _read_json(path, encoding)
    if suffix in (".xml", ".xmp"):
        root = read_xml(path, encoding)
        if table := _by_signature(XML, path, root):
            return table
        way_out = "give the folder of photos that it belongs to" if suffix == ".xmp" else _WAY_OUT
        raise DataError(f"{path} is XML of <{root.tag.rpartition('}')[2][:40]}>, not CVAT or PASCAL VOC: {way_out}")
    if suffix in (".yaml", ".yml"):
        if not Settings.read(path):
            raise DataError(f"{path} is YAML, but has no YOLO class names: {_WAY_OUT}")
        return read_as(yolo, path, Folder(path.parent))
    table = read_table(path, encoding=encoding, separator=separator)
    return _by_signature(TABLES, path, table) or table


def _by_signature(readers: Sequence[ModuleType], path: Path, content: Any) -> Table | None:
    return next((read_as(reader, path, content) for reader in readers if reader.matches(content)), None)


def read_as(reader: ModuleType, path: Path, content: Any, *options: Any) -> Table:
    """Return what a reader makes of some content, or say that this does not follow its format."""
    try:
        return reader.read(path, content, *options)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else f"a field has the wrong form ({error})"
        raise DataError(f"{path} looks like {reader.NAME}, but does not follow it: {cause[:200]}") from None


def _read_json(path: Path, encoding: str | None) -> Table:
    """Read JSON in any format. A large COCO file is read once, and then comes from the cache."""
    version = cached.version_of(path, encoding)
    if version and (kept := cached.kept_table(path, version)):
        return kept
    content = read_json(path, encoding)
    table = _by_signature(JSON, path, content) or _plain_json(path, content)
    if version and isinstance(table, ObjectTable) and coco.matches(content):
        cached.keep_table(path, version, table)
    return table


def _plain_json(path: Path, content: Any) -> Table:
    """Read JSON as a plain table, or refuse it if it has a structure of its own."""
    if isinstance(content, dict):
        nested = [key for key, value in content.items() if _holds_objects(value)]
        if isinstance(content.get("images"), list):
            known = set(nested) <= {"images", "info", "licenses"}
        else:
            known = not nested or all(isinstance(value, dict | None) for value in content.values())
        if not known:
            keys = ", ".join(repr(key[:30]) for key in list(content)[:6])
            raise DataError(f"{path} is JSON with the keys {keys}, which is no format that can be read: {_WAY_OUT}")
    table = table_from_json(path, content)
    return _by_signature([box_rows], path, table) or table


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _read_folder(folder: Folder, encoding: str | None, separator: str | None) -> Table:
    def named(pattern: re.Pattern[str]) -> list[str]:
        return sorted(name for name in folder.files if pattern.fullmatch(name.rpartition("/")[2]))

    def read(name: str) -> Table:
        return read_as_stated(folder.path / name, encoding, separator)

    files = [name for name in zappos.METADATA if name in folder.files] or named(_EXPORTED)
    has_classes = not files and len(set(photo_folder.classes_of(folder.images).values())) > 1
    if not files and not has_classes:
        files = named(_MAYBE_EXPORTED)
    files = files or _exports_of_any_name(folder, encoding)
    if top := [name for name in files if name.startswith("metadata.") or name in zappos.METADATA]:
        return read(top[0])
    if files:
        homes = {name: re.sub(r"(^|/)(annotations|data)$", "", name.rpartition("/")[0]) for name in files}
        apart = len(set(homes.values())) > 1
        renamers = {name: under(home) if apart else in_split_of(name, folder) for name, home in homes.items()}
        return concatenate(folder.path, [(read(name), rename) for name, rename in renamers.items()])
    if parts := _one_for_each_image(folder, encoding):
        return concatenate(folder.path, parts)
    if not has_classes and (results := coco_results.files_in(folder.path)):
        return read(results[0].name)
    return photo_folder.read(folder.path, folder)


def _exports_of_any_name(folder: Folder, encoding: str | None) -> list[str]:
    """Return the JSON files that a labelling tool wrote for many images. Captions count only if there are no others."""
    names = [name for name in folder.with_suffix(".json") if not folder.has_image_for(name)]
    found = []
    for name in sorted(names, key=lambda name: (not name.startswith("annotations/"), name.count("/")))[:_MOST_TRIED]:
        with suppress(DataError):
            content = read_json(folder.path / name, encoding)
            if (
                fiftyone.matches(content)
                or label_studio.matches(content)
                or (coco.matches(content) and content.get("annotations"))
            ):
                found.append(name)
    return [name for name in found if "captions" not in name] or found


def _one_for_each_image(folder: Folder, encoding: str | None) -> list[Part]:
    """Read a file for each image. It is about the image of its own name, as the name inside is often out of date."""
    for suffix, parse, reader in ((".xml", read_xml, voc), (".json", read_json, labelme)):
        files = [name for name in folder.with_suffix(suffix) if folder.has_image_for(name)] or folder.with_suffix(
            suffix
        )
        try:
            if not (files and reader.matches(parse(folder.path / files[0], encoding))):
                continue
        except DataError:
            if folder.has_image_for(files[0]):
                raise
            continue
        parts: list[Part] = []
        for name in files:
            if reader.matches(content := parse(folder.path / name, encoding)):
                parts.append((read_as(reader, folder.path / name, content), cache(partial(_image_for, folder, name))))
        return parts
    return []


def _image_for(folder: Folder, file: str, named_inside: str) -> str:
    stem = Path(file).stem
    unseen = named_inside if Path(named_inside).stem == stem else stem
    return folder.image_of(file, named_inside) or folder.image_of(named_inside, named_inside) or unseen
