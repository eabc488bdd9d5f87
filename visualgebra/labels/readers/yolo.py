"""YOLO, as Ultralytics and Darknet have it: a list of class names, and a text file of objects for each image."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError
from visualgebra.labels.readers.columns import MAX_CONCEPTS
from visualgebra.labels.readers.folder import SPLIT_NAMES, Folder, is_derived
from visualgebra.labels.readers.object_tables import ObjectTable, table_of_objects
from visualgebra.labels.readers.objects import NO_SIZE, SHARES, Object, ObjectArrays, corners_of
from visualgebra.labels.readers.yolo_settings import Settings, beside_images

NAME = "YOLO"
_NAME_LISTS = ("classes.txt", ".names", "_darknet.labels")
_LABEL_FOLDER = re.compile(r"^(.*/)?(labels|labelTxt|obj_\w+_data)/")
_OBJECT = re.compile(r"\d+(\.0*)?(\s+[-+.\deE]+){4,}")
# An oriented box as DOTA has it: four corners in pixels, the class's name, and whether it is difficult.
_DOTA = re.compile(r"((?:[-+.\deE]+\s+){8})(\S*[^-+.\deE\s].*?)(?:\s+(\d))?")
_DOTA_HEADER = ("imagesource:", "gsd:")
_POSE = 17 * 3  # the numbers of COCO's keypoints


def _label_files(folder: Folder) -> list[str]:
    """Return the text files in a folder of labels or named after an image. With neither to go by, return them all."""
    texts = [name for name in folder.with_suffix(".txt") if not name.lower().endswith(_NAME_LISTS)]
    found = [name for name in texts if _LABEL_FOLDER.match(name) or folder.has_image_for(name)]
    return found if found or folder.images else texts


def _rows(file: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in read_lines(file) if not line.startswith(_DOTA_HEADER))


def matches(folder: Folder) -> bool:
    first = next((line for name in _label_files(folder) for _, line in _rows(folder.path / name)), "")
    return bool(_OBJECT.fullmatch(first) or _DOTA.fullmatch(first))


def read(path: Path, folder: Folder) -> ObjectTable:
    """Read the data set in a folder, or the one that a YAML file describes."""
    settings, splits = _description(path, folder)
    if path.is_file():
        folder = _folder_with(splits, folder)
    files = _files_by_image(folder)
    labelled, background = _within(splits, folder, files) if splits else (files, _next_to(folder, files))
    if not labelled:
        raise DataError(f"{folder.path} has no labels/ folder of YOLO text files: give the folder that holds them")
    names = (settings and settings.names) or _listed_names(folder)
    stated = settings.values if settings else {}
    classes = names or {number: str(number) for number in range(min(int(stated.get("nc", 0)), MAX_CONCEPTS))}
    keypoints = _keypoints(stated.get("kpt_shape"), (folder.path / file for file in labelled.values()))
    found = [each for image, file in labelled.items() for each in _objects(folder, image, file, classes, keypoints)]
    # To Ultralytics and to a detector, an image with no file is background. Labelling tools have just not reached it.
    is_scored = any("score" in each.attributes for each in found)
    ids = sorted([*labelled, *(background if settings or is_scored else ())])
    table = table_of_objects(path, ObjectArrays.of(found, ids, classes.values()))
    if background and not is_scored:
        reading = "showing no object" if settings else "unlabelled"
        table.notes.append(
            f"{len(background):,} images have no label file, and were read as {reading}: {background[0]}"
        )
    if others := [file for image, file in files.items() if image not in labelled]:
        table.notes.append(f"{len(others):,} label files are in no split of {path}, and were left out: {others[0]}")
    if not names and all(each.label.isdigit() for each in found):
        table.notes.append(f"{path} has no names for its classes, so they are numbers: ask for label=0")
    return table


def _description(path: Path, folder: Folder) -> tuple[Settings | None, list[list[Path]]]:
    """Return the settings, and the splits to keep to. A YAML file above the folder only lends its names."""
    inside = [path] if path.is_file() else _inside(folder, ".yaml", ".yml")
    described = list(filter(None, map(Settings.read, inside)))
    if other := next((each for each in described if each.names != described[0].names), None):
        raise DataError(f"{path} holds several YOLO data sets: give one, such as {described[0].path} or {other.path}")
    if described:
        first, splits = described[0], [split for each in described for split in each.splits]
        if first.stated_splits and not splits and not (first.path.parent / "labels").is_dir():
            raise DataError(f"{first.path}: {first.stated_splits[0]!r} cannot be found. Correct `path` and the splits")
        return first, splits
    here = Path(os.path.abspath(folder.path))
    for settings in filter(None, map(Settings.read, _above(folder, "data.yaml", "dataset.yaml"))):
        homes = {_home(place) for split in settings.splits for place in split}
        if not homes or any(here.is_relative_to(home) or home.is_relative_to(here) for home in homes):
            return settings, []
    return None, []


def _home(place: Path) -> Path:
    """Return the folder that holds both the images at this place and their labels, above any split's own."""
    shared = Path(os.path.commonpath([place, beside_images(place)]))
    return shared.parent if shared.name.lower() in SPLIT_NAMES else shared


