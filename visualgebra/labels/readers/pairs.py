"""The layout of the attribute-object papers: MIT-States, UT-Zappos and C-GQA with their lists of pairs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from visualgebra.backbones.images import list_images
from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import Folder
from visualgebra.tables.table import Table

NAME = "an attribute-object data set"
Pair = tuple[str, str]
SPLITS = ("train", "val", "test")
_MISSING_SPLIT = (
    ". The MIT-States and UT-Zappos downloads have no split: unpack the compositional split that the papers' authors "
    "publish into this folder. Labels.read needs none"
)
_MISSING_IMAGES = (
    ". It needs a subfolder for each pair, such as images/Suede_Boots.Ankle: move MIT-States' release_dataset/images "
    "there, or sort UT-Zappos' images by material and subcategory with the script that comes with the split"
)


def matches(folder: Folder) -> bool:
    return any(folder.path.glob("compositional-split*"))


def read(path: Path, folder: Folder) -> Table:
    return read_pair_folder(path).table()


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
    """Read MIT-States, UT-Zappos or C-GQA in the layout that the attribute-object papers use.

    folder: holds `images/` and a `compositional-split*` folder of `train_pairs.txt` and the like.
    split: that folder's name. By default the natural split, where there is one.

    Returns each image's id, pair and split, for `PairSplit.from_folder`.

    >>> for name, text in {"images/old_car/1.jpg": "", "compositional-split/train_pairs.txt": "old car"}.items():
    ...     Path("states", name).parent.mkdir(parents=True)
    ...     _ = Path("states", name).write_text(text)
    >>> read_pair_folder("states").pairs
    [('old', 'car')]
    """
    root = Path(folder)
    options = [split] if split else ["compositional-split-natural", "compositional-split"]
    chosen = next((name for name in options if (root / name / "train_pairs.txt").is_file()), None)
    if chosen is None:
        raise DataError(f"{root} has no {options[-1]}/train_pairs.txt{_MISSING_SPLIT}")
    if not (root / "images").is_dir():
        raise DataError(f"{root} has no images/ folder{_MISSING_IMAGES}")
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
        if on_disk and not any(row[0] in on_disk for row in rows):
            rows = []
    else:
        homes = {
            joiner.join(pair): (pair, name) for name in reversed(SPLITS) for pair in listed[name] for joiner in "_ "
        }
        rows = [(name, *homes[name.split("/")[0]]) for name in on_disk if name.split("/")[0] in homes]
    if not rows:
        raise DataError(f"no image in {root / 'images'} belongs to a pair listed in {root / chosen}{_MISSING_IMAGES}")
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
