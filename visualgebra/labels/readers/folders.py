"""Labels that are folders: one folder for each class, and research data sets as their authors ship them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import list_images
from visualgebra.errors import DataError
from visualgebra.labels.readers.json_tables import read_export
from visualgebra.tables.files import JSON_SUFFIXES, read_json, read_table
from visualgebra.tables.table import Column, Table
from visualgebra.textfiles import read_lines

Pair = tuple[str, str]
SPLITS = ("train", "val", "test")
_SPLIT_FOLDERS = {*SPLITS, "valid", "validation"}
_ANSWERS = ["0", "1", ""]
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def read_labels(path: Path, encoding: str | None, separator: str | None) -> Table:
    path = next((path / name for name in _METADATA if (path / name).is_file()), path)
    if inner := [file for name in _METADATA for file in path.glob(f"*/{name}")]:
        raise DataError(f"the labels are in {', '.join(map(str, inner[:4]))}: give each with --labels")
    if path.suffix.lower() in JSON_SUFFIXES:
        return read_export(path, read_json(path, encoding))
    return read_folder(path) if path.is_dir() else read_table(path, encoding=encoding, separator=separator)


def read_folder(folder: Path) -> Table:
    for root in (folder, folder / "CUB_200_2011", folder / "Animals_with_Attributes2"):
        if (root / "attributes" / "image_attribute_labels.txt").is_file():
            return _read_cub(root)
        if (root / "predicate-matrix-binary.txt").is_file():
            return _read_awa2(root)
    if any(folder.glob("compositional-split*")):
        return read_pair_folder(folder).table()
    rows = []
    for name in list_images(folder).files:
        parts = name.split("/")[:-1]
        classes = parts[1:] if len(parts) > 1 and parts[0].lower() in _SPLIT_FOLDERS else parts
        if classes:
            rows.append((name, (classes[0],)))
    if not rows:
        raise DataError(f"{folder} holds no labels: expected a folder of images for each class, or a metadata.csv")
    return Table.from_rows(str(folder), ["image", "label"], enumerate(rows, 1), unit="image", id_column="image")


def _numbered(path: Path) -> dict[int, str]:
    """A file of `number name` lines."""
    names = {}
    for line, text in read_lines(path):
        number, *name = text.split(maxsplit=1)
        if not (number.isdecimal() and name):
            raise DataError(f"{path}, line {line}: expected a number and a name")
        names[int(number)] = name[0]
    return names


def _matrix(path: Path, columns: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        return np.loadtxt(path, dtype=np.int32, usecols=columns, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None


def _matrix_table(root: Path, ids: list[str], names: list[str], answers: np.ndarray) -> Table:
    rows = np.arange(len(ids), dtype=np.int32)
    columns = [Column(name, list(_ANSWERS), answers[:, at]) for at, name in enumerate(names)]
    return Table(str(root), [Column("image", list(ids), rows), *columns], rows + 1, "image", "image")


def _read_cub(root: Path) -> Table:
    """Every answer counts, whatever its certainty. The archive unpacks attributes.txt beside its folder."""
    places = [root / "attributes.txt", root / "attributes" / "attributes.txt", root.resolve().parent / "attributes.txt"]
    names = _numbered(next((place for place in places if place.is_file()), places[-1]))
    images = _numbered(root / "images.txt")
    path = root / "attributes" / "image_attribute_labels.txt"
    triples = _matrix(path, (0, 1, 2))  # some lines have a stray extra cell after these
    valid = np.isin(triples[:, 0], list(images)) & np.isin(triples[:, 1], list(names)) & np.isin(triples[:, 2], (0, 1))
    if not valid.all():
        raise DataError(f"{path}, line {valid.argmin() + 1}: an unlisted image or attribute, or an answer not 0 or 1")
    answers = np.full((max(images) + 1, max(names) + 1), _ANSWERS.index(""), np.int8)
    answers[triples[:, 0], triples[:, 1]] = triples[:, 2]
    return _matrix_table(root, list(images.values()), list(names.values()), answers[list(images)][:, list(names)])


def _read_awa2(root: Path) -> Table:
    """Each image has the attributes of its class."""
    classes = {name: row for row, name in enumerate(_numbered(root / "classes.txt").values())}
    names = list(_numbered(root / "predicates.txt").values())
    matrix = _matrix(root / "predicate-matrix-binary.txt")
    if matrix.shape != (len(classes), len(names)) or not np.isin(matrix, (0, 1)).all():
        raise DataError(
            f"{root / 'predicate-matrix-binary.txt'} must be {len(classes)} classes by {len(names)} predicates "
            f"of 0 and 1, but it is {matrix.shape[0]} by {matrix.shape[1]}"
        )
    ids = list(list_images(root / "JPEGImages").files)
    if stray := next((name for name in ids if name.split("/")[0] not in classes), None):
        raise DataError(f"{root / 'JPEGImages' / stray} is not in the folder of a class in classes.txt")
    return _matrix_table(root, ids, names, matrix[[classes[name.split("/")[0]] for name in ids]].astype(np.int8))


@dataclass(frozen=True)
class PairFolder:
    """An attribute-object data set. Ids are relative to its `images` folder."""

    folder: Path
    ids: list[str]
    pairs: list[Pair]  # of each image
    splits: list[str]  # of each image: train, val or test
    listed: dict[str, list[Pair]]  # the pairs of each split

    def table(self) -> Table:
        rows = ((name, *pair) for name, pair in zip(self.ids, self.pairs, strict=True))
        header = ["image", "attribute", "object"]
        details = {"unit": "image", "id_column": "image", "roles": ("attribute", "object")}
        return Table.from_rows(str(self.folder), header, enumerate(rows, 1), **details)


def read_pair_folder(folder: str | Path, *, split: str | None = None) -> PairFolder:
    """MIT-States, UT-Zappos or C-GQA in the field's layout. The natural split is preferred where it exists."""
    root = Path(folder)
    options = [split] if split else ["compositional-split-natural", "compositional-split"]
    chosen = next((name for name in options if (root / name / "train_pairs.txt").is_file()), None)
    if chosen is None:
        raise DataError(f"{root} has no {options[-1]}/train_pairs.txt")
    paths = {name: root / chosen / f"{name}_pairs.txt" for name in SPLITS}
    listed = {name: _read_pairs(path) if path.is_file() else [] for name, path in paths.items()}
    on_disk = list_images(root / "images").files
    metadata = [root / f"metadata_{chosen}.t7", *(root.glob("metadata*.t7") if "natural" in chosen else [])]
    if path := next((path for path in metadata if path.is_file()), None):
        known = {pair for pairs in listed.values() for pair in pairs}
        # MIT-States unpacks with spaces in its folders' names, where the metadata has underscores.
        spelled = {name.replace(" ", "_"): name for name in on_disk}
        rows = [
            (spelled.get(image.replace(" ", "_"), image), pair, name)
            for image, pair, name in _read_metadata(path)
            if pair in known and name in SPLITS
        ]
    else:
        homes = {
            joiner.join(pair): (pair, name) for name in reversed(SPLITS) for pair in listed[name] for joiner in "_ "
        }
        rows = [(name, *homes[name.split("/")[0]]) for name in on_disk if name.split("/")[0] in homes]
    if not rows:
        raise DataError(f"no image in {root / 'images'} belongs to a pair listed in {root / chosen}")
    rows = list({row[0]: row for row in rows}.values())
    return PairFolder(root, [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows], listed)


def _read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for line, text in read_lines(path):
        if len(words := text.split()) != 2:
            raise DataError(f"{path}, line {line}: expected an attribute and an object, not {text!r}")
        pairs.append((words[0], words[1]))
    return pairs


def _read_metadata(path: Path) -> list[tuple[str, Pair, str]]:
    import torch

    try:
        records = torch.load(path, weights_only=True)
        return [(str(row["image"]), (row["attr"], row["obj"]), row["set"]) for row in records]
    except Exception:  # a refused object, a damaged archive and a missing key each raise their own kind
        raise DataError(f"{path} is not a list of plain dicts with image, attr, obj and set") from None
