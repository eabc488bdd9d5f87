"""An export in many files, for each split or for each image, read as one table."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import Folder, is_derived
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.objects import ObjectArrays
from visualgebra.tables.ids import guess_id_column, tidy_id
from visualgebra.tables.table import Table

Part = tuple[Table, Callable[[str], str]]  # a table, and the id in the whole of each id in it


def under(folder: str) -> Callable[[str], str]:
    """Return the function that puts a subfolder before the ids of a file in it."""

    def rename(name: str) -> str:
        relative = folder and is_image_name(name) and not name.startswith(("/", f"{folder}/")) and ":" not in name
        return f"{folder}/{name}" if relative else name

    return rename


def in_split_of(file: str, folder: Folder) -> Callable[[str], str]:
    """Return the function that gives a name which several splits use the split of a file such as `pets_val.json`."""
    uses = Counter(image.rpartition("/")[2] for image in folder.images)
    endings = {Path(file).stem.split("_", parts)[-1] for parts in range(3)}
    own = {
        image.rpartition("/")[2]: image
        for image in folder.images
        if endings & set(image.split("/")[:-1]) and not is_derived(image)
    }
    return lambda name: own.get(name, name) if uses[name] > 1 else name


def concatenate(path: Path, parts: Sequence[Part]) -> ObjectTable:
    """Join the parts into one table. They share their classes, so one that a part lacks is false there."""
    first = parts[0][0]
    id_column = first.id_column or first.names[guess_id_column(first)]
    records, objects, incomplete = [], [], []
    classes: list[str] = []
    sources: dict[str, str] = {}
    for table, rename in parts:
        own = table.id_column or table.names[guess_id_column(table)]
        for record in table.records():
            name = tidy_id(str(record.pop(own)))
            name = name and rename(name)
            if name and sources.setdefault(name, table.source) != table.source:
                raise DataError(f"{sources[name]} and {table.source} both label {name!r}: give only one of them")
            records.append({id_column: name, **record})
        if isinstance(table, ObjectTable):
            objects += [each._replace(image=rename(tidy_id(each.image))) for each in table.objects]
            classes += map(str, table.objects.label.cells)
            incomplete += [(rename(tidy_id(image)), label) for image, label in table.incomplete]
    records.sort(key=lambda record: record[id_column])
    notes = list(dict.fromkeys(note for table, _ in parts for note in table.notes))
    whole = Table.from_records(str(path), enumerate(records, 1), unit="row", id_column=id_column, notes=notes)
    details = {key: value for key, value in vars(first).items() if key in ("object_column", "by_checks")}
    joined = ObjectArrays.of(objects, (record[id_column] for record in records), classes)
    return ObjectTable(**vars(whole), objects=joined, incomplete=incomplete, **details)
