"""YOLO, as Ultralytics and Darknet have it: a list of class names, and a text file of objects for each image."""

import re
from pathlib import Path
from typing import Any

from visualgebra.common.textfiles import open_text, read_lines
from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import Folder
from visualgebra.labels.readers.objects import Object, ObjectTable, Record, corners_of, object_table

NAME = "YOLO"
_NAME_LISTS = ("classes.txt", ".names", "_darknet.labels")
_OBJECT = re.compile(r"\d+(\.0*)?(\s+[-+.\deE]+){4,}")


def _label_files(folder: Folder) -> list[str]:
    """Text files in a folder of labels, or named after an image; with neither to go by, all of them."""
    texts = [name for name in folder.with_suffix(".txt") if not name.lower().endswith(_NAME_LISTS)]
    found = [name for name in texts if re.search(r"(^|/)(labels|obj_\w+_data)/", name) or folder.image_of(name)]
    return found if found or folder.images else texts


def matches(folder: Folder) -> bool:
    lines = (line for name in _label_files(folder) for _, line in read_lines(folder.path / name))
    return bool(_OBJECT.fullmatch(next(lines, "")))


def read_settings(path: Path) -> Record:
    import yaml

    with open_text(path) as file:
        try:
            settings = yaml.load(file, yaml.BaseLoader)  # text alone, so that a class may be called "no"
        except (yaml.YAMLError, RecursionError) as error:
            raise DataError(f"{path} is not valid YAML: {error}") from None
    return settings if isinstance(settings, dict) and "names" in settings else {}


def read(path: Path, folder: Folder) -> ObjectTable:
    """`path` is the folder, or its YAML file."""
    described = [path] if path.is_file() else _find(folder, (".yaml", ".yml"), above=("data.yaml", "dataset.yaml"))
    settings = next(filter(None, map(read_settings, described)), {})
    names = _names(settings, folder)
    files = _label_files(folder)
    if not files:
        raise DataError(f"{folder.path} has no labels/ folder of YOLO text files: give the folder that holds them")
    images: dict[str, Record] = {}
    objects = []
    for file in files:
        image = folder.image_of(file) or re.sub(r"^(.*/)?labels/", "", file)[:-4]
        images[image] = {"label": []}
        for number, line in read_lines(folder.path / file):
            place = f"{folder.path / file}, line {number}"
            objects.append(_object(image, line, place, names, has_keypoints="kpt_shape" in settings))
    # To Ultralytics, an image with no file is background. Labelling tools have just not reached it.
    labelled = {name.rpartition("/")[0] for name in images}
    missing = [name for name in folder.images if name not in images and name.rpartition("/")[0] in labelled]
    images |= {name: {"label": []} for name in missing if settings}
    table = object_table(path, dict(sorted(images.items())), objects)
    if missing:
        reading = "showing no object" if settings else "unlabelled"
        table.notes.append(f"{len(missing):,} images have no label file, and were read as {reading}: {missing[0]}")
    if not names:
        table.notes.append(f"{path} has no data.yaml or classes.txt, so its classes are numbers: ask for label=0")
    return table


def _find(folder: Folder, endings: tuple[str, ...], above: tuple[str, ...]) -> list[Path]:
    """Files in the folder, the nearest first; then above it, as it may be only one split, or the labels/ folder."""
    inside = [folder.path / name for name in sorted(folder.with_suffix(*endings), key=lambda name: name.count("/"))]
    outside = (parent / name for parent in folder.path.resolve().parents[:2] for name in above)
    return inside + [path for path in outside if path.is_file()]


def _names(settings: Record, folder: Folder) -> dict[int, str]:
    listed: Any = settings.get("names")
    if listed is None:
        files = _find(folder, _NAME_LISTS, above=("classes.txt", "obj.names"))
        listed = [line for _, line in read_lines(files[0])] if files else []
    names = {int(key): name for key, name in listed.items()} if isinstance(listed, dict) else dict(enumerate(listed))
    if isinstance(listed, str) or not all(isinstance(name, str) for name in names.values()):
        raise ValueError("names must be a list of words")
    return names


def _object(image: str, line: str, place: str, names: dict[int, str], *, has_keypoints: bool) -> Object:
    """A class, then a box by its centre and size, or the points of an outline; all as shares of the image."""
    numbers = [float(word) for word in line.split()] if _OBJECT.fullmatch(line) else []
    if not numbers or (len(numbers) % 2 == 0 and not has_keypoints):
        hint = "; one more is a confidence, and predictions are not labels" if numbers else ""
        raise DataError(f"{place}: expected a class number, then a box or an outline{hint}")
    number, values = int(numbers[0]), numbers[1:5] if has_keypoints else numbers[1:]
    if names and number not in names:
        raise DataError(f"{place}: class {number} is not among the {len(names)} names")
    if max(values) > 1.5:
        raise DataError(f"{place}: YOLO's coordinates are shares of the image, from 0 to 1")
    xs, ys = values[::2], values[1::2]
    if len(values) == 4:
        xs, ys = ([centre - size / 2, centre + size / 2] for centre, size in (xs, ys))
    return Object(image, names.get(number, str(number)), corners_of(xs, ys))
