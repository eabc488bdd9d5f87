"""The YAML file that describes a YOLO data set: its class names, and where its images are."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from visualgebra.backbones.images import is_image_name
from visualgebra.common.textfiles import open_text, read_lines
from visualgebra.errors import DataError

_SPLITS = ("train", "val", "validation", "test", "minival")


@dataclass
class Settings:
    path: Path
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Settings | None:
        """Return None for YAML that describes something else, such as a network."""
        import yaml

        with open_text(path) as file:
            try:
                values = yaml.load(file, yaml.BaseLoader)  # text alone, so that a class may be called "no"
            except (yaml.YAMLError, RecursionError) as error:
                raise DataError(f"{path} is not valid YAML: {error}") from None
        is_data_set = isinstance(values, dict) and (values.get("names") or {"nc", "train"} <= values.keys())
        return cls(Path(os.path.abspath(path)), values) if is_data_set else None

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of each class by its number. It is empty where the file only counts them."""
        listed = self.values.get("names") or []
        names = (
            {int(key): name for key, name in listed.items()} if isinstance(listed, dict) else dict(enumerate(listed))
        )
        if isinstance(listed, str) or not all(isinstance(name, str) for name in names.values()):
            raise ValueError("names must be a list of words")
        return names

    @property
    def stated_splits(self) -> list[str]:
        given = [self.values.get(key) for key in _SPLITS]
        places = (place for each in given for place in (each if isinstance(each, list) else [each]))
        return list(dict.fromkeys(place for place in places if place not in (None, "", "null", "~")))

    @cached_property
    def splits(self) -> list[list[Path]]:
        """For each split that can be found, its folder of images, or the images that its text file lists."""
        roots = self._roots()
        found = []
        for place in filter(None, (_locate(place, roots) for place in self.stated_splits)):
            if place.suffix == ".txt":
                listed = (_locate(line, [place.parent, *roots]) for _, line in read_lines(place))
                found.append([image for image in listed if image])
            else:
                found.append([place])
        return [places for places in found if places]

    def _roots(self) -> list[Path]:
        """Return the folders that `path` may mean: Ultralytics looks in `datasets`, and data sets get moved."""
        home, stated = self.path.parent, PurePosixPath(str(self.values.get("path") or ".").replace("\\", "/"))
        if stated.name in ("", home.name):
            return [home / stated, home]
        options = [home / stated, home / stated.name, home / "datasets" / stated, home.parent / "datasets" / stated]
        return [Path(os.path.abspath(root)) for root in [*options, Path(stated), home] if os.path.isdir(root)][:1]


def beside_images(place: Path) -> Path:
    """Return where the labels of a folder of images are, or of one image: under `labels` for the last `images`."""
    before, found, after = f"{place.as_posix()}/".rpartition("/images/")
    labels = Path(f"{before}/labels/{after}") if found else place
    return labels.with_suffix(".txt") if is_image_name(place.name) else labels


def _locate(stated: str, roots: list[Path]) -> Path | None:
    """Find a path under a root. It loses its leading folders one by one, as it may be from another machine."""
    parts = PurePosixPath(stated.replace("\\", "/")).parts
    for start in range(max(1, len(parts))):
        for root in roots:
            place = Path(os.path.normpath(root.joinpath(*parts[start:])))
            if os.path.exists(place) or os.path.exists(beside_images(place)):
                return place
    return None
