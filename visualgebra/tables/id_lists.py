"""A list of ids, from a text file or a table."""

from pathlib import Path

from visualgebra.backbones.images import is_image_name
from visualgebra.common.textfiles import read_lines
from visualgebra.errors import DataError
from visualgebra.language.names import normalize_name
from visualgebra.tables.files import read_json, read_table
from visualgebra.tables.ids import ID_NAMES, read_ids, tidy_id


def read_id_list(path: Path, id_column: str | None = None) -> list[str]:
    """Return the ids from a text file with one on each line, or from the id column of any label file."""
    if path.suffix.lower() not in (".csv", ".tsv", ".parquet", ".xlsx", ".json", ".jsonl"):
        return [tidy_id(name) for _, line in read_lines(path) for name in line.split("\0") if name]
    if path.suffix.lower() == ".csv":
        lines = [line for _, line in read_lines(path)]
        if not any(mark in line for line in lines[:2] for mark in ',;\t"'):  # one column, with or without a name
            named = lines and (normalize_name(lines[0]) in ID_NAMES or lines[0] == id_column)
            named = named or (len(lines) > 1 and is_image_name(lines[1]) and not is_image_name(lines[0]))
            return [tidy_id(line) for line in lines[bool(named) :]]
    if path.suffix.lower() == ".json":
        listed = read_json(path, None)
        if isinstance(listed, list) and all(isinstance(name, str | int) for name in listed):  # as `export` writes them
            return [str(name) for name in listed]
    _, ids, rows = read_ids(read_table(path), id_column)
    return [ids[row] for row in rows.tolist() if row >= 0]


def ids_beside(path: Path, remark: str = "") -> Path:
    """Return the text file that lists the ids of an array's rows. A `remark` is added to the error if there is none."""
    beside = [path.with_suffix(".ids.txt"), path.with_suffix(".txt"), path.with_name("ids.txt")]
    if (found := next((file for file in beside if file.is_file()), None)) is None:
        raise DataError(f"{path} needs the id of each row: pass --ids FILE, or put {beside[0].name} beside it{remark}")
    return found
