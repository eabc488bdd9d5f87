"""MIT-States as it unpacks: a folder of images for each attribute and object. `adj` stands for no attribute."""

from pathlib import Path

from visualgebra.backbones.images import list_images
from visualgebra.labels.readers.folder import Folder
from visualgebra.tables.table import Table

NAME = "MIT-States"


def _root(folder: Folder) -> Path | None:
    for root in (folder.path, folder.path / "release_dataset"):
        marked = (root / "adj_ants.csv").is_file() or root.resolve().name == "release_dataset"
        if (root / "images").is_dir() and (marked or any(root.glob("images/adj[ _]*/"))):
            return root / "images"
    return folder.path if any(folder.path.glob("adj[ _]*/")) else None


def matches(folder: Folder) -> bool:
    return _root(folder) is not None


def read(path: Path, folder: Folder) -> Table:
    rows = []
    for name in list_images(_root(folder) or path).files:
        attribute, _, thing = name.rpartition("/")[0].replace("_", " ").partition(" ")
        if thing:
            rows.append((name, "" if attribute == "adj" else attribute, thing))
    details = {"unit": "image", "id_column": "image", "roles": ("attribute", "object")}
    return Table.from_rows(str(path), ["image", "attribute", "object"], enumerate(rows, 1), **details)