def _folder_with(splits: list[list[Path]], folder: Folder) -> Folder:
    """Return the YAML file's own folder, or the data set's where that is elsewhere."""
    homes = {_home(place) for split in splits for place in split}
    if all(home.is_relative_to(os.path.abspath(folder.path)) for home in homes):
        return folder
    shared = Path(os.path.commonpath(list(homes)))
    if any(len(home.parts) - len(shared.parts) > 2 for home in homes):
        raise DataError(f"the splits are in folders far apart, such as {min(homes)}: give each with its own --labels")
    return Folder(shared)


def _files_by_image(folder: Folder) -> dict[str, str]:
    """Return each image's label file. A file whose image is not here stands for the id of its own stem."""
    texts = _label_files(folder)
    mirrored = {beside_images(Path("/", image)).as_posix()[1:]: image for image in reversed(folder.images)}
    found = {mirrored[file]: file for file in texts if file in mirrored}
    for file in (file for file in texts if file not in mirrored):
        found.setdefault(folder.image_of(file) or re.sub(r"^(.*/)?labels/", "", file)[:-4], file)
    return dict(sorted(found.items()))


def _within(splits: list[list[Path]], folder: Folder, files: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the label files of the splits' images, and the images with none. A split with no labels is left out."""
    base = Path(os.path.abspath(folder.path))

    def lies_in(name: str, places: set[str]) -> bool:
        parts = name.split("/")
        return "." in places or any("/".join(parts[:end]) in places for end in range(1, len(parts) + 1))

    labelled, background = dict[str, str](), set[str]()
    for split in splits:
        inside = [place for place in split if place.is_relative_to(base)]
        images = {place.relative_to(base).as_posix() for place in inside}
        texts = {Path(os.path.relpath(beside_images(place), base)).as_posix() for place in inside}
        found = {image: file for image, file in files.items() if lies_in(image, images) or lies_in(file, texts)}
        labelled |= found
        if found:
            background |= {image for image in folder.images if image not in files and lies_in(image, images)}
    return dict(sorted(labelled.items())), sorted(background)


def _next_to(folder: Folder, files: dict[str, str]) -> list[str]:
    """Return the images with no label file that are in a folder of labelled ones, or below it."""
    homes = {name.rpartition("/")[0] for name in files}
    below = tuple(f"{home}/" for home in homes if home)
    missing = (name for name in folder.images if name not in files)
    return [
        name
        for name in missing
        if name.rpartition("/")[0] in homes or (name.startswith(below) and not is_derived(name))
    ]


def _inside(folder: Folder, *endings: str) -> list[Path]:
    return [folder.path / name for name in sorted(folder.with_suffix(*endings), key=lambda name: name.count("/"))]


def _above(folder: Folder, *names: str) -> list[Path]:
    """Return such files above the folder, which may be only one split, or the labels/ folder."""
    options = (parent / name for parent in folder.path.resolve().parents[:2] for name in names)
    return [path for path in options if path.is_file()]


def _listed_names(folder: Folder) -> dict[int, str]:
    """Return the classes of a classes.txt. Copies of it may be shorter, as labelling tools add to it while they go."""
    files = _inside(folder, *_NAME_LISTS) or _above(folder, "classes.txt", "obj.names")[:1]
    lists = {file: [line for _, line in read_lines(file)] for file in files}
    longest = max(lists.values(), key=len, default=[])
    if other := next((file for file, names in lists.items() if names != longest[: len(names)]), None):
        raise DataError(f"{folder.path} holds YOLO data sets with different classes: give one, such as {other.parent}")
    return dict(enumerate(longest))


def _objects(folder: Folder, image: str, file: str, names: dict[int, str], keypoints: int) -> Iterator[Object]:
    """Yield a file's objects.

    A row has a class, then a box by its centre and size with this many numbers of `keypoints`, or the points of an
    outline. One more number is a confidence.
    """
    for line_number, line in _rows(folder.path / file):
        place = f"{folder.path / file}, line {line_number}"
        if dota := _DOTA.fullmatch(line):
            corners = corners_of(dota[1].split()[::2], dota[1].split()[1::2])
            yield Object(image, dota[2], corners, {"difficult": dota[3]}, NO_SIZE)
            continue
        if not _OBJECT.fullmatch(line):
            raise DataError(f"{place}: expected a class number, then a box or an outline")
        first, *values = map(float, line.split())
        score = values.pop() if (len(values) == 5 + keypoints if keypoints else len(values) % 2) else None
        number, values = int(first), values[:4] if keypoints else values
        if names and number not in names:
            raise DataError(f"{place}: class {number} is not among the {len(names)} classes")
        in_pixels = max(values) > 1.5
        if in_pixels and len(values) != 8:  # four corners can only be pixels, but four numbers might be any box
            raise DataError(f"{place}: YOLO's coordinates are shares of the image, from 0 to 1")
        xs, ys = values[::2], values[1::2]
        if len(values) == 4:
            xs, ys = ([centre - side / 2, centre + side / 2] for centre, side in (xs, ys))
        fields = {} if score is None else {"score": score}
        yield Object(
            image, names.get(number, str(number)), corners_of(xs, ys), fields, NO_SIZE if in_pixels else SHARES
        )


def _keypoints(shape: list[str] | None, files: Iterable[Path]) -> int:
    """Return how many numbers a row has for its keypoints. With no `shape`, a person's pose is known by its length."""
    if shape:
        return math.prod(map(int, shape))
    is_pose = all(len(line.split()) - _POSE in (5, 6) for file in files for _, line in _rows(file))
    return _POSE if is_pose else 0
