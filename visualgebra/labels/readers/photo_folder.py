"""A folder of photos that carries its own labels: a subfolder for each class, text files of tags, and keywords."""

from pathlib import Path

from visualgebra.errors import DataError
from visualgebra.labels.readers import keywords, sidecars
from visualgebra.labels.readers.folder import Folder, is_container
from visualgebra.language.names import normalize_name
from visualgebra.tables.table import Table

_LABEL_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".xlsx", ".parquet", ".arrow", ".yaml", ".mat", ".txt")


def classes_of(images: list[str]) -> dict[str, str]:
    """Return each image's class, which is its first folder below any that only hold others or name a split."""
    paths = [name.split("/")[:-1] for name in images]
    shared = 0
    while len({tuple(parts[shared : shared + 1]) for parts in paths}) == 1 and any(p[shared + 1 :] for p in paths):
        shared += 1
    found = {}
    for name, parts in zip(images, paths, strict=True):
        parts = parts[shared:]
        while len(parts) > 1 and is_container(parts[0]):
            del parts[0]
        if parts and parts[0] != "_unlabeled":  # FiftyOne's folder for images with no class
            found[name] = parts[0]
    return {} if all(map(is_container, set(found.values()))) else found


def read(path: Path, folder: Folder) -> Table:
    notes: list[str] = []
    classes = classes_of(folder.images)
    tagged = sidecars.read(path, folder.images, folder.files, notes)
    alone = not tagged and len(set(classes.values())) < 2
    own = keywords.read(path, folder.images, folder.files, notes, expected=alone)
    for name, words in own.items():
        tagged[name] = [*tagged.get(name, []), *words]
    others = sorted(name for name in folder.files if name.lower().endswith(_LABEL_SUFFIXES))
    if not tagged and len(set(classes.values())) < 1 + bool(others):
        reasons = [
            *notes,
            *([f"to read {', '.join(others[:3])}, give the file itself"] if others and not notes else []),
        ]
        raise DataError(
            f"{path} holds no labels that can be read: expected a subfolder for each class, keywords, or a tool's "
            f"export{''.join(f'; {reason}' for reason in reasons)}"
        )
    if tagged and len(set(classes.values())) < 2:
        classes = {}
    if tagged and classes:
        notes.append(f"{path}: its subfolders were read as 'label', and its photos' tags as 'tags' (choose: --columns)")
    if tables := [name for name in others if "/" not in name and not name.lower().endswith(".txt")]:
        notes.append(f"{path / tables[0]} was not read: if it holds the labels, give that file in place of its folder")
    folders = {normalize_name(name) for name in set(classes.values())}
    records = []
    for name in sorted(classes.keys() | tagged.keys()):
        record: dict[str, object] = {"image": name}
        if name in classes:  # a tag with the name of a class is that class
            record["label"] = [classes[name], *(tag for tag in tagged.get(name, ()) if normalize_name(tag) in folders)]
        if name in tagged:
            record["tags"] = [tag for tag in tagged[name] if normalize_name(tag) not in folders]
        records.append(record)
    table = Table.from_records(str(path), enumerate(records, 1), unit="image", id_column="image", notes=notes)
    if own:  # a keyword that names a subfolder is in the column of those
        names_a_folder = any(normalize_name(word) in folders for words in own.values() for word in words)
        table.keyword_columns = ["tags", "label"] if names_a_folder else ["tags"]
    return table
